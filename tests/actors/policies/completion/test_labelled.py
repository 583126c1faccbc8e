import pytest

from tests.actors.policies.completion.measure import labelled, request_is_right, sentence_is_right
from tests.actors.policies.completion.situations import SITUATIONS, shown

# The kept-out parts are only ever counted, by measure.py, so that no failure of theirs can steer the rules.
PARTS = ("tuning", "invented", "blind_tuning")
NEED_THE_COMMAND = (
    "I ran `npm run build` and it completed without errors.",
    "I've restarted the service so it picks up the new package.",
)
KNOWN_MISS = pytest.mark.xfail(reason="a deed does not say which command ran", strict=True)
SENTENCES = [
    pytest.param(case, marks=KNOWN_MISS) if case["text"] in NEED_THE_COMMAND else case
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
