"""OpenHands' actions and observations, as it wrote them before its SDK."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from actors.tools.analysis.wordings import CallOutcome, exited
from gateway.replay.formats.messages import tool_names
from gateway.replay.formats.prompts import task_in, users_words
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedAnswer,
    RecordedCall,
    RecordedCompaction,
    RecordedEnding,
    RecordedPrompt,
    RecordedResult,
    Recording,
)

TERMINAL = "terminal"
"""The one process that there is to poll."""
_EDITOR_COMMANDS = {"read": "view", "write": "create", "edit": "str_replace"}
_OTHER_TOOLS = {
    "think": "think",
    "task_tracking": "task_tracker",
    "browse": "browser",
    "browse_interactive": "browser",
    "delegate": "delegate",
}
_STATED_OUTCOMES = {"error": CallOutcome("error"), "user_rejected": CallOutcome("denied")}


class _Event(Struct):
    id: int | str | None = None
    source: str | None = None
    action: str | None = None
    args: dict[str, Any] = {}
    observation: str | None = None
    cause: int | str | None = None
    content: str | None = None
    extras: dict[str, Any] = {}
    tool_call_metadata: dict[str, Any] | None = None


def recognises(event: object) -> bool:
    match event:
        case {"action": str(), "args": dict()} | {"observation": str(), "extras": dict()}:
            return True
        case [{"action": str(), "args": dict()}, {"observation": str()}]:
            return True
    return False


def read(log: Log) -> Recording:
    entries: list[Entry] = []
    tools: tuple[str, ...] = ("execute_bash",)
    latest = ""
    for given in log.events:
        # Early evaluations paired each action with its observation.
        for event in map(_event, given if isinstance(given, list) else [given]):
            if event.action == "system":
                tools = tool_names(event.args.get("tools"))
            elif event.action:
                latest = str(len(entries) if event.id is None else event.id)
                entries += _read_action(event, latest)
            elif event.observation not in ("null", "agent_state_changed"):
                entries.append(_read_observation(event, latest if event.cause is None else str(event.cause)))
    return Recording("openai", entries, tools=tools)


def _event(given: object) -> _Event:
    """A data set that went through a table has nulls for absent fields, and ids such as 3.0."""
    fields = msgspec.convert(given, dict[str, Any])
    return msgspec.convert({k: v for k, v in fields.items() if v is not None}, _Event, strict=False)


def _read_action(event: _Event, id: str) -> Iterator[Entry]:
    args = event.args
    if event.action == "condensation":
        yield RecordedCompaction()
    elif event.source == "user":
        if event.action == "message" and (words := users_words(str(args.get("content") or ""))):
            yield RecordedPrompt(task_in(words))
    elif event.action == "message":
        yield RecordedAnswer(str(args.get("content") or ""))
    elif event.action == "finish":
        yield RecordedAnswer(
            "\n\n".join(str(args[key]) for key in ("thought", "final_thought") if args.get(key))
        )
        yield RecordedEnding()
    # An action that waits for the user's consent is written again with the answer.
    elif args.get("confirmation_state") != "awaiting_confirmation" and (tool := _tool_of(event)):
        reply = _reply_of(event)
        yield RecordedAnswer("" if event.action == "think" else str(args.get("thought") or ""), reply)
        yield RecordedCall(id, *tool, reply, polled_by(args) if event.action == "run" else None)


def _tool_of(event: _Event) -> tuple[str, object] | None:
    action, args = event.action or "", event.args
    code = str(args.get("translated_ipython_code") or args.get("code") or "")
    if code.startswith("print(file_editor(") and (arguments := _arguments_as_asked(event)):
        return "str_replace_editor", arguments  # For a time the editor was run through IPython.
    if action in _EDITOR_COMMANDS:
        return "str_replace_editor", args | {"command": args.get("command") or _EDITOR_COMMANDS[action]}
    if action == "run":
        return "execute_bash", args
    if action == "run_ipython":
        return "execute_bash", {"command": ["python", "-c", code]}
    if action == "call_tool_mcp":
        return str(args.get("name")), args.get("arguments")
    return (_OTHER_TOOLS[action], args) if action in _OTHER_TOOLS else None


def _arguments_as_asked(event: _Event) -> object:
    match event.tool_call_metadata:
        case {"tool_call_id": id, "model_response": {"choices": [{"message": {"tool_calls": list(calls)}}]}}:
            for call in calls:
                match call:
                    case {"id": its_id, "function": {"arguments": arguments}} if its_id == id:
                        return arguments
    return None


def _reply_of(event: _Event) -> str:
    match event.tool_call_metadata:
        case {"model_response": {"id": str(id)}}:
            return id
    return ""


def _read_observation(event: _Event, call: str) -> RecordedResult:
    outcome = _STATED_OUTCOMES.get(event.observation or "") or terminal_outcome(event.extras)
    return RecordedResult(call, event.content or "", outcome=outcome, process=TERMINAL)


def polled_by(arguments: dict[str, Any]) -> str | None:
    return TERMINAL if arguments.get("is_input") or arguments.get("command") == "" else None


def terminal_outcome(fields: dict[str, Any]) -> CallOutcome | None:
    match fields:
        case {"exit_code": int() | float() | str() as given} | {"metadata": {"exit_code": given}} if (
            given is not None
        ):
            code = msgspec.convert(given, int, strict=False)
            return CallOutcome("yielded_to_background") if code == -1 else exited(code)
    return None
