"""What a command's output says about how it went."""

import re

CRITICAL, SERIOUS, MILD = 1.0, 0.7, 0.3

# Causes and summaries stand at the ends of an output, so reading only those bounds the cost of a call.
_END_CHARACTERS = 32_000
_LAST_WORDS = 8192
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


def severity_in(output: str) -> float:
    """How bad the worst cause named in `output` is, or 0 if it names none."""
    text = _ends(output).lower()
    return CRITICAL if _CRITICAL_CAUSE.search(text) else SERIOUS if _SERIOUS_CAUSE.search(text) else 0.0


def counts_failures(output: str) -> bool:
    return bool(_COUNTED_FAILURES.search(_ends(output)))


def reports_a_failure(output: str) -> bool:
    return counts_failures(output) or bool(_MARKED_FAILURE.search(_ends(output)))


def looks_fine(output: str) -> bool:
    """For a script whose exit code was lost: it printed something, and its end shows no fault."""
    end = output[-_LAST_WORDS:]
    return bool(end.strip()) and not (reports_a_failure(end) or severity_in(end))


def reports_a_pass(output: str) -> bool:
    report = _ends(output)
    return bool(_REPORTED_PASS.search(report)) and not _MARKED_FAILURE.search(report)


def _ends(output: str) -> str:
    if len(output) > 2 * _END_CHARACTERS:
        output = f"{output[:_END_CHARACTERS]}\n{output[-_END_CHARACTERS:]}"
    return re.sub(r"\x1b\[[\d;]*m|\r", "", output)
