"""A tool that a caller declares."""

from actors.conversation import MAX_JSON_DEPTH, Json, ToolSchema, is_too_deep
from actors.tools.json_schema import for_providers
from gateway.http.errors import bad_request

MAX_TOOLS = 512


def read_tool(name: str, description: str, parameters: Json, where: str) -> ToolSchema:
    if is_too_deep(parameters):
        raise bad_request(f"{where}: its schema is nested more than {MAX_JSON_DEPTH} deep")
    return ToolSchema(name, description, for_providers(parameters))
