"""Reads the content blocks of one message. Those of a type that is not named here are passed over."""

from collections.abc import Iterator
from typing import get_args

import msgspec
from msgspec import Struct

from actors.conversation import Content, Image, Json, ToolCall, text_of
from actors.session.core.mail import CallResult
from gateway.http.content import ImagePart, TextPart, read_content
from gateway.http.errors import bad_request
from gateway.protocols.tools import our_name

RawBlocks = str | list[Json]


class Source(Struct):
    type: str
    data: str = ""
    content: RawBlocks = ""


class Text(Struct, tag="text"):
    text: str


class Picture(Struct, tag="image"):
    source: Source


class Document(Struct, tag="document"):
    source: Source
    title: str | None = None
    context: str | None = None


class SearchResult(Struct, tag="search_result"):
    title: str
    source: str
    content: RawBlocks


class ToolUse(Struct, tag="tool_use"):
    id: str
    name: str
    input: Json

    def as_call(self) -> ToolCall:
        return ToolCall(self.id, our_name(self.name), msgspec.json.encode(self.input).decode())


class ToolResult(Struct, tag="tool_result"):
    tool_use_id: str
    content: RawBlocks | None = None
    is_error: bool | None = None
    status: str | None = None


class ToolReference(Struct, tag="tool_reference"):
    tool_name: str


class ChangedTool(Struct):
    name: str = ""
    definition: Json | None = None


class ToolAddition(Struct, tag="tool_addition"):
    tool: ChangedTool


class ToolRemoval(Struct, tag="tool_removal"):
    tool: ChangedTool


ToolChange = ToolReference | ToolAddition | ToolRemoval
Block = Text | Picture | Document | SearchResult | ToolUse | ToolResult | ToolChange
_BY_TYPE = {kind.__struct_config__.tag: kind for kind in get_args(Block)}


class Blocks:
    """One message's, sorted by what they are to us. The bytes of pictures go into `images`."""

    def __init__(self, role: str, raw: RawBlocks, where: str, images: dict[str, bytes]) -> None:
        self.role, self.where = role, where
        self.calls: list[ToolCall] = []
        self.results: list[CallResult] = []
        self.tool_changes: list[ToolChange] = []
        self._images = images
        blocks = list(self._typed(raw))
        self.content = self._content(blocks)
        for block in blocks:
            if isinstance(block, ToolUse):
                self.calls.append(block.as_call())
            elif isinstance(block, ToolResult):
                self.results.append(self._result(block))

    @property
    def text(self) -> str:
        return text_of(self.content)

    def _typed(self, raw: RawBlocks) -> Iterator[Block]:
        if isinstance(raw, str):
            yield Text(raw)
            return
        for block in raw:
            if not isinstance(name := block.get("type"), str):
                raise bad_request(f"{self.where}: a content block needs its type")
            if kind := _BY_TYPE.get(name):
                try:
                    yield msgspec.convert(block, kind)
                except msgspec.ValidationError as error:
                    raise bad_request(f"{self.where}: in a block of type {name}: {error}") from None

    def _result(self, block: ToolResult) -> CallResult:
        content = self._content(list(self._typed(block.content or "")))
        images = tuple(part for part in content if isinstance(part, Image))
        failed = bool(block.is_error) or block.status == "failed"
        return CallResult(block.tool_use_id, text_of(content), failed, images)

    def _content(self, blocks: list[Block]) -> Content:
        self.tool_changes += (block for block in blocks if isinstance(block, ToolChange))
        parts: list[TextPart | ImagePart] = []
        for block in blocks:
            if isinstance(block, Picture):
                parts.append(self._picture(block.source))
            elif (text := self._as_text(block)).strip():
                parts.append(TextPart(text))
        return read_content(parts, self.where, self._images) if parts else ()

    def _picture(self, source: Source) -> ImagePart:
        if source.type != "base64":
            raise bad_request(f"{self.where}: an image's source must be base64. No address is fetched")
        return ImagePart(f"data:;base64,{source.data}")

    def _as_text(self, block: Block) -> str:
        match block:
            case Text(text):
                return text
            case Document(source, title, context):
                return "\n".join(filter(None, (title, context, self._document(source))))
            case SearchResult(title, source, content):
                return "\n".join((title, source, self._plain_text(content)))
            case ToolReference(name):
                return f"The tool {our_name(name)} can now be called."
        return ""

    def _document(self, source: Source) -> str:
        text = source.data if source.type == "text" else self._plain_text(source.content)
        return text or "[A document was left out here: only text can be passed on.]"

    def _plain_text(self, raw: RawBlocks) -> str:
        return "\n".join(block.text for block in self._typed(raw) if isinstance(block, Text))
