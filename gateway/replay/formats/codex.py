"""Codex's rollouts: Responses items, each under "payload" or, in early versions, bare."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.replay.formats.codex_exec import read_action
from gateway.replay.formats.messages import fields_of, read_item
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedCall,
    RecordedCompaction,
    RecordedEnding,
    RecordedResult,
    Recording,
)

_RUNNING = re.compile(r"^Process running with session ID (\S+)$", re.MULTILINE)
_SCRIPT_TOOL = "exec"


def recognises(event: object) -> bool:
    match event:
        case {"type": "session_meta" | "response_item" | "event_msg" | "turn_context", "payload": dict()}:
            return True
        case {"record_type": "state"} | {"id": str(), "timestamp": str(), "instructions": _}:
            return True
    return False


def read(log: Log) -> Recording:
    rollout = _Rollout()
    entries = [entry for row in log.events for entry in rollout.read(msgspec.convert(row, dict[str, Any]))]
    return Recording("responses", entries, rollout.folder, ("shell",))


class _Rollout:
    """In code mode the model calls tools from a script. Those calls are then read in the script's place."""

    def __init__(self) -> None:
        self.folder = ""
        self._called: set[str] = set()
        self._script: RecordedCall | None = None
        self._script_acted = False

    def read(self, row: dict[str, Any]) -> Iterator[Entry]:
        match row:
            case {"type": "session_meta", "payload": {"cwd": str(folder)}}:
                self.folder = self.folder or folder
            case {"type": "compacted"}:
                yield RecordedCompaction()
            case {"metadata": {"compaction_output": True}}:
                pass
            case {"type": "response_item", "payload": item} | ({"type": "message"} as item):
                yield from self._item(item)
            case {"type": "event_msg", "payload": dict(event)}:
                yield from self._event(event)
            case {"type": str(), "call_id": _}:
                yield from self._item(row)

    def _item(self, item: object) -> Iterator[Entry]:
        match item:
            case {"role": "developer" | "system"}:
                return
            case {
                "role": "user",
                "internal_chat_message_metadata_passthrough": {"content_item_kinds": [_, *_] as kinds},
            } if not any(str(kind).startswith(("user.", "unknown")) for kind in kinds):
                return
            case {"output": {"content": str(output)}, **rest}:
                item = {**rest, "output": output}
        for entry in read_item(item):
            if isinstance(entry, RecordedCall):
                yield from self._call(entry)
            elif isinstance(entry, RecordedResult):
                yield from self._result(entry)
            else:
                yield entry

    def _call(self, call: RecordedCall) -> Iterator[Entry]:
        self._called.add(call.id)
        if call.name == _SCRIPT_TOOL:
            self._script, self._script_acted = call, False
        elif call.name == "write_stdin":
            yield replace(call, polls=str(fields_of(call.arguments).get("session_id")))
        else:
            yield call

    def _result(self, result: RecordedResult) -> Iterator[Entry]:
        if not (self._script and self._script.id == result.call):
            running = _RUNNING.search(result.output.partition("\nOutput:")[0])
            yield replace(result, process=running[1]) if running else result
        elif not self._script_acted:
            yield replace(self._script, reply=self._script.id)
            yield replace(result, failed=result.output.startswith("Script failed"))

    def _event(self, event: dict[str, Any]) -> Iterator[Entry]:
        match event:
            case {"type": "task_complete" | "turn_complete" | "turn_aborted"}:
                self._script = None
                yield RecordedEnding()
            case {"type": "item_completed", "item": {"id": str(id)} as action} | (
                {"type": "exec_command_end" | "patch_apply_end", "call_id": str(id)} as action
            ) if self._script and id not in self._called:
                if found := read_action(id, action):
                    self._script_acted = True
                    yield from (replace(found[0], reply=self._script.id), found[1])
