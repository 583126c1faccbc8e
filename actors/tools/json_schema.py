"""Reads the JSON Schemas of tools, and puts them into a form that providers accept."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import msgspec

from actors.conversation import Json

MAX_WORK = 150_000
_WORK_PER_BYTE = 8
_WORK_PER_SCHEMA = 10
COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = ("enum", "const", "not", "if", "then", "else")
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_NAMES_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


class TooMuchWork(Exception):
    pass


class SchemaReader:
    """A few `anyOf` inside an `allOf` have millions of branches. So its work is counted, in keys copied."""

    def __init__(self, root: Json, max_work: int = MAX_WORK) -> None:
        self._root = root
        self._spare_work = max_work

    def spend(self, work: int) -> None:
        """Raises `TooMuchWork`, as the other methods do."""
        self._spare_work -= work
        if self._spare_work < 0:
            raise TooMuchWork

    def alternatives(self, schema: object) -> list[Json]:
        """Schemas without `$ref`, `allOf`, `anyOf` and `oneOf`, of which a value must fit one.

        What is malformed or circular reads as `{}`, which allows anything.
        """
        try:
            return self._expand(schema)
        except RecursionError:
            return [{}]

    def any_of(self, schemas: Sequence[Any]) -> Any:
        distinct = list({id(schema): schema for schema in schemas}.values())
        if len(distinct) > 1:
            distinct = list({self._text_of(schema): schema for schema in distinct}.values())
        return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}

    def merge_objects(self, objects: Sequence[Json]) -> Json:
        """One object with the properties of all. It requires what each of them requires."""
        declared: dict[str, list[Any]] = {}
        for one in objects:
            self.spend(_WORK_PER_SCHEMA + 5 * len(properties_of(one)) + len(required_of(one)))
            for name, schema in properties_of(one).items():
                declared.setdefault(name, []).append(schema)
        required = set(required_of(objects[0])).intersection(*map(required_of, objects[1:]))
        return {
            "type": "object",
            "properties": {name: self.any_of(schemas) for name, schemas in declared.items()},
            "required": [name for name in required_of(objects[0]) if name in required],
        }

    def _text_of(self, schema: object) -> bytes:
        self.spend(_WORK_PER_SCHEMA + len(text := msgspec.json.encode(schema)) // 2)
        return text

    def _expand(self, schema: object) -> list[Json]:
        self.spend(_WORK_PER_SCHEMA)
        if not isinstance(schema, dict):
            return [{}]
        self.spend(len(schema) + (len(reference) if isinstance(reference := schema.get("$ref"), str) else 0))
        expanded = [{key: value for key, value in schema.items() if key not in COMBINING}]
        for choices in _conditions(schema, self._root):
            options = [option for choice in choices for option in self._expand(choice)]
            expanded = [self._both(one, option) for one in expanded for option in options]
        return expanded

    def _both(self, first: Json, second: Json) -> Json:
        both = second | first
        rules = msgspec.json.encode([both.get("type"), first.get("required"), second.get("required")])
        self.spend(_WORK_PER_SCHEMA + len(both) + len(rules) // 4)
        if "properties" in first and "properties" in second:
            both["properties"] = properties = dict(properties_of(first))
            for name, inner in properties_of(second).items():
                if isinstance(outer := properties.get(name), dict) and isinstance(inner, dict):
                    self.spend(len(inner := outer | inner))
                properties[name] = inner
            self.spend(len(properties))
        if "required" in both:
            both["required"] = list(dict.fromkeys(required_of(first) + required_of(second)))
        return both


def allows_type(schema: Json, *names: str) -> bool:
    declared = schema.get("type")
    if not isinstance(declared, str | list):
        return True
    return any(name in names for name in (declared if isinstance(declared, list) else [declared]))


def properties_of(schema: Json) -> Json:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def required_of(schema: Json) -> list[str]:
    required = schema.get("required")
    return [name for name in required if isinstance(name, str)] if isinstance(required, list) else []


def for_providers(schema: Json) -> Json:
    """Providers want a plain object with `properties` at the top, and `items` in every array.

    The result may allow more than `schema` does. The tool still checks its own arguments.
    """
    size = len(msgspec.json.encode(schema))
    with suppress(TooMuchWork):
        return _as_one_object(schema, SchemaReader(schema, min(MAX_WORK, 100 + _WORK_PER_BYTE * size)))
    plain = _without_choices(schema) | {"type": "object", "properties": properties_of(schema)}
    return dict(_completed(plain))


def _without_choices(schema: Json) -> Json:
    return {key: value for key, value in schema.items() if key not in (*COMBINING, *_REFUSED_AT_THE_TOP)}


def _as_one_object(schema: Json, reader: SchemaReader) -> Json:
    objects = [one for one in reader.alternatives(schema) if allows_type(one, "object")] or [{}]
    accepted = _without_choices(objects[0] if len(objects) == 1 else schema) | reader.merge_objects(objects)
    choices = dict.fromkeys(", ".join(required_of(one)) for one in objects)
    if len(choices) > 1 and all(choices):
        advice = f"Give one of these sets of arguments: {' or '.join(f'({names})' for names in choices)}."
        accepted["description"] = f"{accepted.get('description') or ''} {advice}".strip()
    if not accepted["required"]:
        del accepted["required"]
    return dict(_completed(accepted))


def _completed(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_completed(inner) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    for key in schema.keys() & _HOLDS_SCHEMAS:
        schema[key] = _completed(schema[key])
    for key in schema.keys() & _NAMES_SCHEMAS:
        named = schema[key] if isinstance(schema[key], dict) else {}
        schema[key] = {name: _completed(inner) for name, inner in named.items()}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    if "type" not in schema and ("properties" in schema or "items" in schema):
        schema["type"] = "object" if "properties" in schema else "array"
    if "type" in schema and allows_type(schema, "array") and not isinstance(schema.get("items"), dict | list):
        schema["items"] = {}
    return schema


def _conditions(schema: Json, root: Json) -> Iterator[list[Any]]:
    """A value must fit one schema of each list."""
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
        steps = [step.replace("~1", "/").replace("~0", "~") for step in reference.split("/")[1:]]
        with suppress(LookupError, TypeError, ValueError):
            yield [reduce(_step_into, steps, root)]
    for key in ("allOf", "anyOf", "oneOf"):
        if isinstance(parts := schema.get(key), list) and parts:
            yield from ([part] for part in parts) if key == "allOf" else [parts]


def _step_into(value: Any, step: str) -> Any:
    return value[int(step) if isinstance(value, list) else step]
