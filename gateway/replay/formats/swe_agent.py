"""SWE-agent's .traj files. Every action is a command line, its editor's too, and none has an exit code."""

import re

import msgspec
from msgspec import Struct

from gateway.replay.formats.messages import text_of
from gateway.replay.formats.prompts import task_in
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedAnswer,
    RecordedCall,
    RecordedPrompt,
    RecordedResult,
    Recording,
)

_TOOLS = {
    **dict.fromkeys(("open", "goto", "scroll_up", "scroll_down", "filemap"), "read"),
    **dict.fromkeys(("find_file", "search_dir", "search_file"), "grep"),
    **dict.fromkeys(("edit", "insert", "append"), "edit"),
    "create": "write",
}
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
_WINDOW = re.compile(r"^\[File: (.{1,4096}?) \(\d+ lines total\)\]", re.MULTILINE)
_REFUSAL = re.compile(
    r"\s*(Your proposed edit has introduced|Your edit was not applied|No replacement was performed"
    r"|No file open|[Uu]sage: |Error: |Invalid `|Parameter `|File already exists"
    r"|(The path|File|Directory) .{1,4096} (does not exist|not found))"
)


class _Step(Struct):
    action: str
    observation: str | None = None
    thought: str | None = None


def recognises(event: object) -> bool:
    return isinstance(event, dict) and {"action", "observation", "thought"} <= event.keys()


def read(log: Log) -> Recording:
    entries: list[Entry] = [RecordedPrompt(_task(log.header.get("history")))]
    for number, given in enumerate(log.events, 1):
        step = msgspec.convert(given, _Step)
        entries.append(RecordedAnswer(step.thought or ""))
        entries += _read_action(str(number), step.action.strip(), step.observation or "")
    return Recording("openai", entries, tools=("bash",), has_exit_codes=False)


def _task(history: object) -> str:
    for message in history if isinstance(history, list) else ():
        match message:
            case {"role": "user", "content": content} if not message.get("is_demo"):
                return task_in(text_of(content))
    return ""


def _read_action(id: str, action: str, output: str) -> list[Entry]:
    words = ["".join(word) for word in _WORD.findall(action[:8192].partition("\n")[0])]
    match words:
        case (
            []
            | ["submit", *_]
            | ["exit_cost" | "exit_context" | "exit_error" | "exit_format" | "exit_forfeit"]
        ):
            return []
        case ["str_replace_editor", command, path, *_]:
            call = RecordedCall(id, words[0], {"command": command, "path": path})
        case [command, *operands] if command in _TOOLS:
            # An edit names no file. It goes to the open one, which its result shows.
            shown = _WINDOW.search(output)
            named = operands[0] if operands and command in ("open", "create", "filemap") else ""
            call = RecordedCall(id, _TOOLS[command], {"path": shown[1] if shown else named})
        case _:
            return [RecordedCall(id, "bash", {"command": action}), RecordedResult(id, output)]
    return [call, RecordedResult(id, output, failed=bool(_REFUSAL.match(output)))]
