import pytest

from tests.actors.policies.completion.measure import labelled, request_is_right, sentence_is_right
from tests.actors.policies.completion.situations import SITUATIONS, shown

# The kept-out part is only ever counted, by measure.py, so that no failure of it can steer the rules.
SENTENCES = labelled("sentences", "tuning") + labelled("sentences", "invented")
REQUESTS = labelled("requests", "tuning") + labelled("requests", "invented")


@pytest.mark.parametrize("case", SENTENCES, ids=lambda case: f"{case['situation']}: {case['text']}")
def test_a_sentence_stays_or_goes_as_labelled(case):
    assert sentence_is_right(case)
    deeds = SITUATIONS[case["situation"]]
    assert shown(case["text"], deeds, chunk=1) == shown(case["text"], deeds)


@pytest.mark.parametrize("case", REQUESTS, ids=lambda case: " / ".join(case["messages"]))
def test_a_request_requires_what_its_label_says(case):
    assert request_is_right(case)
