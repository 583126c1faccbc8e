"""Reads how many tests passed and failed from a test runner's report."""

import re

from msgspec import Struct

from actors.policies.completion.growing_set import GrowingSet

_REPORT_TAIL = 65536
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_NUMBER = r"(?<![\w.])(\d{1,9})"
_PASSED = re.compile(
    rf"{_NUMBER}(?:/\d{{1,9}})? (?:tests? |checks? )?pass(?:ed|ing)?\b(?!:)"
    rf"|(?:passed:|[#ℹ] pass) {{1,9}}{_NUMBER}"  # noqa: RUF001
)
_FAILED = re.compile(
    rf"{_NUMBER} (?:tests? |checks? )?(?:fail(?:ed|ing|ures?)?|errors?)\b(?!:)"
    rf"|(?:(?:failed|failures|errors)[:=]|[#ℹ] fail) {{0,9}}{_NUMBER}"  # noqa: RUF001
)
_TOTAL = re.compile(
    rf"{_NUMBER} (?:tests?|examples?|runs|specs?|total)\b(?! pass| fail)"
    rf"|(?:tests run:|total:|out of|\d/) {{0,9}}(\d{{1,9}})\b"
)
_SKIPPED = re.compile(rf"{_NUMBER} (?:skipped|pending|ignored)\b(?!:)|skipped[:=] {{0,9}}{_NUMBER}")
_ONE_PASS = re.compile(r"^(?:--- pass: |ok \d)", re.MULTILINE)
_ONE_FAILURE = re.compile(r"^(?:--- fail: |not ok \d)", re.MULTILINE)


class Counts(Struct, frozen=True):
    """Each figure that the reports support. One report may hold several summaries, and so their sum too."""

    passed: GrowingSet[int] = GrowingSet()
    failed: GrowingSet[int] = GrowingSet()
    total: GrowingSet[int] = GrowingSet()
    most_passed: int = 0

    def __or__(self, other: "Counts") -> "Counts":
        return Counts(
            self.passed.union(other.passed),
            self.failed.union(other.failed),
            self.total.union(other.total),
            max(self.most_passed, other.most_passed),
        )

    def beside(self, other: "Counts") -> "Counts":
        """Two passing runs may be two suites, which an answer may add up."""
        most = self.most_passed + other.most_passed
        both = GrowingSet([most] if most else ())
        return self | other | Counts(passed=both, total=both, most_passed=most)


def counts_in(output: str) -> Counts:
    report = _COLOUR.sub("", output[-_REPORT_TAIL:]).lower()
    passed = _figures(_PASSED, report) or _tally(_ONE_PASS, report)
    failed = _figures(_FAILED, report) or _tally(_ONE_FAILURE, report)
    total, skipped = _figures(_TOTAL, report), sum(_figures(_SKIPPED, report))
    if total and not passed:
        passed = [total[-1] - sum(failed) - skipped]
    if passed or failed:
        ran = sum(passed) + sum(failed)
        total = [*total, ran, ran + skipped]
    passes = _with_sum(passed)
    return Counts(passes, _with_sum(failed), GrowingSet(total[-32:]), max(passes, default=0))


def _figures(pattern: re.Pattern[str], report: str) -> list[int]:
    return [int(before or after) for before, after in pattern.findall(report)]


def _tally(pattern: re.Pattern[str], report: str) -> list[int]:
    return [lines] if (lines := len(pattern.findall(report))) else []


def _with_sum(figures: list[int]) -> GrowingSet[int]:
    # An empty summary, such as Cargo's for doc tests, says nothing about the run.
    found = [figure for figure in figures if figure > 0]
    return GrowingSet([*found[-32:], sum(found)] if found else ())
