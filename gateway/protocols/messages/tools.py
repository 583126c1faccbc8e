"""Which of a request's tools the model is offered."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct

from actors.conversation import Json
from gateway.http.errors import bad_request
from gateway.protocols.messages.blocks import (
    ChangedTool,
    ToolAddition,
    ToolChange,
    ToolReference,
    ToolRemoval,
)
from gateway.protocols.tools import ClientTool, ClientTools


class MessagesTool(Struct):
    type: str | None = None
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None
    defer_loading: bool | None = None

    @property
    def is_custom(self) -> bool:
        """Any other is run by Anthropic, or has a schema that only its models know."""
        return self.type in (None, "custom")


def offered_tools(declared: Sequence[MessagesTool], changes: Iterable[ToolChange]) -> ClientTools:
    """A deferred tool joins once the conversation refers to it."""
    # We leave the provider's search out, so nothing would ever find the deferred ones.
    loads_all = any((tool.type or "").startswith("tool_search_tool") for tool in declared)
    loaded: dict[str, bool] = {}
    defined: dict[str, MessagesTool] = {}
    for change in changes:
        match change:
            case ToolAddition(ChangedTool(definition=dict(definition))):
                tool = _read_definition(definition)
                defined[tool.name], loaded[tool.name] = tool, True
            case ToolReference(name) | ToolAddition(ChangedTool(name)):
                loaded[name] = True
            case ToolRemoval(ChangedTool(name)):
                loaded[name] = False
    tools = ClientTools()
    for index, tool in enumerate(
        (*(tool for tool in declared if tool.name not in defined), *defined.values())
    ):
        if tool.is_custom and not tool.name:
            raise bad_request(f"tools[{index}]: a tool needs its name")
        if tool.is_custom and loaded.get(tool.name, loads_all or not tool.defer_loading):
            tools.add(ClientTool(tool.name), tool.description or "", tool.input_schema, f"tools[{index}]")
    return tools


def _read_definition(definition: Json) -> MessagesTool:
    try:
        return msgspec.convert(definition, MessagesTool)
    except msgspec.ValidationError as error:
        raise bad_request(f"messages: in a block of type tool_addition: {error}") from None
