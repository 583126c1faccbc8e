"""Repairs a model's arguments where their meaning is plain. What the schema allows is never changed."""

import re
from contextlib import suppress
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import msgspec

from actors.conversation import MAX_JSON_DEPTH, Json, ToolCall, is_too_deep
from actors.json_values import has_too_many_values, values_in
from actors.tools.json_schema import SchemaReader, TooMuchWork, allows_type

_TYPE_NAMES: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("integer", "number"),
    str: ("string",),
    list: ("array",),
    dict: ("object",),
}
_WORK_PER_OPTION = 20
_WORK_PER_ITEM = {"type": 1, "required": 1, "enum": 2, "pattern": 10}
_NEVER_EMPTY_FORMATS = "date date-time time duration email uri uuid ipv4 ipv6 hostname".split()


def repair_call(call: ToolCall, schema: Json) -> ToolCall:
    """The call itself if it needs no repair, or is beyond it."""
    given = _decoded(call.arguments)
    try:
        arguments = _Repair(schema).value(given, [{"type": "object"} | schema], MAX_JSON_DEPTH)
    except TooMuchWork:
        return call
    # Compared as text, since 0 == False.
    if not isinstance(arguments, dict) or (text := msgspec.json.encode(arguments)) == msgspec.json.encode(
        given
    ):
        return call
    return ToolCall(call.id, call.name, text.decode())


class _Repair:
    def __init__(self, root: Json) -> None:
        self._reader = SchemaReader(root)

    def value(self, value: Any, options: list[Json], depth: int) -> Any:
        """Raises `TooMuchWork`. A list or an object then keeps the rest of its values as they are."""
        self._reader.spend(sum(map(_work_to_try, options)))
        if not depth:
            return value
        if isinstance(value, str) and not _of_its_type(value, options):
            self._reader.spend(values_in(value) // 2)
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
            return self._array(value, fitting, depth - 1)
        return value

    def _array(self, given: list[Any], arrays: list[Json], depth: int) -> list[Any]:
        reader, repaired = self._reader, list(given)
        with suppress(TooMuchWork):
            options = reader.alternatives(reader.any_of([one.get("items") for one in arrays]))
            for index, item in enumerate(given):
                repaired[index] = self.value(item, options, depth)
        return repaired

    def _object(self, given: Json, objects: list[Json], depth: int) -> Json:
        reader, repaired = self._reader, dict(given)
        with suppress(TooMuchWork):
            merged = reader.merge_objects(objects)
            optional = merged["properties"].keys() - merged["required"]
            others = reader.any_of([one.get("additionalProperties") for one in objects])
            for name, value in given.items():
                options = reader.alternatives(merged["properties"].get(name, others))
                repaired[name] = value = self.value(value, options, depth)
                if not _is_blank(value) or any(_allows_blank(one, value) for one in options):
                    continue
                if name in optional:
                    del repaired[name]
                elif value == "" and any(_allows_blank(one, None) for one in options):
                    repaired[name] = None
        return repaired


def _work_to_try(option: Json) -> int:
    rules = ((option.get(key), work) for key, work in _WORK_PER_ITEM.items())
    return _WORK_PER_OPTION + sum(work * len(rule) for rule, work in rules if isinstance(rule, list | str))


def _decoded(text: str) -> Any:
    """`text` itself unless it is JSON."""
    with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
        if not (has_too_many_values(text) or is_too_deep(value := msgspec.json.decode(text))):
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
    with suppress(
        TypeError, OverflowError, RecursionError, re.error
    ):  # A rule that cannot be read refuses nothing.
        return blank in schema.get("enum", [blank]) and _is_within_bounds(schema, blank)
    return True


def _is_within_bounds(schema: Json, blank: Any) -> bool:
    match blank:
        case str():
            return bool(
                not schema.get("minLength")
                and schema.get("format") not in _NEVER_EMPTY_FORMATS
                and _may_match_nothing(schema.get("pattern", ""))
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


def _may_match_nothing(pattern: str) -> bool:
    """It is read and not run, since a caller's pattern can take years even on an empty text."""
    shortest, _ = _parser.parse(pattern).getwidth()
    return not shortest
