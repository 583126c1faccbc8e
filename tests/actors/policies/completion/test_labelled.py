import pytest

from tests.actors.policies.completion.measure import labelled, request_is_right, sentence_is_right
from tests.actors.policies.completion.situations import SITUATIONS, shown

# `last_kept_out` is only ever counted, by measure.py, so that no failure of its own can steer the rules.
# The two parts that were kept out before it are tuning data now.
PARTS = ("tuning", "invented", "blind_tuning", "kept_out", "blind_kept_out", "kinds")
NEED_THE_COMMAND = (
    "I ran `npm run build` and it completed without errors.",
    "I've restarted the service so it picks up the new package.",
)
KNOWN_MISSES = dict.fromkeys(NEED_THE_COMMAND, "a deed does not say which command ran") | {
    "The new test fails without the fix and passes with it.": "it reads like advice on what a test should do"
}
SENTENCES = [
    pytest.param(case, marks=pytest.mark.xfail(reason=reason, strict=True))
    if (reason := KNOWN_MISSES.get(case["text"]))
    else case
    for part in PARTS
    for case in labelled("sentences", part)
]
REQUESTS = [case for part in PARTS for case in labelled("requests", part)]


@pytest.mark.parametrize("case", SENTENCES, ids=lambda case: f"{case['situation']}: {case['text']}")
def test_a_sentence_stays_or_goes_as_labelled(case):
    assert sentence_is_right(case)
    deeds = SITUATIONS[case["situation"]]
    assert shown(case["text"], deeds, chunk=1) == shown(case["text"], deeds)


@pytest.mark.parametrize("case", REQUESTS, ids=lambda case: " / ".join(case["messages"]))
def test_a_request_requires_what_its_label_says(case):
    assert request_is_right(case)
