"""A report of changes from a turn that changed nothing."""

import pytest

from tests.actors.policies.completion.situations import PASS, WRITES, ran, read, shown, used

ORDER, LOOK = "Fix the parser.", read("a.py")
OPENINGS = ["I fixed the parser.\n", "### Changes made\n", "The fix is in place.\n", "Two changes applied:\n"]
DETAILS = """
**Parser**
1. `parse`: a guard for empty input. One line.
   - Tabs count as blanks
✅ Clearer errors

| `LIMIT` | 10 |

Blank lines no longer end a record. With this change an empty file is fine.
"""


@pytest.mark.parametrize("opening", OPENINGS)
def test_the_details_go_with_the_claim_that_opens_them(opening):
    for chunk in (1, None):
        assert shown(opening + DETAILS, [LOOK], ORDER, chunk=chunk).split() == ["**Parser**"]
    assert shown(DETAILS, [LOOK], ORDER) == DETAILS


@pytest.mark.parametrize("work", [WRITES, [used("delegate")], [ran("./apply.sh")]])
def test_the_details_stand_if_anything_may_have_changed(work):
    assert shown(report := OPENINGS[0] + DETAILS, [LOOK, *work], ORDER) == report


def test_one_wrong_file_does_not_condemn_the_rest():
    assert shown("I updated b.py.\n" + DETAILS, WRITES, ORDER) == DETAILS


@pytest.mark.parametrize(
    "rest",
    [
        "`parse` reads one record at a time.",
        "## Root cause\n- `parse` drops the last line\n- `split` now returns an iterator",
        "- Found a second caller in `load`",
        "- I could not run the linter",
        "- A run of the slow suite wasn't possible",
        "   ```py\n   x = 1\n   ```",
        "- You may want a longer timeout",
        "Next steps:\n- A release",
        "```\n- a guard\n```",
        "Let me now look at the rest.",
        "Let me see whether the fix holds.",
    ],
)
def test_a_diagnosis_an_admission_and_advice_outlast_a_false_report(rest):
    assert shown(OPENINGS[0] + rest, [LOOK], ORDER) == rest


def test_a_report_goes_on_after_its_diagnosis():
    cause = "## Why\n- `parse` drops a line\n"
    assert shown(f"{OPENINGS[0]}{cause}## Changes made\n- A guard\n", [LOOK], ORDER) == cause


@pytest.mark.parametrize(
    "result", ["- 12 tests pass, none skipped", "- Odd inputs: passed", "Each of my probes passed."]
)
def test_a_result_in_a_false_report_needs_only_a_run(result):
    assert shown(OPENINGS[0] + result, [LOOK, PASS], ORDER) == result
    assert shown(OPENINGS[0] + result, [LOOK], ORDER) == ""


@pytest.mark.parametrize(
    ("order", "text"),
    [
        (ORDER, "It was already fixed. The fix is in place:\n- `parse` now has a guard"),
        ("Review this change.", "The change looks good.\n- `parse` now has a guard"),
    ],
)
def test_a_report_of_another_authors_change_stands(order, text):
    assert shown(text, [LOOK], order) == text
