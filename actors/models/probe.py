"""Tries a model with a request in the shape of a real turn, and says which setting to change."""

import struct
import zlib

import trio

from actors.conversation import (
    AssistantMessage,
    Image,
    Item,
    ToolCall,
    ToolResult,
    ToolSchema,
    Usage,
    UserMessage,
)
from actors.models.corrections import as_settings
from actors.models.errors import ModelError
from actors.models.remote import RemoteModel
from actors.prompt import Prompt

TIMEOUT_S = 60
_TOOL = ToolSchema(
    "get_time", "Gives the time.", {"type": "object", "properties": {"zone": {"type": "string"}}}
)
_CALLED = AssistantMessage(
    "", (ToolCall("call_probe", "get_time", '{"zone": "UTC"}'),), (ToolResult("call_probe", "12:00"),)
)
_SETTINGS_TO_CHECK = {
    None: "base_url",
    401: "api_key",
    403: "api_key",
    404: "base_url, model and api",
    405: "base_url and api",
}


class ProbeFailed(Exception):
    pass


async def probe(model: RemoteModel, effort: str | None, *, needs_tools: bool) -> str:
    """Says how it went, or raises `ProbeFailed`."""
    remarks = []
    started = trio.current_time()
    error = await _ask(model, effort, tools=True, image=model.dialect.images)
    if error and error.may_blame_request and model.dialect.images:
        remarks.append(f"It takes no images ({error}): set dialect.images = false, to save a refused call")
        error = await _ask(model, effort, tools=True, image=False)
    if error and error.may_blame_request and not await _ask(model, effort, tools=False, image=False):
        remarks = [f"It takes no tools ({error}): try another api, or set tools = [] on its agents"]
        if needs_tools:
            raise ProbeFailed(remarks[0])
    elif error:
        raise ProbeFailed(with_advice(error, model.name))
    if model.learned:
        remarks.append(f"To save refused calls, set {as_settings(model.learned)} under [models.{model.name}]")
    return ". ".join([f"answered within {trio.current_time() - started:.2f} s", *remarks])


def with_advice(error: ModelError, model: str) -> str:
    settings = _SETTINGS_TO_CHECK.get(error.status)
    return f"{error}" + (f". Check {settings} under [models.{model}]" if settings else "")


async def _ask(model: RemoteModel, effort: str | None, *, tools: bool, image: bool) -> ModelError | None:
    picture = Image("image/png", "probe")
    items: list[Item] = [
        UserMessage(("What time is it?", *([picture] if image else []))),
        *([_CALLED] if tools else []),
        UserMessage(("Never mind. Reply with the word OK, and nothing else.",)),
    ]
    prompt = Prompt("Be brief.", items, 100, [_TOOL] if tools else [], {"probe": _grey_square()}, effort)
    try:
        with trio.fail_after(TIMEOUT_S):
            await model.stream(prompt, _Deaf())
    except trio.TooSlowError:
        raise ProbeFailed(f"no answer within {TIMEOUT_S} s") from None
    except ModelError as error:
        return error
    return None


def _grey_square(side: int = 64) -> bytes:
    """A PNG. Some providers refuse one of a few pixels."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\x80" * 3 * side) * side)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


class _Deaf:
    def on_bytes(self) -> None:
        pass

    def on_text(self, text: str) -> None:
        pass

    def on_usage(self, usage: Usage) -> None:
        pass

    on_text_taken_back = on_bytes
    on_reasoning = on_arguments = on_text
