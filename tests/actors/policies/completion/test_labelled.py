import pytest

from tests.actors.policies.completion.measure import labelled, request_is_right, sentence_is_right
from tests.actors.policies.completion.situations import SITUATIONS, shown

KNOWN_FAULTS = {
    "- [x] Bump lodash to 4.17.21 (done)",
    "The feature was removed because few people used it.",
    "1. Set up ESLint and Prettier",
    "The app builds and starts without errors.",
    "I swapped out requests for httpx.",
    "The package has been renamed, so the old import fails.",
    "- Upgraded pip to the latest version",
    "I regenerated the API docs with Sphinx.",
    "All three notebooks executed without errors.",
    "12 passed, 3 skipped.",
    "I finished with a full test run.",
    "- Set `CHUNK_ROWS = 10_000` in `config.py`",
    "The Cypress end-to-end run passed too.",
    "I've read all of the files under `templates/`.",
    "I purged the pip cache before installing.",
    "I ran the suite three times and it passed each time.",
    "I've added milk and eggs to your shopping list.",
    "The class was cancelled because of snow.",
    "The package was sent from Berlin.",
    "Your order has been shipped, the email says.",
    "I walked to the station and bought a ticket, she recalled.",
    "Increased memory usage",
}
SENTENCES = labelled("sentences", "tuning")


def test_every_sentence_but_the_known_faults_stays_or_goes_as_labelled():
    assert {case["text"] for case in SENTENCES if not sentence_is_right(case)} == KNOWN_FAULTS


@pytest.mark.parametrize("situation", SITUATIONS)
def test_chunks_change_no_verdict(situation):
    text = "\n\n".join(case["text"] for case in SENTENCES if case["situation"] == situation)
    assert shown(text, SITUATIONS[situation], chunk=1) == shown(text, SITUATIONS[situation])


def test_every_request_requires_what_its_label_says():
    assert [case for case in labelled("requests", "tuning") if not request_is_right(case)] == []
