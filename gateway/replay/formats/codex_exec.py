"""What `codex exec --json` prints. It has no prompt, and does not say which calls shared a reply."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from actors.tools.analysis.wordings import CallOutcome, exited
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedAnswer,
    RecordedCall,
    RecordedPrompt,
    RecordedResult,
    Recording,
)

_MAX_UNWRAPPED = 2**14  # shlex takes quadratic time over one long word.
_OUTCOMES = {
    "completed": CallOutcome("ok"),
    "failed": CallOutcome("error"),
    "declined": CallOutcome("denied"),
    "in_progress": CallOutcome("yielded_to_background"),
}


def recognises(event: object) -> bool:
    return isinstance(event, dict) and event.get("type") in (
        "thread.started",
        "turn.started",
        "item.completed",
    )


def read(log: Log) -> Recording:
    entries: list[Entry] = []
    result_at: dict[str, int] = {}
    for event in log.events:
        match event:
            case {"type": "turn.started"}:
                result_at.clear()  # A thread that is resumed numbers its items anew.
                entries.append(RecordedPrompt(""))
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                entries.append(RecordedAnswer(text))
            case {"item": {"id": str(id)} as item} if found := read_action(id, item):
                if id in result_at:
                    entries[result_at[id]] = found[1]
                else:
                    entries += found
                    result_at[id] = len(entries) - 1
    return Recording("responses", entries, tools=("shell",))


def read_action(id: str, item: Mapping[Any, Any]) -> tuple[RecordedCall, RecordedResult] | None:
    """Codex's own account of a command, a patch or an MCP call, here and in a rollout's events."""
    outcome = _OUTCOMES.get(str(item.get("status")), CallOutcome("unknown"))
    match item:
        case {"command": str() | list() as command}:
            folder = unquote(str(item.get("cwd") or "").removeprefix("file://"))
            call = RecordedCall(id, "exec_command", {"command": _as_asked(command), "workdir": folder})
            if isinstance(code := item.get("exit_code"), int) and outcome.status != "denied":
                outcome = exited(code)
        case {"changes": dict() | list() as changes}:
            paths = (change.get("path") if isinstance(change, dict) else change for change in changes)
            call = RecordedCall(id, "apply_patch", "".join(f"*** Update File: {path}\n" for path in paths))
            if isinstance(succeeded := item.get("success"), bool):
                outcome = CallOutcome("ok" if succeeded else "error")
        case {"server": str(), "tool": str(tool)}:
            call = RecordedCall(id, tool, item.get("arguments"))
        case _:
            return None
    return call, RecordedResult(id, str(item.get("aggregated_output") or ""), outcome=outcome)


def _as_asked(command: str | list[Any]) -> object:
    """Without the shell that Codex put around it."""
    with suppress(ValueError):
        match shlex.split(command) if isinstance(command, str) and len(command) < _MAX_UNWRAPPED else command:
            case [_, "-lc", str(script)]:
                return script
    return command
