"""Messages in OpenAI's or Anthropic's form, and items in the Responses form. Our transcript is OpenAI's."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from actors.tools.analysis.outcomes import Form
from actors.tools.analysis.wordings import exited
from gateway.replay.formats.prompts import users_words
from gateway.replay.recording import (
    Entry,
    Log,
    RecordedAnswer,
    RecordedCall,
    RecordedEnding,
    RecordedPrompt,
    RecordedResult,
    Recording,
)

_ANSWER_OF_OPENHANDS = "finish"


class _Part(Struct):
    type: str = "text"
    text: str | None = None


class _Block(_Part):
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class _Function(Struct):
    name: str
    arguments: Any = None
    input: Any = None


class _ToolCall(Struct):
    id: str
    function: _Function | None = None
    custom: _Function | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Block] | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None


class _CommandOutcome(Struct):
    type: str
    exit_code: int | None = None


class _CommandOutput(Struct):
    outcome: _CommandOutcome
    stdout: str = ""
    stderr: str = ""


def recognises(event: object) -> bool:
    return isinstance(event, dict) and ("role" in event or _is_item(event))


def read(log: Log) -> Recording:
    entries: list[Entry] = []
    form: Form = "responses" if "input" in log.header and "messages" not in log.header else "anthropic"
    for event in log.events:
        entries += read_item(event)
        if _is_item(event):
            form = "responses"
        elif event.get("role") == "tool":
            form = "openai"
    is_ours = "messages" in log.header and "next" in log.header
    return Recording("turnkeeper" if is_ours else form, entries, tools=tool_names(log.header.get("tools")))


def _is_item(event: dict[str, Any]) -> bool:
    return str(event.get("type")).endswith(("_call", "_call_output")) and "call_id" in event


def tool_names(definitions: object) -> tuple[str, ...]:
    names = []
    for definition in definitions if isinstance(definitions, list) else ():
        match definition:
            case {"function": {"name": str(name)}} | {"name": str(name)} | str(name):
                names.append(name)
    return tuple(names)


def read_message(given: object, reply: str = "") -> Iterator[Entry]:
    message = msgspec.convert(given, _Message)
    blocks = [_Block(text=message.content)] if isinstance(message.content, str) else message.content or []
    texts = [block.text for block in blocks if block.text]
    match message.role:
        case "tool":
            if message.tool_call_id is None:
                raise KeyError("tool_call_id")
            yield RecordedResult(message.tool_call_id, "\n".join(texts), message.is_error)
        case "assistant":
            calls = [RecordedCall(b.id, b.name, b.input, reply) for b in blocks if b.type == "tool_use"]
            calls += map(_read_call, message.tool_calls or ())
            last_words = [_message_in(call.arguments) for call in calls if call.name == _ANSWER_OF_OPENHANDS]
            yield RecordedAnswer("\n\n".join(texts + last_words), reply)
            yield from calls
            if last_words:
                yield RecordedEnding()
        case "user":
            results = [block for block in blocks if block.type == "tool_result"]
            yield from (RecordedResult(b.tool_use_id, text_of(b.content), b.is_error) for b in results)
            words = "\n".join(filter(None, map(users_words, texts)))
            if words or not (texts or results):  # A picture alone is a prompt too.
                yield RecordedPrompt(words)
        case _:
            yield RecordedPrompt("")


def _read_call(call: _ToolCall) -> RecordedCall:
    if (function := call.function or call.custom) is None:
        raise KeyError("function")
    return RecordedCall(call.id, function.name, function.arguments or function.input)


def _message_in(arguments: object) -> str:
    return str(fields_of(arguments).get("message") or "")


def fields_of(arguments: object) -> dict[str, Any]:
    """A call's arguments, which a model may have written as anything."""
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return arguments if isinstance(arguments, dict) else {}


def read_item(given: object) -> Iterator[Entry]:
    """One item of the Responses form. Those that no policy reads, such as reasoning, give nothing."""
    item = msgspec.convert(given, dict[str, Any])

    def string(field: str) -> str:
        return msgspec.convert(item[field], str)

    match item.get("type") or "message":
        case "message":
            yield from read_message(item)
        case "function_call" | "custom_tool_call":
            yield RecordedCall(string("call_id"), string("name"), item.get("arguments", item.get("input")))
        case "local_shell_call" | "shell_call":
            yield RecordedCall(string("call_id"), "shell", item["action"])
        case "apply_patch_call":
            yield RecordedCall(string("call_id"), "apply_patch", item["operation"])
        case "function_call_output" | "custom_tool_call_output" | "local_shell_call_output":
            yield RecordedResult(string("call_id" if "call_id" in item else "id"), text_of(item["output"]))
        case "apply_patch_call_output":
            yield RecordedResult(
                string("call_id"), text_of(item.get("output")), item.get("status") == "failed"
            )
        case "shell_call_output":
            yield _shell_result(string("call_id"), msgspec.convert(item["output"], list[_CommandOutput]))


def _shell_result(call: str, commands: list[_CommandOutput]) -> RecordedResult:
    output = "\n".join(f"{command.stdout}\n{command.stderr}" for command in commands)
    if any(command.outcome.type == "timeout" for command in commands):
        return RecordedResult(call, f"{output}\nThe command timed out.", failed=True)
    code = commands[-1].outcome.exit_code if commands else None
    return RecordedResult(call, output, outcome=None if code is None else exited(code))


def text_of(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return json.dumps(content)
    return "\n".join(part.text or "" for part in msgspec.convert(content, list[_Part]))
