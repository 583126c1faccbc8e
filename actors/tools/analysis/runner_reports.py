"""Reads the numbers in a test runner's summary."""

import re
from typing import NamedTuple

_TAIL = 8192
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FIGURE = re.compile(
    r"(?<![\w.])(?P<before>\d{1,9})(?:/\d+)? (?:tests? )?(?P<noun>pass|fail|test|example|total)(?!\w*:)"
    r"|(?:(?P<label>pass|fail|run|total)\w{0,4}[:=]|[#ℹ] (?P<tap>pass|fail)) {0,9}(?P<after>\d{1,9})"  # noqa: RUF001
)


class RunnerReport(NamedTuple):
    passed: int
    figures: frozenset[int]
    """Each number that it gives of tests, and the sums that follow from them. Empty if it gives none."""


def read_report(output: str) -> RunnerReport:
    text = _COLOUR.sub("", output[-_TAIL:]).lower()
    found = [
        (figure["noun"] or figure["label"] or figure["tap"], int(figure["before"] or figure["after"]))
        for figure in _FIGURE.finditer(text)
    ]
    if not found and len(output) <= _TAIL:  # Go gives no sum, and only a line for each test.
        found = [
            (verdict, lines) for verdict in ("pass", "fail") if (lines := text.count(f"--- {verdict}: "))
        ]
    if not found:
        return RunnerReport(0, frozenset())
    figures = {number for _, number in found}
    passed, failed = (sum(number for noun, number in found if noun == wanted) for wanted in ("pass", "fail"))
    passed = passed or max(figures) - failed  # As unittest's "Ran 7 tests" leaves it to the reader.
    return RunnerReport(max(passed, 0), frozenset({*figures, passed, failed}))
