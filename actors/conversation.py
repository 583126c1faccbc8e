"""A conversation in the form that all protocols share."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from actors.json_values import TOO_MANY_VALUES, has_too_many_values

Json = dict[str, Any]
Finish = Literal["stop", "length", "content_filter", "aborted"]
MAX_JSON_DEPTH = 64
NANOS = 10**9
"""In a dollar. Costs are added up in these, so that sums are exact."""
NOTICE_HEADING = "[A notice from the gateway. It is not from the user.]"
_CONTAINERS = (dict, list)
_MAX_QUICK_CHARACTERS = 1024
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class Usage(Struct, frozen=True):
    input: int = 0
    """All of the prompt's tokens, the cached ones too."""
    cached_input: int = 0
    output: int = 0
    estimated: bool = False
    cost: float | UnsetType = UNSET
    """In US dollars. It is left out unless all of its tokens have a price."""

    @property
    def nanos(self) -> int:
        return 0 if self.cost is UNSET else round(self.cost * NANOS)

    def __add__(self, other: "Usage") -> "Usage":
        parts = [part for part in (self, other) if part.input or part.output or part.cost is not UNSET]
        is_priced = parts and all(part.cost is not UNSET for part in parts)
        return Usage(
            self.input + other.input,
            self.cached_input + other.cached_input,
            self.output + other.output,
            self.estimated or other.estimated,
            (self.nanos + other.nanos) / NANOS if is_priced else UNSET,
        )


class Image(Struct, frozen=True):
    """A picture that is stored apart, under the hash of its bytes."""

    media_type: str
    digest: str

    @classmethod
    def of(cls, data: bytes) -> "Image | None":
        """A provider refuses a mislabelled image, and with it every later turn. So the bytes decide."""
        for media_type, signature in _IMAGE_SIGNATURES.items():
            if re.match(signature, data):
                return cls(media_type, hashlib.sha256(data).hexdigest())
        return None


class Attachment(Struct, frozen=True, omit_defaults=True):
    """A stored file. If it came with a user's message, this also has what the model is shown of it."""

    id: str
    name: str
    media_type: str
    size: int
    text: str = ""
    image: Image | None = None
    notice: str = ""
    """Why the model is not shown all of it."""
    path: str = ""
    """In the workspace, if the agent has one."""
    quoted: bool = False
    """It is someone else's, which the sender forwards or replies to."""
    reader: str = ""
    """While its message waits for it to be read: the kind of actor that does so."""
    transcribed: bool = False
    """What is said in it has become the text of its message."""

    def without_text(self) -> "Attachment":
        return replace(self, text="")


Content = tuple[str | Image, ...]


def text_of(content: Content) -> str:
    return "\n".join(part for part in content if isinstance(part, str))


def images_of(files: Iterable[Attachment]) -> Content:
    return tuple(file.image for file in files if file.image)


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""

    @property
    def is_long(self) -> bool:
        """Whether to repair or profile it could take too long for the event loop."""
        return len(self.arguments) > _MAX_QUICK_CHARACTERS

    def parse_arguments(self) -> Json:
        """Raises `ValueError`, with the cause, unless they are a JSON object."""
        try:
            text = self.arguments
            if text.startswith('"'):  # Some models encode them twice.
                text = msgspec.json.decode(text, type=str)
            if has_too_many_values(text):
                raise ValueError(f"they have {TOO_MANY_VALUES}")
            arguments = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(str(error)) from None
        if len(text) > 2 * MAX_JSON_DEPTH and is_too_deep(arguments):  # Each level takes two brackets.
            raise ValueError(f"they are nested more than {MAX_JSON_DEPTH} deep")
        return arguments

    # Providers refuse a whole history for one malformed call, so it is sent back in a legal form.
    def legal_arguments(self) -> Json:
        try:
            return self.parse_arguments()
        except ValueError:
            return {"unreadable_arguments": self.arguments}

    def legal_arguments_text(self) -> str:
        return msgspec.json.encode(self.legal_arguments()).decode()

    def legal_name(self) -> str:
        return _NOT_IN_A_NAME.sub("_", self.name[:64]) or "unnamed"


def is_too_deep(value: object, allowed: int = MAX_JSON_DEPTH) -> bool:
    level: list[Any] = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(allowed):
        inner = chain.from_iterable(one.values() if isinstance(one, dict) else one for one in level if one)
        if not (level := [one for one in inner if isinstance(one, _CONTAINERS)]):
            break
    return bool(level)


class ToolResult(Struct, frozen=True):
    call: str
    output: str
    failed: bool = False
    images: tuple[Image, ...] = ()


class Thought(Struct, frozen=True, tag=True):
    """Reasoning in its provider's own form."""

    item: Json


class TextPiece(Struct, frozen=True, tag="Said"):
    """The next `length` characters of the text."""

    length: int
    extra: Json = {}


class Called(Struct, frozen=True, tag=True):
    """The next tool call."""

    extra: Json = {}


class Replay(Struct, frozen=True):
    """What a provider wants back besides text and calls, in the order that it came."""

    binding: str
    """Only a request with the same binding may carry it."""
    layout: tuple[Thought | TextPiece | Called, ...]


class UserMessage(Struct, frozen=True, tag="user"):
    content: Content

    @property
    def images(self) -> list[Image]:
        return [part for part in self.content if isinstance(part, Image)]


class AssistantMessage(Struct, frozen=True, tag="assistant", omit_defaults=True):
    """A reply and the results of its calls. They are one item, so nothing can cut them apart."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    replay: Replay | None = None

    @property
    def images(self) -> list[Image]:
        return [image for result in self.results for image in result.images]

    def with_text(self, text: str) -> "AssistantMessage":
        """The new text takes the place of the first piece of the old, among the thoughts and calls."""
        if text == self.text or not self.replay:
            return replace(self, text=text)
        lengths = iter([len(text)])
        layout = [
            replace(p, length=next(lengths, 0)) if isinstance(p, TextPiece) else p for p in self.replay.layout
        ]
        layout += [TextPiece(length) for length in lengths]
        return replace(self, text=text, replay=Replay(self.replay.binding, tuple(layout)))

    def parts(self, binding: str) -> Iterator[tuple[str | ToolCall | None, Json]]:
        """Text, calls and thoughts (None) in order, each with the provider's own fields."""
        if self.replay and self.replay.binding == binding:
            layout = self.replay.layout
        else:
            layout = (TextPiece(len(self.text)), *(Called() for _ in self.calls))
        offset, calls = 0, iter(self.calls)
        for part in layout:
            match part:
                case Thought(item):
                    yield None, item
                case Called(extra):
                    yield next(calls), extra
                case TextPiece(length, extra):
                    if (text := self.text[offset : offset + length]).strip():
                        yield text, extra
                    offset += length


Item = UserMessage | AssistantMessage


def render(item: Item) -> str:
    """For a model that reads about a conversation, and takes no part in it."""
    if isinstance(item, UserMessage):
        return "User: " + "\n".join(part if isinstance(part, str) else "[an image]" for part in item.content)
    lines = [f"Assistant: {item.text}"] if item.text else []
    for call, result in zip(item.calls, item.results, strict=True):
        output = result.output + " [an image]" * len(result.images)
        lines.append(f"Assistant called {call.name}({call.arguments}), which gave: {output}")
    return "\n".join(lines)


class ToolSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: Json


class ToolChoice(Struct, frozen=True, omit_defaults=True):
    mode: Literal["auto", "none", "required"] = "auto"
    name: str | None = None
    """The one tool that is required."""
    parallel: bool = True


class Reply(Struct, frozen=True):
    model: str
    message: AssistantMessage
    usage: Usage
    finish: Finish = "stop"
    withheld: bool = False
    """Its text is for the history, and is not shown as part of the answer."""
