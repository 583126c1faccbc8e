"""Reads a file in OpenAI's, Anthropic's or the Responses form. Our transcript is in OpenAI's."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from actors.tools.analysis.outcomes import Form
from gateway.replay.recording import (
    Entry,
    RecordedAnswer,
    RecordedCall,
    RecordedPrompt,
    RecordedResult,
    Recording,
    UnreadableRecording,
)

MAX_FILE_BYTES = 64 * 2**20
# What Codex and Claude Code send under the user's role, though no user wrote it.
_INJECTED = re.compile(r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions)>)")
_REMINDER = re.compile(r"<system-reminder>.*?(</system-reminder>|\Z)", re.DOTALL)


class _Part(Struct):
    type: str = "text"
    text: str = ""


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


def read_recording(path: Path) -> Recording:
    document = _load(path)
    key = next((key for key in ("messages", "input") if isinstance(document, dict) and key in document), None)
    if key is None:
        raise UnreadableRecording('it must be a JSON object with "messages" or "input"')
    items = document[key]
    if key == "input" and isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if not isinstance(items, list):
        raise UnreadableRecording(f'"{key}" must be a list')
    entries: list[Entry] = []
    for index, item in enumerate(items):
        try:
            entries += _read_message(item) if key == "messages" else _read_item(item)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise UnreadableRecording(f"{key}[{index}]: {error}") from None
        except KeyError as field:
            raise UnreadableRecording(f"{key}[{index}]: the field {field} is missing") from None
    return Recording(_form(document), entries)


def _load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UnreadableRecording(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
        # Unlike msgspec, json takes a byte order mark, and half an emoji where an agent cut an output.
        return json.loads(data)
    except OSError as error:
        raise UnreadableRecording(error.strerror) from None
    except RecursionError:
        raise UnreadableRecording("its JSON is nested too deeply") from None
    except UnicodeError as error:
        raise UnreadableRecording(f"it is not Unicode text: {error}") from None
    except ValueError as error:
        raise UnreadableRecording(f"it is not one JSON document: {error}") from None


def _form(document: dict[str, Any]) -> Form:
    if "messages" not in document:
        return "responses"
    if "next" in document:
        return "turnkeeper"
    return "openai" if any(message["role"] == "tool" for message in document["messages"]) else "anthropic"


def _read_message(item: object) -> Iterator[Entry]:
    message = msgspec.convert(item, _Message)
    blocks = [_Block(text=message.content)] if isinstance(message.content, str) else message.content or []
    match message.role:
        case "tool":
            if message.tool_call_id is None:
                raise KeyError("tool_call_id")
            yield RecordedResult(
                message.tool_call_id, "\n".join(block.text for block in blocks), message.is_error
            )
        case "assistant":
            yield RecordedAnswer()
            yield from (RecordedCall(b.id, b.name, b.input) for b in blocks if b.type == "tool_use")
            for call in message.tool_calls or ():
                if (function := call.function or call.custom) is None:
                    raise KeyError("function")
                yield RecordedCall(call.id, function.name, function.arguments or function.input)
        case "user":
            results = [block for block in blocks if block.type == "tool_result"]
            yield from (
                RecordedResult(block.tool_use_id, _text(block.content), block.is_error) for block in results
            )
            if not blocks or len(results) < len(blocks):
                yield RecordedPrompt("\n".join(filter(None, (_users_words(block.text) for block in blocks))))
        case _:
            yield RecordedPrompt("")


def _read_item(given: object) -> Iterator[Entry]:
    """One item of the Responses form. Those that no policy reads, such as reasoning, give nothing."""
    item = msgspec.convert(given, dict[str, Any])

    def string(field: str) -> str:
        return msgspec.convert(item[field], str)

    match item.get("type") or "message":
        case "message":
            yield from _read_message(item)
        case "function_call" | "custom_tool_call":
            yield RecordedCall(string("call_id"), string("name"), item.get("arguments", item.get("input")))
        case "local_shell_call" | "shell_call":
            yield RecordedCall(string("call_id"), "shell", item["action"])
        case "apply_patch_call":
            yield RecordedCall(string("call_id"), "apply_patch", item["operation"])
        case "function_call_output" | "custom_tool_call_output" | "local_shell_call_output":
            yield RecordedResult(string("call_id" if "call_id" in item else "id"), _text(item["output"]))
        case "apply_patch_call_output":
            yield RecordedResult(string("call_id"), _text(item.get("output")), item.get("status") == "failed")
        case "shell_call_output":
            yield _shell_result(string("call_id"), msgspec.convert(item["output"], list[_CommandOutput]))


def _shell_result(call: str, commands: list[_CommandOutput]) -> RecordedResult:
    output = "\n".join(f"{command.stdout}\n{command.stderr}" for command in commands)
    if any(command.outcome.type == "timeout" for command in commands):
        return RecordedResult(call, f"{output}\nThe command timed out.", failed=True)
    return RecordedResult(call, output, exit_code=commands[-1].outcome.exit_code if commands else None)


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, dict):
        return json.dumps(content)
    return "\n".join(part.text for part in msgspec.convert(content, list[_Part]))


def _users_words(text: str) -> str:
    return "" if _INJECTED.match(text) else _REMINDER.sub("", text).strip()
