"""Reads a request's `input`. Reasoning is passed over, since what the model wants back is in our log."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from actors.conversation import Content, Image, Json, ToolCall, text_of
from actors.session.core.mail import CallResult
from gateway.http.content import ImagePart, TextPart, read_content
from gateway.http.errors import bad_request
from gateway.protocols.conversation import Conversation
from gateway.protocols.responses.tagged import of_known_types
from gateway.protocols.responses.tools import TOOL_SEARCH, Declaration, declarations
from gateway.protocols.tools import free_form_arguments, our_name

_SYSTEM_ROLES = ("system", "developer")


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: str | None = None
    encrypted_content: str | None = None
    """In a message between Codex's agents, this is what our model wrote, and nobody has encrypted it."""

    @property
    def words(self) -> str | None:
        return self.refusal or self.encrypted_content or self.text


class _Message(Struct):
    content: str | list[_Part]
    role: Literal["system", "developer", "user", "assistant"] = "user"


class _Call(Struct):
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str = "{}"
    input: str | None = None


class _Output(Struct):
    call_id: str
    output: str | list[_Part]


class _CustomOutput(_Output):
    pass


class _SearchCall(Struct):
    call_id: str | None = None
    execution: str | None = None
    arguments: Any = None


class _SearchOutput(Struct):
    tools: list[Json]
    call_id: str | None = None
    execution: str | None = None


class _AdditionalTools(Struct):
    tools: list[Json]


class _Reference(Struct):
    id: str


_Item = _Message | _Call | _Output | _SearchCall | _SearchOutput | _AdditionalTools | _Reference
_TYPES: dict[str, type[_Item]] = {
    "message": _Message,
    "agent_message": _Message,
    "function_call": _Call,
    "custom_tool_call": _Call,
    "function_call_output": _Output,
    "custom_tool_call_output": _CustomOutput,
    "tool_search_call": _SearchCall,
    "tool_search_output": _SearchOutput,
    "additional_tools": _AdditionalTools,
    "item_reference": _Reference,
}


class Input:
    def __init__(self, items: list[Json]) -> None:
        self._items = _with_outputs_joined(of_known_types(items, _TYPES, "input", default="message"))

    def tools(self) -> Iterator[Declaration]:
        for item, where in self._items:
            if isinstance(item, _AdditionalTools | _SearchOutput):
                yield from declarations(item.tools, f"{where}.tools")

    def take_system_text(self) -> str:
        """Of the messages before the first reply. A later one keeps its place, and so the prompt's cache."""
        start = next(self._replies(), len(self._items))
        opening = self._items[:start]
        self._items[:start] = [(item, where) for item, where in opening if not _is_system(item)]
        texts = (
            _text(item.content) for item, _ in opening if isinstance(item, _Message) and _is_system(item)
        )
        return "\n\n".join(filter(None, texts))

    def drop_unfinished_reply(self) -> None:
        """After a broken stream, Codex asks again with the messages that it got from that."""
        while self._items and _is_assistant_text(self._items[-1][0]):
            self._items.pop()

    def keep_only_the_end(self) -> None:
        del self._items[: max(self._replies(), default=-1) + 1]

    def add_to(self, conversation: Conversation) -> None:
        for item, where in self._items:
            _add(item, where, conversation)
        conversation.close("input")

    def _replies(self) -> Iterator[int]:
        for index, (item, _) in enumerate(self._items):
            if isinstance(item, _Call | _SearchCall) or _is_assistant_text(item):
                yield index


def _with_outputs_joined(items: Iterable[tuple[_Item, str]]) -> list[tuple[_Item, str]]:
    """A script that Codex runs may give its one call several outputs."""
    kept = []
    outputs: dict[str, list[_Part]] = {}
    for item, where in items:
        if isinstance(item, _Call):
            outputs.pop(item.call_id, None)
        elif isinstance(item, _CustomOutput):
            if item.call_id in outputs:
                outputs[item.call_id] += _parts(item.output)
                continue
            item.output = outputs[item.call_id] = _parts(item.output)
        kept.append((item, where))
    return kept


def _is_system(item: _Item) -> bool:
    return isinstance(item, _Message) and item.role in _SYSTEM_ROLES


def _is_assistant_text(item: _Item) -> bool:
    return isinstance(item, _Message) and item.role == "assistant"


def _add(item: _Item, where: str, conversation: Conversation) -> None:
    match item:
        case _Message(role="assistant"):
            conversation.add_text(_text(item.content))
        case _Message():
            content = _content(item.content, f"{where}.content", conversation)
            conversation.add_user(content, is_instruction=item.role in _SYSTEM_ROLES)
        case _Call():
            arguments = item.arguments if item.input is None else free_form_arguments(item.input)
            conversation.add_call(
                ToolCall(item.call_id, our_name(item.name, item.namespace), arguments), where
            )
        case _Output():
            content = _content(item.output, f"{where}.output", conversation)
            images = tuple(part for part in content if isinstance(part, Image))
            conversation.add_result(CallResult(item.call_id, text_of(content), images=images), where)
        case _SearchCall(execution="client", call_id=str(call)):
            name = our_name(TOOL_SEARCH.name, TOOL_SEARCH.group)
            conversation.add_call(ToolCall(call, name, msgspec.json.encode(item.arguments).decode()), where)
        case _SearchOutput(execution="client", call_id=str(call)):
            found = (one.tool for one in declarations(item.tools, f"{where}.tools"))
            names = ", ".join(our_name(tool.name, tool.group) for tool in found)
            conversation.add_result(CallResult(call, f"Tools found: {names or 'none'}"), where)
        case _Reference() if not item.id.startswith("rs_"):
            raise bad_request(f"{where}: send the item itself, as a client does with `store: false`")


def _text(content: str | list[_Part]) -> str:
    return "\n\n".join(part.words or "" for part in _parts(content))


def _parts(content: str | list[_Part]) -> list[_Part]:
    return [_Part("input_text", content)] if isinstance(content, str) else content


def _content(content: str | list[_Part], where: str, conversation: Conversation) -> Content:
    parts: list[TextPart | ImagePart] = []
    for part in _parts(content):
        if part.type == "input_image":
            parts.append(ImagePart(part.image_url or ""))
        elif part.words is None:
            raise bad_request(f"{where}: only text and images are taken, not {part.type[:100]!r}")
        elif part.words.strip():
            parts.append(TextPart(part.words))
    return read_content(parts, where, conversation.images) if parts else ()
