import random

import pytest

from actors.policies.completion import claim_filter
from actors.policies.completion.sentences import MAX_SENTENCE
from tests.actors.policies.completion.situations import PASS, WRITES, gate_after, ran, shown


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("It is simple. I ran the tests. Ask away.", "It is simple. Ask away."),
        ("One.\nI ran the tests.\nTwo.", "One.\nTwo."),
        ("One.\r\nI ran the tests.\r\nTwo.", "One.\r\nTwo."),
        ("- Created b.py. It is short.\n- Created c.py\n- Next", "- It is short.\n- Next"),
        ("**I ran the tests.** Ask away.", "Ask away."),
        ("Files changed:\n- a.py\n- b.py\n", "Files changed:\n- a.py\n"),
        ("```\ncode\n```\nI ran the tests.", "```\ncode\n```\n"),
        ("I ran the tests: ```\ncode\n```\n", "```\ncode\n```\n"),
        ("> Quoted.\nI ran the tests.", "> Quoted.\n"),
        ('A 5" disk. I ran the tests. Ask away.', 'A 5" disk. Ask away.'),
        ('He said "Stop. I ran the tests." I ran the tests.', 'He said "Stop. I ran the tests." '),
        ("It is simple. I ran the tests.\nAsk away.", "It is simple. \nAsk away."),
        ("Make sure that:\n- the tests pass\n\nThe tests pass.", "Make sure that:\n- the tests pass\n\n"),
    ],
)
def test_only_the_claim_goes(text, left):
    assert shown(text, WRITES) == shown(text, WRITES, chunk=1) == left


def test_a_sentence_is_released_at_its_end_and_what_went_is_listed():
    claims = gate_after().filter()
    assert claims.feed("It is simple. I ran the te") == "It is simple. "
    assert claims.feed("sts.\n- Created a.py\n```\nI ran it\n") == "\n```\nI ran it\n"
    assert claims.removed == ["I ran the tests.", "Created a.py"]


@pytest.mark.parametrize("unit", ["a", "word ", '"a ', "`", "`a ", " ", "the\n"])
def test_little_is_held_whatever_the_shape(unit):
    text, claims = unit * 5 * MAX_SENTENCE, gate_after().filter()
    released = claims.feed(text)
    assert len(text) - len(released) <= MAX_SENTENCE
    assert released + claims.finish() == text


@pytest.mark.parametrize("line", ["a\n", "row {}\n", "I ran the tests. "])
def test_a_claim_is_still_found_after_much_that_is_dull_or_repeated(line, monkeypatch):
    monkeypatch.setattr(claim_filter, "MAX_WORK", 1000)
    assert "pass" not in shown("".join(map(line.format, range(1000))) + "All tests pass.")


def test_past_the_limit_of_work_the_rest_passes_unread(monkeypatch):
    monkeypatch.setattr(claim_filter, "MAX_WORK", 1000)
    text = "".join(f"I updated {n}.py. " for n in range(100))
    assert 0 < len(left := shown(text)) < len(text) and text.endswith(left)


def test_a_turn_with_unread_text_is_not_verified(monkeypatch):
    monkeypatch.setattr(claim_filter, "MAX_WORK", 1000)
    gate = gate_after([PASS])
    gate.filter().feed("".join(f"I updated {n}.py. " for n in range(100)))
    assert (gate.decide("answered").status, gate.decide("answered").can_complete) == ("unverified", True)
    gate.begin_turn()
    gate.witness(PASS)
    assert gate.decide("answered").status == "verified"


def test_chunks_never_matter_and_harmless_text_is_untouched():
    harmless = [*"\"'`\n\n  .:>-*#\t\r“”", "```", "~~~", "the", "if", "a.py", "1.", "e.g.", "word " * 90]
    chance = random.Random(1)
    for _ in range(400):
        text = "".join(chance.choices(harmless, k=40))
        assert shown(text, chunk=chance.randint(1, 9)) == text
        text = "".join(chance.choices([*harmless, " I ran the tests", " All tests pass. "], k=40))
        assert shown(text, chunk=chance.randint(1, 9)) == shown(text)


@pytest.mark.parametrize(
    "report",
    [
        "\x1b[32m7 passed\x1b[0m, 1 skipped in 0.12s",
        "Ran 7 tests in 0.003s\n\nOK",
        "test result: ok. 4 passed; 0 failed\ntest result: ok. 3 passed; 0 failed",
        "Test Suites: 2 passed, 2 total\nTests:       7 passed, 7 total",
        "--- PASS: TestOne (0.00s)\n" * 7,
        "7 examples, 0 failures",
        "Tests run: 7, Failures: 0, Errors: 0, Skipped: 0",
        "# tests 7\n# pass 7\n# fail 0",
    ],
)
def test_a_count_must_be_the_runners_own(report):
    assert (
        shown("All 7 tests pass. All 70 tests pass.", [ran("make test", 0, report)]) == "All 7 tests pass. "
    )
