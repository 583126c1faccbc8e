"""Reads a request in OpenAI's Responses protocol."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from actors.conversation import Json
from actors.session.core.mail import CallerSetup
from gateway.http.errors import bad_request
from gateway.http.schemas import read_schema
from gateway.protocols.conversation import MAX_MESSAGES, Conversation
from gateway.protocols.headers import named_session
from gateway.protocols.request import ClientRequest
from gateway.protocols.responses.input_items import Input
from gateway.protocols.responses.tools import Choice, declarations, offered, read_choice
from gateway.protocols.tools import ClientTools

RESPONSE_ID_PREFIX = "resp_"


class ReasoningOptions(Struct):
    effort: Annotated[str, Meta(max_length=20)] | None = None


class TextFormat(Struct):
    type: Literal["text", "json_object", "json_schema"] = "text"
    schema: Json | None = None

    def as_schema(self) -> Json | None:
        if self.type == "json_schema":
            return read_schema(self.schema, "text.format.schema")
        return {"type": "object"} if self.type == "json_object" else None


class TextOptions(Struct):
    format: TextFormat | None = None


class ResponsesRequest(Struct):
    """Other fields, such as `temperature`, are ignored: the agent's configuration decides."""

    model: Annotated[str, Meta(min_length=1, max_length=200)]
    input: str | Annotated[list[Json], Meta(min_length=1, max_length=MAX_MESSAGES)]
    instructions: str | None = None
    stream: bool | None = None
    tools: list[Json] | None = None
    tool_choice: Choice | None = None
    parallel_tool_calls: bool | None = None
    reasoning: ReasoningOptions | None = None
    text: TextOptions | None = None
    previous_response_id: str | None = None
    prompt_cache_key: str | None = None
    user: str | None = None
    metadata: dict[str, str] | None = None
    background: bool | None = None
    conversation: str | Json | None = None
    prompt: Json | None = None

    @property
    def text_format(self) -> TextFormat:
        return (self.text and self.text.format) or TextFormat()

    def read(self, headers: Mapping[str, str]) -> tuple[ClientRequest, ClientTools]:
        for field in ("background", "conversation", "prompt"):
            if getattr(self, field):
                raise bad_request(f"{field}: this is not supported")
        given = Input([{"content": self.input}] if isinstance(self.input, str) else self.input)
        thread = headers.get("thread-id") or headers.get("session-id")
        is_named = named_session(headers) is not None
        tools, previous = self._tools(given), self.previous_response_id or ""
        conversation = Conversation(is_partial=is_named or bool(previous))
        conversation.system_text = given.take_system_text()
        if thread:
            given.drop_unfinished_reply()
        if is_named:
            given.keep_only_the_end()
        given.add_to(conversation)
        request = ClientRequest(
            agent=self.model,
            conversation=conversation,
            setup=self._setup(conversation.system_text, tools),
            stream=bool(self.stream),
            schema=self.text_format.as_schema(),
            client_session=thread or self.prompt_cache_key or self.user or "",
            shares_client_session=not thread,
            previous_response=previous.removeprefix(RESPONSE_ID_PREFIX) or previous or None,
        )
        return request, tools

    def _tools(self, given: Input) -> ClientTools:
        declared = list(declarations(self.tools or [], "tools"))
        # Two searches may find the same tool.
        added = {one.tool: one for one in given.tools()}
        kept = [one for one in declared if one.tool not in added]
        return offered([*kept, *added.values()], self.tool_choice or "auto")

    def _setup(self, system_text: str, tools: ClientTools) -> CallerSetup:
        choice = read_choice(self.tool_choice or "auto", parallel=self.parallel_tool_calls is not False)
        return CallerSetup(
            instructions="\n\n".join(filter(None, (self.instructions, system_text))),
            tools=tuple(tools.schemas),
            tool_choice=choice if tools.schemas else None,
            effort=self.reasoning.effort if self.reasoning else None,
        )
