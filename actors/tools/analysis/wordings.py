"""How each agent words the end of a call.

Each wording is looked for only where its agent puts it, so a command cannot pass its output off as one.
"""

import errno
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from actors.call_profile import ToolStatus
from actors.json_values import json_or_text


class CallOutcome(NamedTuple):
    status: ToolStatus
    exit_code: int | None = None


Wording = Callable[[str], CallOutcome | None]

_CODE = r"(-?\d{1,10})"
_RUNNING = CallOutcome("yielded_to_background")
_CODEX_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: |Wall time))?"
    r"(?:(?:Chunk ID: |Wall time|Original token count: |Total output lines: ).*\n){0,4}"
    rf"(?:(?:Exit code:|Process exited with code) {_CODE}|Process running with session ID \S+)(?:\n|\Z)"
)
_OPENHANDS_CONTEXT = ("[Current working directory: ", "[Python interpreter: ")
_SYSTEM_ERRORS = "|".join(re.escape(os.strerror(number)) for number in errno.errorcode)
# What stands in place of a result, or before it, when a call of any tool did not go through.
_NOTICES: dict[ToolStatus, tuple[str, ...]] = {
    "denied": (
        r"The user denied this call|Nobody approved this call in time",
        r"(exec command|patch) rejected|user rejected MCP tool call",
        r"The user doesn't want to |Permission to use .{1,2000} (has been|was) denied",
        r"(?s:.*)\[Last action has been rejected by the user\]\Z",
    ),
    "cancelled": (
        r"Cancelled\. .*(It may have run in part|It did not run)\.\Z",
        r"(Wall time: .*\n)?aborted( by user( after \S+)?)?\Z",
        r"\[Request interrupted by user",
    ),
    "unknown": (r"The outcome is unknown: ",),
    "error": (
        r"There is no (tool named|process with the id) |Bad arguments for |The arguments must be a JSON",
        r"The tool failed with \w+\.\Z|The call timed out after |The command is longer than \d+ bytes",
        r"\d+ processes are running already|Background processes have started too many turns",
        r"apply_patch (verification failed|handler received)|failed to parse function arguments",
        r"<tool_use_error>",
        r"\[An error occurred during execution\.\]|(?s:.*)\[Error occurred in processing last action\]\Z",
    ),
}
_NOTICE_PATTERNS = {status: re.compile("|".join(patterns)) for status, patterns in _NOTICES.items()}
_FILE_ERROR = re.compile(
    rf"ERROR:\n|`old` occurs \d+ times|.*: ({_SYSTEM_ERRORS})\.\Z"
    r"|.* is (not a (regular file|file inside the workspace|valid path: .{1,200})|larger than \d+ MiB)\.\Z"
)


def exited(code: int | str) -> CallOutcome:
    return CallOutcome("error" if int(code) else "ok", int(code))


def notice(text: str) -> CallOutcome | None:
    return next((CallOutcome(status) for status, p in _NOTICE_PATTERNS.items() if p.match(text)), None)


def file_tool(text: str) -> CallOutcome | None:
    return CallOutcome("error") if _FILE_ERROR.match(text) else None


def turnkeeper(text: str) -> CallOutcome | None:
    """A last line in brackets. A command that printed something and exited 0 has none."""
    line = _last_line(text)
    if stated := re.fullmatch(rf"\[(?:The command|Process \S+) exited with code {_CODE}[.,].*\]", line):
        return exited(stated[1])
    if re.fullmatch(r"\[The command (timed out after \S+ s, and )?was killed\.\]", line):
        return CallOutcome("error")
    if line.startswith("[The command could not be started: "):
        return CallOutcome("error")
    return _RUNNING if line.startswith("[yielded_to_background") else None


def codex(text: str) -> CallOutcome | None:
    """Lines above the output."""
    if not (header := _CODEX_HEADER.match(text)):
        return None
    return exited(header[1]) if header[1] else _RUNNING


def open_codex_envelope(text: str) -> tuple[CallOutcome, str] | None:
    """Codex's other wording: a JSON object that holds the exit code and the output."""
    match json_or_text(text) if text.startswith("{") else None:
        case {"output": str(output), "metadata": {"exit_code": int(code)}}:
            return exited(code), output
        case {"output": str(output), "exit_code": int(code)}:
            return exited(code), output
        case {"output": str(output), "session_id": int()}:
            return _RUNNING, output
    return None


def claude_code(text: str) -> CallOutcome | None:
    """A first line, for a command that failed."""
    if stated := re.match(rf"(?:Error: )?Exit code {_CODE}(\n|\Z)", text):
        return exited(stated[1])
    if re.match(r"(Error: )?Command timed out after ", text):
        return CallOutcome("error")
    return claude_code_background(text)


def claude_code_background(text: str) -> CallOutcome | None:
    moved = r"Command (running in background with ID|did not complete within .{1,80} moved to the background)"
    return _RUNNING if re.match(moved, text) or re.match(moved, _last_line(text)) else None


def openhands(text: str) -> CallOutcome | None:
    """Lines in brackets below the output. A timeout there only ends the wait: the command runs on."""
    line = next((x for x in text.rsplit("\n", 3)[::-1] if not x.startswith(_OPENHANDS_CONTEXT)), "")
    ending = rf"\[(?:The command completed|Command(?: -?\d+)? finished) with exit code {_CODE}(\..*)?\]"
    if stated := re.fullmatch(ending, line):
        return _RUNNING if stated[1] == "-1" else exited(stated[1])
    if re.match(r"\[The command (has no new output|timed out) after [\d.]+ seconds", line):
        return _RUNNING
    return (
        CallOutcome("cancelled") if "is NOT executed. The previous command is still running" in line else None
    )


def any_agent(text: str) -> CallOutcome | None:
    """A first or last line that says nothing but an exit code."""
    pattern = rf"(?i)[\[(<]?(?:(?:process|command) )?exit(?:ed with)?[ _](?:code|status)[:= ]+{_CODE}[.\])>]*"
    stated = re.fullmatch(pattern, text.partition("\n")[0]) or re.fullmatch(pattern, _last_line(text))
    return exited(stated[1]) if stated else None


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]
