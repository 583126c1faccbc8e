import json

import pytest

from actors import json_values
from actors.json_values import has_too_many_values, json_or_text

FIVE_VALUES = json.dumps({"a\\": ['\\"[{,', "\\\\", "é,"], '",': 1}, ensure_ascii=False)


@pytest.mark.parametrize("size", range(1, 12))
def test_the_count_is_the_same_wherever_the_slices_end(monkeypatch, size):
    monkeypatch.setattr(json_values, "_SLICE", size)
    for limit in (4, 5):
        monkeypatch.setattr(json_values, "MAX_VALUES", limit)
        assert has_too_many_values(FIVE_VALUES) == has_too_many_values(FIVE_VALUES.encode()) == (limit < 5)


def test_an_open_string_in_one_document_hides_nothing_of_the_next():
    assert has_too_many_values('"', str([0] * 150_000), str([0] * 150_000))


def test_json_beyond_the_limit_stays_text():
    assert json_or_text("[0]") == [0] and json_or_text(text := str([0] * 200_001)) is text
