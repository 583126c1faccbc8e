"""Reads a request in OpenAI's chat completions protocol."""

from itertools import takewhile
from typing import Annotated, Literal

from msgspec import Meta, Struct

from actors.conversation import Image, Json, ToolCall, ToolChoice
from actors.session.core.mail import CallerSetup, CallResult
from gateway.http.content import Parts, TextPart, read_content
from gateway.http.errors import bad_request
from gateway.http.schemas import read_schema
from gateway.protocols.conversation import MAX_MESSAGES, Conversation
from gateway.protocols.request import ClientRequest
from gateway.protocols.tools import ClientTool, ClientTools, free_form_arguments, our_name

_SYSTEM_ROLES = ("system", "developer")


class ChatFunction(Struct):
    name: str
    arguments: str = "{}"


class ChatCustomCall(Struct):
    name: str
    input: str = ""


class ChatToolCall(Struct):
    id: str
    function: ChatFunction | None = None
    custom: ChatCustomCall | None = None

    def as_call(self, where: str) -> ToolCall:
        if self.function:
            return ToolCall(self.id, our_name(self.function.name), self.function.arguments)
        if self.custom:
            return ToolCall(self.id, our_name(self.custom.name), free_form_arguments(self.custom.input))
        raise bad_request(f"{where}: a tool call needs its function")


class ChatMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Parts | None = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if isinstance(part, TextPart))
        return self.content or ""

    def _images(self, where: str, stored: dict[str, bytes]) -> tuple[Image, ...]:
        if not isinstance(self.content, list) or all(isinstance(part, TextPart) for part in self.content):
            return ()
        return tuple(part for part in read_content(self.content, where, stored) if isinstance(part, Image))

    def add_to(self, conversation: Conversation, where: str) -> None:
        if self.role == "user":
            conversation.add_user(read_content(self.content or "", f"{where}.content", conversation.images))
        elif self.role == "tool":
            images = self._images(f"{where}.content", conversation.images)
            conversation.add_result(CallResult(self.tool_call_id or "", self.text, images=images), where)
        else:
            conversation.add_text(self.text)
            for call in self.tool_calls or ():
                conversation.add_call(call.as_call(where), where)


class StreamOptions(Struct):
    include_usage: bool | None = None


class DeclaredFunction(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None


class ChatTool(Struct):
    type: str = "function"
    function: DeclaredFunction | None = None
    custom: DeclaredFunction | None = None


class ChatToolChoice(Struct):
    function: DeclaredFunction | None = None
    custom: DeclaredFunction | None = None


class NamedSchema(Struct):
    schema: Json = {}


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: NamedSchema | None = None

    def as_schema(self) -> Json | None:
        if self.type != "json_schema":
            return {"type": "object"} if self.type == "json_object" else None
        given = self.json_schema.schema if self.json_schema else None
        return read_schema(given, "response_format.json_schema.schema")


class CompletionRequest(Struct):
    """Other fields, such as `temperature`, are ignored: the agent's configuration decides."""

    model: Annotated[str, Meta(min_length=1, max_length=200)]
    messages: Annotated[list[ChatMessage], Meta(min_length=1, max_length=MAX_MESSAGES)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tools: list[ChatTool] | None = None
    tool_choice: Literal["auto", "none", "required"] | ChatToolChoice | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None

    def client_tools(self) -> ClientTools:
        tools = ClientTools()
        for index, tool in enumerate(self.tools or ()):
            # One of any other type is the provider's to run.
            if declared := tool.function or tool.custom:
                known_as = ClientTool(declared.name, is_free_form=tool.custom is not None)
                tools.add(known_as, declared.description or "", declared.parameters, f"tools[{index}]")
        return tools

    def as_request(self, tools: ClientTools, *, only_the_end: bool) -> ClientRequest:
        spoken = [entry for entry in enumerate(self.messages) if entry[1].role not in _SYSTEM_ROLES]
        conversation = Conversation(is_partial=only_the_end)
        for index, message in _the_end(spoken) if only_the_end else spoken:
            # An empty message is passed over, unless it is the one to be answered.
            if message.content or message.role != "user" or index == spoken[-1][0]:
                message.add_to(conversation, f"messages[{index}]")
        conversation.close("messages")
        instructions = "\n\n".join(message.text for message in self.messages if message.role in _SYSTEM_ROLES)
        setup = CallerSetup(instructions, tuple(tools.schemas), self._choice() if tools.schemas else None)
        return ClientRequest(
            agent=self.model,
            conversation=conversation,
            setup=setup,
            stream=bool(self.stream),
            schema=self.response_format.as_schema() if self.response_format else None,
        )

    def _choice(self) -> ToolChoice | None:
        parallel = self.parallel_tool_calls is not False
        if isinstance(self.tool_choice, ChatToolChoice):
            named = self.tool_choice.function or self.tool_choice.custom
            return ToolChoice("required", our_name(named.name), parallel) if named else None
        choice = ToolChoice(self.tool_choice or "auto", parallel=parallel)
        return None if choice == ToolChoice() else choice


def _the_end(spoken: list[tuple[int, ChatMessage]]) -> list[tuple[int, ChatMessage]]:
    """The last user message, or the results at the end with what was said after them."""
    since_reply = list(takewhile(lambda entry: entry[1].role != "assistant", reversed(spoken)))[::-1]
    if since_reply and since_reply[0][1].role == "tool":
        return since_reply
    return [entry for entry in spoken if entry[1].role == "user"][-1:]
