"""A tool that a caller declares."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from actors.conversation import MAX_JSON_DEPTH, Json, ToolSchema, is_too_deep
from actors.offload import offload
from actors.tools.json_schema import COMBINING, for_providers
from gateway.http import json_body
from gateway.http.errors import bad_request

MAX_TOOLS = 512
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_HOLDS_SCHEMAS = frozenset(("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not"))
_NAMES_SCHEMAS = frozenset(("properties", "patternProperties", "$defs", "definitions"))


def read_tool(name: str, description: str, parameters: Json, where: str) -> ToolSchema:
    """It must still go through `as_providers_take`."""
    if is_too_deep(parameters):
        raise bad_request(f"{where}: its schema is nested more than {MAX_JSON_DEPTH} deep")
    for fault in _faults(parameters):
        raise bad_request(f"{where}: the schema of {name!r} {fault}")
    return ToolSchema(name, description, parameters)


async def as_providers_take(tools: Sequence[ToolSchema]) -> tuple[ToolSchema, ...]:
    """Even a short schema can take long, if it combines others."""
    combines = any(keyword in tool.parameters for tool in tools for keyword in COMBINING)
    rewritten = (replace(tool, parameters=for_providers(tool.parameters)) for tool in tools)
    return await offload(tuple, rewritten, when=combines or json_body.is_heavy(msgspec.json.encode(tools)))


def _faults(schema: object, *, has_base: bool = False) -> Iterator[str]:
    """Only what leaves it without a meaning: one careless tool among a client's must not end all its work."""
    if isinstance(schema, list):
        for inner in schema:
            yield from _faults(inner, has_base=has_base)
    if not isinstance(schema, dict):
        return
    has_base = has_base or "$id" in schema  # A reference may then name its own document.
    types = schema.get("type") or []
    for name in types if isinstance(types, list) else [types]:
        if name not in _TYPES:
            yield f"has the unknown type {name!r:.100}"
    if not (has_base or str(reference := schema.get("$ref", "#")).startswith("#")):
        yield f"has a $ref that points outside it: {reference!r:.200}"
    for key in schema.keys() & _HOLDS_SCHEMAS:
        yield from _faults(schema[key], has_base=has_base)
    for key in schema.keys() & _NAMES_SCHEMAS:
        if isinstance(named := schema[key] or {}, dict):
            yield from _faults(list(named.values()), has_base=has_base)
        else:
            yield f"has no object as `{key}`"
