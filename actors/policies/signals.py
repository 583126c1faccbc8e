"""What finished tool calls say about how a turn is going."""

from collections.abc import Sequence

from msgspec import Struct

from actors.call_profile import FinishedCall
from actors.session.core.policy_records import Signals
from actors.tools.analysis.output_signs import MILD, SERIOUS, counts_failures, reports_a_pass, severity_in

WINDOW = 3
FIRST_STALLED_STEP = 4
_SERIOUS_EXIT_CODES = (124, 127)  # timeout(1)'s, and the shell's for a command that it cannot find


class Reading(Struct, frozen=True):
    """One call, reduced to what the signals need."""

    severity: float
    tests_passed: bool | None
    """None if it ran no tests to their end."""
    wrote: bool
    read: bool


def read_call(finished: FinishedCall) -> Reading:
    ran_tests = finished.fact.kind == "verify" and finished.status in ("ok", "error")
    changes = finished.fact.changes_files or finished.fact.kind in ("write", "edit")
    return Reading(
        severity=_severity(finished),
        tests_passed=_tests_passed(finished) if ran_tests else None,
        wrote=changes and finished.status == "ok",
        read=finished.fact.kind == "read",
    )


def summarize(recent: Sequence[Reading], step: int) -> Signals:
    """The signals before the model call `step`, not yet scored."""
    writes = sum(call.wrote for call in recent)
    test_runs = [call.tests_passed for call in recent if call.tests_passed is not None]
    stalled = step >= FIRST_STALLED_STEP and not writes
    reading = any(call.read for call in recent)
    return Signals(
        severity=max((call.severity for call in recent), default=0.0),
        tests_passed=bool(test_runs) and test_runs[-1],
        production=writes / len(recent) if recent else 0.0,
        exploring=stalled and reading,
        spinning=stalled and not reading,
    )


def _severity(finished: FinishedCall) -> float:
    if not _failed(finished):
        return 0.0
    return max(severity_in(finished.output), SERIOUS if finished.exit_code in _SERIOUS_EXIT_CODES else MILD)


def _failed(finished: FinishedCall) -> bool:
    if finished.status not in ("ok", "error"):
        return False
    # A call that waits for a process succeeds itself, and brings that process's exit code.
    return finished.status == "error" if finished.exit_code is None else finished.exit_code != 0


def _tests_passed(finished: FinishedCall) -> bool:
    if _failed(finished) or counts_failures(finished.output):
        return False
    if finished.fact.conclusive and finished.exit_code == 0:
        return True
    # As in `pytest | tail`, the exit code is not the tests' own, so their report has to say it.
    return reports_a_pass(finished.output)
