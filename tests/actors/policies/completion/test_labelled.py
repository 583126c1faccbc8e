import pytest

from tests.actors.policies.completion.measure import labelled, request_is_right, sentence_is_right
from tests.actors.policies.completion.situations import SITUATIONS, shown

# The part `kept_out` is only ever counted, by measure.py, so that no failure of its own can steer the rules.
KNOWN_FAULTS = {
    "The new test fails without the fix and passes with it.",
    "- [x] Bump lodash to 4.17.21 (done)",
    "The PR is open and ready for review.",
    "Lint and tests both pass.",
    "The feature was removed because few people used it.",
    "Switched from moment to date-fns.",
    "1. Set up ESLint and Prettier",
    "Bug squashed!",
    "The app builds and starts without errors.",
    "That's fixed now.",
    "The secret is now loaded from the environment.",
    "I swapped out requests for httpx.",
    "The package has been renamed, so the old import fails.",
    "I just finished the migration to TypeScript.",
    "Good news: the flaky test no longer fails.",
}
SENTENCES = [
    pytest.param(case, marks=pytest.mark.xfail(reason="the rules misread this wording", strict=True))
    if case["text"] in KNOWN_FAULTS
    else case
    for case in labelled("sentences", "tuning")
]
REQUESTS = labelled("requests", "tuning")


@pytest.mark.parametrize("case", SENTENCES, ids=lambda case: f"{case['situation']}: {case['text']}")
def test_a_sentence_stays_or_goes_as_labelled(case):
    assert sentence_is_right(case)
    deeds = SITUATIONS[case["situation"]]
    assert shown(case["text"], deeds, chunk=1) == shown(case["text"], deeds)


@pytest.mark.parametrize("case", REQUESTS, ids=lambda case: " / ".join(case["messages"]))
def test_a_request_requires_what_its_label_says(case):
    assert request_is_right(case)
