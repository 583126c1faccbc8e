"""Puts a reply together from the pieces that a protocol reads."""

import codecs
import json
from dataclasses import dataclass, field
from encodings.utf_16_le import IncrementalDecoder as Utf16Decoder
from typing import Any, TypeVar

from actors.conversation import (
    AssistantMessage,
    Called,
    Finish,
    Json,
    Replay,
    Reply,
    TextPiece,
    Thought,
    ToolCall,
    Usage,
)
from actors.json_values import TOO_MANY_VALUES, has_too_many_values, values_in
from actors.models.errors import ModelError
from actors.models.model import Listener
from actors.prices import Price, priced
from actors.text import BYTES_PER_TOKEN, well_formed

MAX_REPLY_CHARACTERS = 8 * 2**20
MAX_CALLS = 256
MAX_PARTS = 4096
MAX_KEPT_VALUES = 200_000

Kept = TypeVar("Kept")


def listed(parts: Any) -> Any:
    """A list in a frame, which may be null. Its parts are read one by one while all else waits."""
    if parts and len(parts) > MAX_PARTS:
        raise ModelError(f"the model sent more than {MAX_PARTS} parts in one frame", retryable=False)
    return parts or ()


@dataclass(slots=True)
class PartialCall:
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


@dataclass(slots=True)
class _PartialText:
    extra: Json
    length: int = 0


class ReplyBuilder:
    def __init__(self, listener: Listener, price: Price | None = None) -> None:
        self._usage: Usage | None = None
        self._price = price
        self.finish: Finish | None = None
        """Set once the provider has said that the reply is whole."""
        self.closed = False
        """Set once nothing more can follow, not even the usage."""
        self.has_reasoning = False
        self._listener = listener
        self._layout: list[Thought | _PartialText | PartialCall] = []
        self._text: list[str] = []
        self._calls = 0
        self._characters = 0
        self._kept_characters = 0
        self._kept_values = 0
        # A provider may split an emoji's surrogate pair between two frames.
        self._text_decoder = Utf16Decoder("replace")
        self._reasoning_decoder = Utf16Decoder("replace")

    @property
    def has_text(self) -> bool:
        return bool(self._text)

    @property
    def has_begun(self) -> bool:
        return bool(self._characters or self._layout)

    def take_back_text(self) -> None:
        if self._text:
            self._layout = [part for part in self._layout if not isinstance(part, _PartialText)]
            self._text.clear()
            self._listener.on_text_taken_back()

    def begin_text(self, extra: Json) -> None:
        self._layout.append(_PartialText(extra))

    def text(self, text: str) -> None:
        if text := self._take(text, self._text_decoder):
            if not self._layout or not isinstance(part := self._layout[-1], _PartialText):
                self._layout.append(part := _PartialText({}))
            part.length += len(text)
            self._text.append(text)
            self._listener.on_text(text)

    def reasoning(self, text: str) -> None:
        if text := self._take(text, self._reasoning_decoder):
            self.has_reasoning = True
            self._listener.on_reasoning(text)

    def keep(self, value: Kept) -> Kept:
        """Counts what a protocol holds on to without showing it, so that this has a bound too."""
        text = json.dumps(value)
        self._kept_characters += len(text)
        self._kept_values += 1 + values_in(text)
        if self._kept_characters > MAX_REPLY_CHARACTERS or self._kept_values > MAX_KEPT_VALUES:
            raise ModelError("the reply carries too much beside its text", retryable=False)
        return value

    def thought(self, item: Json) -> None:
        self._layout.append(Thought(well_formed(item)))

    def begin_call(self, call_id: str = "", name: str = "") -> PartialCall:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise ModelError(f"the reply has more than {MAX_CALLS} tool calls", retryable=False)
        self._layout.append(call := PartialCall(call_id, name))
        self._listener.on_arguments("")
        return call

    def arguments(self, call: PartialCall, fragment: str) -> None:
        if fragment:
            self._count(fragment)
            call.fragments.append(fragment)
            self._listener.on_arguments(fragment)

    def used(self, usage: Usage, *, cache_writes: int = 0) -> None:
        self._usage = priced(usage, self._price, cache_writes=cache_writes)
        self._listener.on_usage(self._usage)

    def build(self, model: str, binding: str, prompt_tokens: int) -> Reply:
        if self.finish is None:
            raise ModelError("the stream stopped before the reply was finished")
        partial_calls = [part for part in self._layout if isinstance(part, PartialCall)]
        if not all(isinstance(text, str) for c in partial_calls for text in (c.id, c.name, *c.fragments)):
            raise ModelError("a tool call's id, name or arguments are not text")
        # No arguments at all mean an empty object, unless the reply was cut off.
        nothing = "{}" if self.finish == "stop" else ""
        calls = tuple(
            ToolCall(
                *well_formed([*self.keep((part.id, part.name)), "".join(part.fragments).strip() or nothing])
            )
            for part in partial_calls
        )
        if calls and has_too_many_values(*(call.arguments for call in calls)):
            raise ModelError(f"the arguments of the reply's calls have {TOO_MANY_VALUES}", retryable=False)
        layout = tuple(map(_settle, self._layout))
        needed = any(isinstance(part, Thought) or part.extra for part in layout)
        message = AssistantMessage(
            "".join(self._text), calls, replay=Replay(binding, layout) if needed else None
        )
        guess = Usage(prompt_tokens, 0, -(-self._characters // BYTES_PER_TOKEN), estimated=True)
        return Reply(model, message, self._usage or priced(guess, self._price), self.finish)

    def _take(self, text: str, decoder: codecs.BufferedIncrementalDecoder) -> str:
        self._count(text)
        if text.isascii() and not decoder.buffer:
            return text
        return decoder.decode(text.encode("utf-16-le", "surrogatepass"))

    def _count(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > MAX_REPLY_CHARACTERS:
            raise ModelError(f"the reply is longer than {MAX_REPLY_CHARACTERS} characters", retryable=False)


def _settle(part: Thought | _PartialText | PartialCall) -> Thought | TextPiece | Called:
    match part:
        case _PartialText():
            return TextPiece(part.length, part.extra)
        case PartialCall():
            return Called(well_formed(part.extra))
    return part


def token_count(value: object) -> int:
    """A count from a provider's usage, in which null and absent both mean 0."""
    return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0
