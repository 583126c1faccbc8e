"""Claude Code's session files, and what `claude -p --output-format stream-json` prints."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.replay.formats.messages import read_message, tool_names
from gateway.replay.json_files import records_in
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedCall,
    RecordedCompaction,
    RecordedEnding,
    RecordedPrompt,
    RecordedResult,
    Recording,
    UnreadableRecording,
)

_NOT_FROM_THE_USER = ("isMeta", "isCompactSummary", "isSynthetic")


def recognises(event: object) -> bool:
    match event:
        case {"type": "user" | "assistant", "message": {"role": _}} | {"type": "summary", "leafUuid": _}:
            return True
        case {"type": str(), "sessionId": _} | {"type": "system", "session_id": _}:
            return True
        case {"type": "file-history-snapshot"}:
            return True
    return False


def read(log: Log) -> Recording:
    session = _Session(log.path.with_suffix("") / "subagents")
    entries = [entry for row in log.events for entry in session.read(msgspec.convert(row, dict[str, Any]))]
    return Recording("anthropic", entries, session.folder, session.tools)


class _Session:
    def __init__(self, subagents: Path) -> None:
        self.folder = ""
        self.tools: tuple[str, ...] = ("Bash",)
        self._subagents = subagents
        self._seen: set[str] = set()
        self._has_main_chain = False
        """If not, this is a subagent's own log, and its sidechain is the conversation."""
        self._delegation = ""
        """The latest call that started a subagent."""
        self._slash_command: RecordedPrompt | None = None
        """It is a prompt only if the model answers it."""

    def read(self, row: dict[str, Any]) -> Iterator[Entry]:
        if not self._is_new(row.get("uuid")):
            return
        self.folder = self.folder or str(row.get("cwd") or "")
        if not (row.get("isSidechain") or row.get("parent_tool_use_id")):
            self._has_main_chain |= "message" in row
        elif self._has_main_chain:
            yield from _delegated(row, str(row.get("parent_tool_use_id") or self._delegation))
            return
        match row:
            case {"type": "system", "subtype": "init"}:
                self.tools = tool_names(row.get("tools"))
                yield RecordedPrompt("")  # The stream leaves the prompt out.
            case {"type": "system", "subtype": "compact_boundary"}:
                yield RecordedCompaction()
            case {"type": "result"} | {"isApiErrorMessage": True} | {"message": {"model": "<synthetic>"}}:
                yield RecordedEnding()
            case {"type": "assistant", "message": dict(message)}:
                if self._slash_command:
                    yield self._slash_command
                self._slash_command = None
                for entry in read_message(message, str(message.get("id") or "")):
                    if isinstance(entry, RecordedCall) and entry.name in ("Agent", "Task"):
                        self._delegation = entry.id
                    yield entry
            case {"type": "user"}:
                yield from self._subagents_calls(row)
                yield from self._to_the_model(row, row["message"])
            case {"attachment": {"type": "queued_command", "prompt": prompt} as queued}:
                yield from self._to_the_model(dict(queued), {"role": "user", "content": prompt})

    def _is_new(self, id: object) -> bool:
        """A session that is resumed may write its rows again."""
        if not isinstance(id, str):
            return True
        is_new = id not in self._seen
        self._seen.add(id)
        return is_new

    def _to_the_model(self, row: dict[str, Any], message: object) -> Iterator[Entry]:
        for entry in read_message(message):
            if not isinstance(entry, RecordedPrompt):
                yield entry
            elif entry.text.startswith("[Request interrupted by user"):
                yield RecordedEnding()
            elif entry.text.startswith(("<command-name>", "<command-message>")):
                words = entry.text.partition("<command-args>")[2].partition("</command-args>")[0]
                self._slash_command = RecordedPrompt(words)
            elif _is_from_the_user(row):
                self._slash_command = None
                yield entry

    def _subagents_calls(self, row: dict[str, Any]) -> Iterator[Entry]:
        match row:
            case {
                "toolUseResult": {"agentId": str(agent)},
                "message": {"content": [{"tool_use_id": str(parent)}]},
            } if re.fullmatch(r"[\w-]{1,64}", agent) and self._is_new(agent):
                # One that is missing or unreadable costs the session only what the subagent changed.
                with suppress(UnreadableRecording):
                    for record in records_in(self._subagents / f"agent-{agent}.jsonl"):
                        yield from _delegated(record.value, parent)


def _is_from_the_user(row: dict[str, Any]) -> bool:
    match row:
        case {"origin": {"kind": kind}} if kind != "human":
            return False
    return not any(map(row.get, _NOT_FROM_THE_USER))


def _delegated(row: object, parent: str) -> Iterator[Entry]:
    match row:
        case {"type": "user" | "assistant", "message": message}:
            for entry in read_message(message):
                if isinstance(entry, RecordedCall):
                    yield replace(entry, parent=parent)
                elif isinstance(entry, RecordedResult):
                    yield entry
