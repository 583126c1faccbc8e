"""The tools that a page declares. They keep their names, since the page finds its handlers by them."""

from collections.abc import Iterable

from actors.conversation import Json, ToolSchema
from gateway.http.errors import bad_request
from gateway.protocols.tools import ClientTool, ClientTools, our_name


def read_tools(declared: Iterable[tuple[str, str, Json | None]]) -> list[ToolSchema]:
    tools = ClientTools()
    for name, description, parameters in declared:
        if our_name(name) != name:
            raise bad_request(f"tools: a name is 1 to 64 of A-Z a-z 0-9 _ -, and {name[:100]!r} is not")
        tools.add(ClientTool(name), description, parameters, "tools")
    return tools.schemas
