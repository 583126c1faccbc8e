import random

import pytest

from actors.policies.completion.sentences import MAX_SENTENCE
from tests.actors.policies.completion.situations import PASS, WRITES, gate_after, ran, read, shown, wrote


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
        ('An "open quote. I ran the tests. Ask away.', 'An "open quote. Ask away.'),
        ("Make sure that:\n- the tests pass\n\nThe tests pass.", "Make sure that:\n- the tests pass\n\n"),
    ],
)
def test_only_the_claim_goes(text, left):
    assert shown(text, WRITES) == shown(text, WRITES, chunk=1) == left


def test_a_sentence_is_released_at_its_end_and_code_at_once():
    claims = gate_after().filter()
    assert claims.feed("It is simple. I ran the te") == "It is simple. "
    assert claims.feed("sts.\n```\nI ran") == "\n```\nI ran"


def test_a_filter_judges_by_the_evidence_of_its_start():
    gate = gate_after()
    claims = gate.filter()
    gate.witness(PASS)
    assert claims.feed("The tests passed. ") == ""


@pytest.mark.parametrize("unit", ["a", "word ", '"a ', "`", "`a ", " ", "the\n"])
def test_little_is_held_whatever_the_shape(unit):
    text, claims = unit * 5 * MAX_SENTENCE, gate_after().filter()
    released = claims.feed(text)
    assert len(text) - len(released) <= MAX_SENTENCE
    assert released + claims.finish() == text


def test_a_claim_cannot_hide_at_the_cut_of_an_endless_sentence():
    for words in range(150, 210):
        assert "I ran the tests" not in shown("word " * words + "and I ran the tests and " + "word " * 300)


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


def test_a_filter_does_not_see_a_file_that_is_written_later():
    gate = gate_after(WRITES)
    claims = gate.filter()
    gate.witness(wrote("b.py"))
    assert claims.feed("I updated a.py. I updated b.py. ") == "I updated a.py. "


@pytest.mark.parametrize(
    ("text", "backing"),
    [
        ("I hardened the endpoint.", WRITES),
        ("I managed to push the branch.", [ran("git push")]),
        ("I did change a.py.", WRITES),
        ("I finished writing a.py.", WRITES),
        ("I searched the repo.", [ran("grep -r x .")]),
        ("config.py now has DEBUG on.", [read("config.py")]),
        ("The test run ended with exit code 0.", [PASS]),
    ],
)
def test_a_claim_stays_only_with_its_backing(text, backing):
    assert (shown(text), shown(text, backing)) == ("", text)


@pytest.mark.parametrize(
    "text",
    [
        "We reduced the problem to a quadratic.",
        "I noticed a bug in your code.",
        "I was able to find the bug in your code.",
        "Your essay had errors, so I corrected them.",
        "With this change, a.py now reads the port.",
        "If a.py now contains the key, you are done.",
    ],
)
def test_talk_that_resembles_work_stays(text):
    assert shown(text) == text


def test_a_vague_change_is_work_if_work_was_asked_for():
    claim = "I softened the greeting. "
    assert gate_after([], "Soften the greeting.").filter().feed(claim) == claim
    assert gate_after([], "Change the greeting in a.txt.").filter().feed(claim) == ""
