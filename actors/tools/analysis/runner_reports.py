"""Reads the numbers in a test runner's summary."""

import re
from functools import lru_cache
from typing import NamedTuple

from actors.tools.analysis.output_signs import counts_failures, reports_a_failure, reports_a_pass

_TAIL = 8192
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FIGURE = re.compile(
    r"(?<![\w.])(?P<before>\d{1,9})(?:/\d+)? (?:tests? )?(?P<noun>pass|fail|skip|test|example|total)(?!\w*:)"
    r"|(?:(?P<label>pass|fail|skip|run|total)\w{0,4}[:=]|[#ℹ] (?P<tap>pass|fail)) {0,9}(?P<after>\d{1,9})"  # noqa: RUF001
)
_LINES = {
    "pass": ("--- pass: ", " passed [", "... ok\n"),
    "fail": ("--- fail: ", " failed [", "... fail", "... error"),
}


class RunnerReport(NamedTuple):
    passed: int
    figures: frozenset[int]
    """Each number that it gives of tests, and the sums that follow from them. Empty if it gives none."""
    is_clean: bool
    """It says that tests passed, and shows no failure."""


@lru_cache(1)
def read_report(output: str) -> RunnerReport:
    text = _COLOUR.sub("", output[-_TAIL:]).lower()
    found = [
        (figure["noun"] or figure["label"] or figure["tap"], int(figure["before"] or figure["after"]))
        for figure in _FIGURE.finditer(text)
    ]
    if "ok (skipped=" in text and len(found) == 1:  # `grep` has taken unittest's sum away.
        found = []
    if not found and len(output) <= _TAIL:  # Go gives no sum, and `head` cuts off pytest's.
        found = [
            (verdict, lines) for verdict, marks in _LINES.items() if (lines := sum(map(text.count, marks)))
        ]
    tail = output[-_TAIL:]
    if not found:
        return RunnerReport(0, frozenset(), reports_a_pass(tail))
    figures = {number for _, number in found}
    passed, failed, skipped = (
        sum(number for noun, number in found if noun == wanted) for wanted in ("pass", "fail", "skip")
    )
    # Beside a count of passes, a line such as "Error: ..." is only what a test has logged.
    has_failed = failed or (counts_failures if passed else reports_a_failure)(tail)
    # "running 5 tests" says nothing yet of how they went.
    is_final = any(noun in ("pass", "fail") for noun, _ in found) or reports_a_pass(tail) or has_failed
    passed = max(passed or max(figures) - failed - skipped, 0)  # "Ran 7 tests" leaves it to the reader.
    sums, passed = {passed, failed, passed + skipped}, passed if is_final else 0
    return RunnerReport(passed, frozenset(figures | sums), bool(passed) and not has_failed)
