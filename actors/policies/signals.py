"""What finished tool calls say about how a turn is going."""

import re
from collections.abc import Sequence

from msgspec import Struct

from actors.call_profile import FinishedCall
from actors.session.core.policy_records import Signals

WINDOW = 3
FIRST_STALLED_STEP = 4
CRITICAL, SERIOUS, MILD = 1.0, 0.7, 0.3

# Causes and summaries stand at the ends of an output, so reading only those bounds the cost of a call.
_END_CHARACTERS = 32_000
_SERIOUS_EXIT_CODES = (124, 127)  # timeout(1)'s, and the shell's for a command that it cannot find
_CRITICAL_CAUSE = re.compile(
    r"\b(out of memory|(outof)?memoryerror|cannot allocate memory|std::bad_alloc|oom[- ]?kill(ed|er)?|enomem"
    r"|memory allocation of \d+ bytes failed|connection ?refused(error)?|econnrefused"
    r"|no space left on device|enospc|disk quota exceeded|segmentation fault)\b"
)
_SERIOUS_CAUSE = re.compile(
    r"\b(traceback \(most recent call last|panicked at|exception in thread"
    r"|(command|file) not found|no such file|does not exist|enoent|(file|module)notfounderror"
    r"|no module named|cannot find module|timed out|timeout(error|expired)|etimedout|deadline exceeded)\b"
    r"|^panic: |: not found$|^ +at .{1,300}:\d+\)?$",
    re.MULTILINE,
)
_COUNTED_FAILURES = re.compile(
    r"\b[1-9]\d* (tests? )?(failed|failing|failures?|errors?)([,;.]| in \d| =| \||$)", re.MULTILINE
)
_MARKED_FAILURE = re.compile(
    r"^\W{0,8}(FAIL(ED|URES?)?|ERROR|not ok)\b(?!::)|\b[Ee]rror(\[\w+\])?:(?!:)|\.\.\. FAILED$"
    r"|\b(Failures|Errors|Failed): +[1-9]|^make\S*: \*\*\*",
    re.MULTILINE,
)
_REPORTED_PASS = re.compile(
    r"\b[1-9]\d* (tests? )?pass(ed|ing)\b|\b0 failures\b|\b[Aa]ll tests passed\b|^(OK|ok|PASS)\b",
    re.MULTILINE,
)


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


def severity_in(output: str) -> float:
    """How bad the worst cause named in `output` is, or 0 if it names none."""
    text = _ends(output).lower()
    return CRITICAL if _CRITICAL_CAUSE.search(text) else SERIOUS if _SERIOUS_CAUSE.search(text) else 0.0


def counts_failures(output: str) -> bool:
    return bool(_COUNTED_FAILURES.search(_ends(output)))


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
    report = _ends(finished.output)
    if _failed(finished) or _COUNTED_FAILURES.search(report):
        return False
    if finished.fact.conclusive and finished.exit_code == 0:
        return True
    # As in `pytest | tail`, the exit code is not the tests' own, so their report has to say it.
    return bool(_REPORTED_PASS.search(report)) and not _MARKED_FAILURE.search(report)


def _ends(output: str) -> str:
    if len(output) > 2 * _END_CHARACTERS:
        output = f"{output[:_END_CHARACTERS]}\n{output[-_END_CHARACTERS:]}"
    return re.sub(r"\x1b\[[\d;]*m|\r", "", output)
