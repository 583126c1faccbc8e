"""Reads a request in Anthropic's Messages protocol."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from actors.conversation import Image, Json, ToolChoice
from actors.models.dialect import EFFORTS
from actors.session.core.mail import CallerSetup
from actors.session.items import IMAGE_TOKENS
from actors.text import estimate_tokens
from gateway.http.schemas import read_schema
from gateway.protocols.conversation import MAX_MESSAGES, Conversation
from gateway.protocols.headers import named_session
from gateway.protocols.messages.blocks import Blocks, RawBlocks
from gateway.protocols.messages.tools import MessagesTool, offered_tools
from gateway.protocols.request import ClientRequest
from gateway.protocols.tools import our_name

# Claude Code's system prompt opens with this line for Anthropic. It varies, and would spoil a cache.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n?")
_REMINDER = "<system-reminder>"
_SESSION_IN_USER_ID = re.compile(r'(?:"session_id":\s*"|_session_)([\w-]+)')


class InputMessage(Struct):
    role: Literal["user", "assistant", "system"]
    content: RawBlocks


class MessagesToolChoice(Struct):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str | None = None
    disable_parallel_tool_use: bool | None = None


class Thinking(Struct):
    type: str
    display: str | None = None


class OutputFormat(Struct):
    schema: Json


class OutputConfig(Struct):
    effort: str | None = None
    format: OutputFormat | None = None


class Metadata(Struct):
    user_id: str | None = None


class MessagesRequest(Struct):
    """Other fields, such as `max_tokens`, are ignored: the agent's configuration decides."""

    model: Annotated[str, Meta(min_length=1, max_length=200)]
    messages: Annotated[list[InputMessage], Meta(min_length=1, max_length=MAX_MESSAGES)]
    system: RawBlocks | None = None
    stream: bool | None = None
    tools: list[MessagesTool] | None = None
    tool_choice: MessagesToolChoice | None = None
    thinking: Thinking | None = None
    output_config: OutputConfig | None = None
    output_format: OutputFormat | None = None
    metadata: Metadata | None = None

    @property
    def shows_thinking(self) -> bool:
        return bool(self.thinking and self.thinking.type != "disabled" and self.thinking.display != "omitted")

    def schema(self) -> Json | None:
        if self.output_config and self.output_config.format:
            return read_schema(self.output_config.format.schema, "output_config.format.schema")
        return read_schema(self.output_format.schema, "output_format.schema") if self.output_format else None


class Prompt:
    """A request's system prompt, messages and tools, once their blocks are read."""

    def __init__(self, body: MessagesRequest) -> None:
        self._body = body
        self._images: dict[str, bytes] = {}
        messages = [
            Blocks(message.role, message.content, f"messages[{index}]", self._images)
            for index, message in enumerate(body.messages)
        ]
        self.tools = offered_tools(body.tools or (), (one for each in messages for one in each.tool_changes))
        # A later system message stays in its place, or each one would change the start of the prompt.
        opening = list(takewhile(lambda message: message.role != "assistant", messages))
        self._messages = [each for each in opening if each.role != "system"] + messages[len(opening) :]
        system = _BILLING_LINE.sub("", Blocks("system", body.system or "", "system", {}).text)
        texts = (system, *(message.text for message in opening if message.role == "system"))
        self._instructions = "\n\n".join(filter(None, texts))

    def as_request(self, headers: Mapping[str, str]) -> ClientRequest:
        only_the_end = named_session(headers) is not None
        conversation = Conversation(is_partial=only_the_end)
        conversation.images = self._images
        since_reply = list(takewhile(lambda each: each.role != "assistant", reversed(self._messages)))[::-1]
        for message in since_reply if only_the_end else self._messages:
            _add(message, conversation)
        conversation.close("messages")
        effort = self._body.output_config and self._body.output_config.effort
        return ClientRequest(
            agent=self._body.model,
            conversation=conversation,
            setup=CallerSetup(
                self._instructions,
                tuple(self.tools.schemas),
                self._choice(),
                effort if effort in EFFORTS else None,
            ),
            stream=bool(self._body.stream),
            client_session=self._client_session(headers),
            adds_no_words=not any(map(_has_users_words, since_reply)),
            schema=self._body.schema(),
        )

    def estimate_tokens(self) -> int:
        texts, images = [self._instructions], 0
        texts += (msgspec.json.encode(tool).decode() for tool in self.tools.schemas)
        for message in self._messages:
            texts += (message.text, *(call.name + call.arguments for call in message.calls))
            texts += (result.output for result in message.results)
            images += sum(isinstance(part, Image) for part in message.content)
            images += sum(len(result.images) for result in message.results)
        return sum(map(estimate_tokens, texts)) + images * IMAGE_TOKENS

    def _choice(self) -> ToolChoice | None:
        given = self._body.tool_choice
        left_out = [tool.name for tool in self._body.tools or () if not tool.is_custom]
        if not (given and self.tools.schemas) or given.name in left_out:
            return None
        choice = ToolChoice(
            "auto" if given.type == "auto" else "none" if given.type == "none" else "required",
            our_name(given.name or "") if given.type == "tool" else None,
            parallel=not given.disable_parallel_tool_use,
        )
        return None if choice == ToolChoice() else choice

    def _client_session(self, headers: Mapping[str, str]) -> str:
        """Most clients' `user_id` names a person, whose conversations must stay apart."""
        in_user_id = _SESSION_IN_USER_ID.search((self._body.metadata or Metadata()).user_id or "")
        session = headers.get("x-claude-code-session-id") or (in_user_id[1] if in_user_id else "")
        return session + headers.get("x-claude-code-agent-id", "")


def _has_users_words(message: Blocks) -> bool:
    reminders = (isinstance(part, str) and part.startswith(_REMINDER) for part in message.content)
    return message.role == "user" and not all(reminders)


def _add(message: Blocks, conversation: Conversation) -> None:
    if message.role == "assistant":
        conversation.add_text(message.text)
        for call in message.calls:
            conversation.add_call(call, message.where)
    elif message.role == "user":
        for result in message.results:
            conversation.add_result(result, message.where)
        conversation.add_user(message.content)
    elif message.text:
        conversation.add_user((f"{_REMINDER}\n{message.text}\n</system-reminder>",), is_instruction=True)
