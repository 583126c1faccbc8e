"""Reads the JSON Schemas of tools, and puts them into a form that providers accept."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from actors.conversation import Json

MAX_BRANCHES = 1000
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = ("enum", "const", "not", "if", "then", "else")
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_NAMES_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


class _TooManyBranches(Exception):
    pass


def alternatives(schema: object, root: Json, max_branches: int = MAX_BRANCHES) -> list[Json]:
    """Schemas without `$ref`, `allOf`, `anyOf` and `oneOf`, of which a value must fit one.

    What is malformed, circular or too large to expand reads as `{}`, which allows anything.
    """
    try:
        return _expand(schema, root, itertools.count(), max_branches)
    except (_TooManyBranches, RecursionError):
        return [{}]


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


def any_of(schemas: Sequence[Any]) -> Any:
    distinct = list({repr(schema): schema for schema in schemas}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def merge_objects(objects: Sequence[Json]) -> Json:
    """One object with the properties of all. It requires what each of them requires."""
    declared: dict[str, list[Any]] = {}
    for one in objects:
        for name, schema in properties_of(one).items():
            declared.setdefault(name, []).append(schema)
    return {
        "type": "object",
        "properties": {name: any_of(schemas) for name, schemas in declared.items()},
        "required": [
            name for name in required_of(objects[0]) if all(name in required_of(one) for one in objects)
        ],
    }


def for_providers(schema: Json, max_branches: int = MAX_BRANCHES) -> Json:
    """Providers want a plain object with `properties` at the top, and `items` in every array.

    The result may allow more than `schema` does. The tool still checks its own arguments.
    """
    objects = [one for one in alternatives(schema, schema, max_branches) if allows_type(one, "object")] or [
        {}
    ]
    top = objects[0] if len(objects) == 1 else schema
    kept = {key: value for key, value in top.items() if key not in (*_COMBINING, *_REFUSED_AT_THE_TOP)}
    accepted = kept | merge_objects(objects)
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


def _expand(schema: object, root: Json, visits: Iterator[int], max_branches: int) -> list[Json]:
    if next(visits) > max_branches:
        raise _TooManyBranches
    if not isinstance(schema, dict):
        return [{}]
    expanded = [{key: value for key, value in schema.items() if key not in _COMBINING}]
    for choices in _conditions(schema, root):
        options = [option for choice in choices for option in _expand(choice, root, visits, max_branches)]
        if len(expanded) * len(options) > max_branches:
            raise _TooManyBranches
        expanded = [_both(one, option) for one in expanded for option in options]
    return expanded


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


def _both(first: Json, second: Json) -> Json:
    both = second | first
    if "properties" in first and "properties" in second:
        both["properties"] = dict(properties_of(first))
        for name, inner in properties_of(second).items():
            outer = both["properties"].get(name)
            are_objects = isinstance(outer, dict) and isinstance(inner, dict)
            both["properties"][name] = outer | inner if are_objects else inner
    if "required" in both:
        both["required"] = list(dict.fromkeys(required_of(first) + required_of(second)))
    return both
