"""mini-swe-agent's trajectories. Version 1 wrote commands and exit codes only in the messages' text."""

import re
from collections import deque
from typing import Any

import msgspec
from msgspec import Struct

from actors.tools.analysis.wordings import CallOutcome, exited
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

_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,10})</returncode>")
_SUBMITS = re.compile(r"echo (COMPLETE_TASK_AND_SUBMIT|MINI_SWE_AGENT)_FINAL_OUTPUT")
_FROM_THE_USER = ("The user added a new task: ", "Interrupted by user: ")


class _Action(Struct):
    command: str
    tool_call_id: str | None = None


class _Extra(Struct):
    actions: list[_Action] | None = None
    raw_output: str | None = None
    returncode: int | None = None


class _Message(Struct):
    role: str | None = None
    content: Any = None
    output: Any = None
    """In the Responses form: a result's text, or the items of a reply."""
    extra: _Extra = msgspec.field(default_factory=_Extra)


def recognises(event: object) -> bool:
    match event:
        case {"role": "exit"} | {"extra": {"actions": list()}}:
            return True
        case {"role": "user", "content": str(text) | [{"text": str(text)}]}:
            return text.startswith("<returncode>")
    return False


def read(log: Log) -> Recording:
    entries: list[Entry] = []
    waiting: deque[str] = deque()
    for number, given in enumerate(log.events):
        message = msgspec.convert(given, _Message)
        text = _text(message)
        if message.role == "assistant" or message.extra.actions is not None:
            calls = [
                RecordedCall(action.tool_call_id or str(number), "bash", {"command": action.command})
                for action in message.extra.actions or _fenced_action(text)
                if not _SUBMITS.match(action.command)
            ]
            entries += (RecordedAnswer(text), *calls)
            waiting = deque(call.id for call in calls)
        elif text.startswith(_FROM_THE_USER):
            entries.append(RecordedPrompt(text.partition(": ")[2]))
        elif waiting and message.role != "exit":
            output = message.extra.raw_output or text
            entries.append(RecordedResult(waiting.popleft(), output, outcome=_outcome(message, text)))
        elif message.role == "user" and not entries:
            entries.append(RecordedPrompt(task_in(text)))
    return Recording("openai", entries, tools=("bash",))


def _text(message: _Message) -> str:
    if isinstance(message.output, list):
        items = msgspec.convert(message.output, list[_Message])
        return "\n\n".join(text_of(item.content) for item in items if item.role == "assistant")
    return text_of(message.content or message.output)


def _fenced_action(text: str) -> list[_Action]:
    """A reply with several was refused."""
    _, *blocks = text.split("```bash\n")
    return [_Action(blocks[0].partition("\n```")[0].strip())] if len(blocks) == 1 else []


def _outcome(message: _Message, text: str) -> CallOutcome:
    if message.extra.returncode is not None:
        return exited(message.extra.returncode)
    if stated := _RETURN_CODE.match(text):
        return exited(stated[1])
    return CallOutcome("error" if "timed out" in text else "unknown")
