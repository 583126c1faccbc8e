"""The tools that a page declares. They keep their names, since the page finds its handlers by them."""

from collections.abc import Iterable, Sequence

from actors.conversation import Json, ToolSchema
from gateway.http.call import Call
from gateway.http.errors import bad_request
from gateway.http.tool_schemas import as_providers_take
from gateway.protocols.tools import ClientTool, ClientTools, our_name


async def read_tools(call: Call, declared: Iterable[tuple[str, str, Json | None]]) -> Sequence[ToolSchema]:
    return await as_providers_take(await call.offload(_read, declared))


def _read(declared: Iterable[tuple[str, str, Json | None]]) -> list[ToolSchema]:
    tools = ClientTools()
    for name, description, parameters in declared:
        if our_name(name) != name:
            raise bad_request(f"tools: a name is 1 to 64 of A-Z a-z 0-9 _ -, and {name[:100]!r} is not")
        tools.add(ClientTool(name), description, parameters, "tools")
    return tools.schemas
