"""A schema for the answer, in the forms that providers take. We validate against the original."""

import re
from collections.abc import Iterator
from typing import Any

from actors.conversation import Json

ABOUT_OUTPUT_FORMAT = re.compile(
    r"(response|output)_format|text\.format|output_config(?!\.effort)|schema|grammar|structured.output"
    r"|json.(mode|object)|response.mime.type",
    re.IGNORECASE,
)
_ANY_OBJECT = {"type": "object"}
_HOLDS_SCHEMAS = ("items", "prefixItems", "allOf", "anyOf", "oneOf")
_NAMES_SCHEMAS = ("properties", "$defs", "definitions")
_BOUNDS = frozenset(
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems"
    " uniqueItems minProperties maxProperties".split()
)


def openai_format(schema: Json) -> Json:
    """As Responses spells it. `strict` is refused unless each object is closed and has no optional key."""
    if schema == _ANY_OBJECT:
        return {"type": "json_object"}
    strict = all(
        one.get("additionalProperties") is False
        and set(one.get("required", ())) == set(one.get("properties", ()))
        for one in _subschemas(schema)
        if _is_object(one)
    )
    return {"type": "json_schema", "name": "answer", "schema": schema, "strict": strict}


def anthropic_format(schema: Json) -> Json | None:
    """It takes no bounds, and only closed objects. None if to close one would shut out what is wanted."""
    for one in filter(_is_object, _subschemas(schema)):
        is_open = one.get("additionalProperties", not one.get("properties")) or "patternProperties" in one
        if is_open or not set(one.get("required", ())) <= set(one.get("properties", ())):
            return None
    return {"type": "json_schema", "schema": _closed(schema)}


def _is_object(schema: Json) -> bool:
    declared = schema.get("type", "")
    return "properties" in schema or "object" in declared


def _subschemas(schema: Any) -> Iterator[Json]:
    if isinstance(schema, list):
        for inner in schema:
            yield from _subschemas(inner)
    elif isinstance(schema, dict):
        yield schema
        for key in schema.keys() & _HOLDS_SCHEMAS:
            yield from _subschemas(schema[key])
        for key in schema.keys() & _NAMES_SCHEMAS:
            yield from _subschemas(list(schema[key].values()))


def _closed(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_closed, schema))
    if not isinstance(schema, dict):
        return schema
    closed = {key: value for key, value in schema.items() if key not in _BOUNDS}
    for key in closed.keys() & _HOLDS_SCHEMAS:
        closed[key] = _closed(closed[key])
    for key in closed.keys() & _NAMES_SCHEMAS:
        closed[key] = {name: _closed(inner) for name, inner in closed[key].items()}
    return closed | {"additionalProperties": False} if _is_object(closed) else closed
