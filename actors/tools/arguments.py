"""Repairs a model's arguments where their meaning is plain. What the schema allows is never changed."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from actors.conversation import MAX_JSON_DEPTH, Json, ToolCall, is_too_deep
from actors.tools.json_schema import allows_type, alternatives, any_of, merge_objects

_TYPE_NAMES: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("integer", "number"),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}
_NEVER_EMPTY_FORMATS = "date date-time time duration email uri uuid ipv4 ipv6 hostname".split()


def repair_call(call: ToolCall, schema: Json) -> ToolCall:
    """The call itself if it needs no repair, or is beyond it."""
    given = _decoded(call.arguments)
    arguments = _Repair(schema).value(given, [{"type": "object"} | schema], MAX_JSON_DEPTH)
    # Compared as text, since 0 == False.
    if not isinstance(arguments, dict) or (text := msgspec.json.encode(arguments)) == msgspec.json.encode(
        given
    ):
        return call
    return ToolCall(call.id, call.name, text.decode())


class _Repair:
    def __init__(self, root: Json) -> None:
        self._root = root

    def value(self, value: Any, options: list[Json], depth: int) -> Any:
        if not depth:
            return value
        if isinstance(value, str) and not _of_its_type(value, options):
            decoded = _decoded(value)
            if isinstance(decoded, str) and decoded != value:
                decoded = _decoded(decoded)
            if decoded is None or _of_its_type(decoded, options):
                value = decoded
        fitting = _of_its_type(value, options)
        if not fitting and value in (0, 1) and _of_its_type(False, options):
            return bool(value)
        if not fitting and type(value) is int and value and _of_its_type("", options):
            return str(value)
        if fitting and isinstance(value, dict):
            return self._object(value, fitting, depth - 1)
        if fitting and isinstance(value, list) and not any("prefixItems" in one for one in fitting):
            items = alternatives(any_of([one.get("items") for one in fitting]), self._root)
            return [self.value(item, items, depth - 1) for item in value]
        return value

    def _object(self, given: Json, objects: list[Json], depth: int) -> Json:
        merged, repaired = merge_objects(objects), {}
        others = any_of([one.get("additionalProperties") for one in objects])
        for name, value in given.items():
            options = alternatives(merged["properties"].get(name, others), self._root)
            value = self.value(value, options, depth)
            is_optional = name in merged["properties"] and name not in merged["required"]
            if not _is_blank(value) or any(_allows_blank(one, value) for one in options):
                repaired[name] = value
            elif not is_optional:
                means_null = value == "" and any(_allows_blank(one, None) for one in options)
                repaired[name] = None if means_null else value
        return repaired


def _decoded(text: str) -> Any:
    """`text` itself unless it is JSON."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if not is_too_deep(value := msgspec.json.decode(text)):
            return value
    return text


def _of_its_type(value: Any, options: list[Json]) -> list[Json]:
    def has_its_type(option: Json) -> bool:
        if "type" not in option and isinstance(listed := option.get("enum"), list):
            return any(_TYPE_NAMES[type(one)] == _TYPE_NAMES[type(value)] for one in listed)
        return allows_type(option, *_TYPE_NAMES[type(value)])

    return list(filter(has_its_type, options))


def _is_blank(value: Any) -> bool:
    return not value and value is not False


def _allows_blank(schema: Json, blank: Any) -> bool:
    if blank is None and schema.get("nullable"):  # OpenAPI's spelling.
        return True
    if not _of_its_type(blank, [schema]) or schema.get("const", blank) != blank:
        return False
    with suppress(TypeError, re.error):  # A rule that cannot be read refuses nothing.
        return blank in schema.get("enum", [blank]) and _is_within_bounds(schema, blank)
    return True


def _is_within_bounds(schema: Json, blank: Any) -> bool:
    match blank:
        case str():
            return bool(
                not schema.get("minLength")
                and schema.get("format") not in _NEVER_EMPTY_FORMATS
                and re.search(schema.get("pattern", ""), "")
            )
        case int() | float():
            return bool(
                schema.get("minimum", 0) <= 0 <= schema.get("maximum", 0)
                and schema.get("exclusiveMinimum", -1) < 0 < schema.get("exclusiveMaximum", 1)
            )
        case list():
            return not schema.get("minItems")
        case dict():
            return not schema.get("required")
    return True
