"""What a wire protocol must provide, and what all of them do to a history for the sake of a dialect."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar

import msgspec

from actors.conversation import AssistantMessage, Image, Item, Json, ToolChoice, ToolSchema, UserMessage
from actors.models.dialect import Dialect
from actors.models.reply import ReplyBuilder
from actors.prompt import Prompt

SLICE_BYTES = 256 * 2**10
_ITEM_BYTES = 200
"""What it costs to encode an item at all."""
BETWEEN_JOINED_MESSAGES = "\n---\n"
AFTER_RESULTS = AssistantMessage("I have the results.")
_BEFORE_UNPROMPTED_REPLY = UserMessage(("[No message from the user.]",))


class ModelExchange(ABC):
    """One request and its streamed reply, as JSON. It does no I/O."""

    path: ClassVar[str]
    schema_field: ClassVar[str]
    """Where a schema for the answer goes, as `refused_fields` names it."""
    joins_user_messages: ClassVar[bool] = False
    """Whether neighbours are sent as one in every dialect."""

    def __init__(self, model: str, dialect: Dialect, prompt: Prompt, reply: ReplyBuilder) -> None:
        self.model = model
        self.dialect = dialect
        self.prompt = prompt
        self.reply = reply
        self.binding = f"{self.path} {model}"
        """What must be unchanged for this reply's reasoning to be sent back."""
        self.observed: Json = {}
        """Entries of the dialect that the reply has shown to be otherwise."""

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"} if api_key else {}

    @abstractmethod
    def request(self, options: Json) -> Json:
        """The body, with the operator's `options`. Keys whose value is None are left out."""

    @abstractmethod
    def messages(self, item: Item) -> Iterable[Json]: ...

    @abstractmethod
    def read(self, frame: Json) -> None:
        """Takes one frame of the stream. Raises `ModelError` if that is what it says."""

    def text_alone(self, data: str) -> str | None:
        """A shortcut for the commonest frame: its text, if it says nothing else. That goes to `read_text`."""
        return None

    def read_text(self, text: str) -> None:
        self.reply.text(text)

    def end(self) -> None:  # noqa: B027
        """Called after the last frame."""

    @property
    def tools(self) -> Sequence[ToolSchema]:
        """A choice that the provider cannot be told is made by what is offered."""
        tools, wanted = self.prompt.tools, self.prompt.tool_choice
        if wanted and wanted.mode == "none" and self._refuses_choice("none"):
            return ()
        offered = tools[: self.dialect.max_tools]
        named = [tool for tool in tools if wanted and tool.name == wanted.name]
        return named if named and (self._refuses_choice("named") or named[0] not in offered) else offered

    @property
    def tool_choice(self) -> ToolChoice:
        """As much of it as the provider takes."""
        if not ((wanted := self.prompt.tool_choice) and (tools := self.tools)):
            return ToolChoice()
        if any(tool.name == wanted.name for tool in tools) and not self._refuses_choice("named"):
            return wanted
        mode = "auto" if self._refuses_choice(wanted.mode) else wanted.mode
        return ToolChoice(mode, parallel=wanted.parallel)

    def _refuses_choice(self, kind: str) -> bool:
        return not {"tool_choice", f"tool_choice.{kind}"}.isdisjoint(self.dialect.refused_fields)

    @property
    def schema(self) -> Json | None:
        return None if self.schema_field in self.dialect.refused_fields else self.prompt.schema

    @property
    def effort(self) -> str | None:
        return self.dialect.nearest_effort(self.prompt.effort)

    def call_id(self, stored: str) -> str:
        match self.dialect.call_ids:
            case "nine_characters" if not (len(stored) == 9 and stored.isalnum()):
                return hashlib.blake2b(stored.encode()).hexdigest()[:9]
            case "numbered":
                return self._numbered_ids[stored]
        return stored

    def history(self) -> list[msgspec.Raw]:
        """The elements of the request's list of messages."""
        while self.encode_some():
            pass
        return list(map(msgspec.Raw, filter(None, self.prompt.encoding((self.binding, self.dialect)))))

    def encode_some(self) -> bool:
        """Encodes a slice of the items that no earlier request has. True if some are left."""
        items, encoded, size = self.prompt.items, self.prompt.encoding((self.binding, self.dialect)), 0
        if 0 < len(encoded) < len(items) and self._joins_next(len(encoded) - 1):
            encoded[-1] = b""
        for index in range(len(encoded), len(items)):
            if size > SLICE_BYTES:
                return True
            messages = (message for item in self._sent_at(index) for message in self.messages(item))
            encoded.append(data := b",".join(map(msgspec.json.encode, messages)))
            size += len(data) + _ITEM_BYTES
        return False

    @cached_property
    def _numbered_ids(self) -> dict[str, str]:
        replies = (item for item in self.prompt.items if isinstance(item, AssistantMessage))
        calls = (call for reply in replies for call in reply.calls)
        return {call.id: f"functions.{call.legal_name()}:{number}" for number, call in enumerate(calls)}

    def _joins_next(self, index: int) -> bool:
        pair = self.prompt.items[index : index + 2]
        both_the_users = len(pair) == 2 and all(isinstance(item, UserMessage) for item in pair)
        return both_the_users and (self.joins_user_messages or self.dialect.alternate_roles)

    def _sent_at(self, index: int) -> list[Item]:
        """A run of user messages is sent in the place of its last."""
        if self._joins_next(index):
            return []
        items, first = self.prompt.items, index
        while first and self._joins_next(first - 1):
            first -= 1
        item = items[index] if first == index else _joined(items[first : index + 1])
        filler = _filler(items[first - 1] if first else None, item) if self.dialect.alternate_roles else None
        return [filler, item] if filler else [item]


def _joined(run: Sequence[Item]) -> UserMessage:
    content: list[str | Image] = []
    for message in run:
        assert isinstance(message, UserMessage)
        content.append(BETWEEN_JOINED_MESSAGES)
        content += message.content
    return UserMessage(tuple(content[1:]))


def _filler(before: Item | None, item: Item) -> Item | None:
    """What a template that wants the roles to alternate needs between the two."""
    after_results = isinstance(before, AssistantMessage) and bool(before.results)
    if isinstance(item, UserMessage):
        return AFTER_RESULTS if after_results else None
    return None if after_results or isinstance(before, UserMessage) else _BEFORE_UNPROMPTED_REPLY
