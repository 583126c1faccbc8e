"""Finds what is wrong with a JSON Schema, in time that grows only with its size.

Validating it against the metaschema would hold the event loop far longer.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from re import _parser  # type: ignore[attr-defined]
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7, DRAFT202012, specification_with

from actors.conversation import MAX_JSON_DEPTH, Json, is_too_deep

MAX_SCHEMA_BYTES = 128 * 2**10
MAX_SUBSCHEMAS = 2000
MAX_PATTERN_CHARACTERS = 16_000
MAX_ADDRESSES, MAX_ADDRESS_CHARACTERS = 100, 4000
"""Each is joined to the `$id` around it, at a cost that goes by the length of both."""

_Schema = Json | bool
_Schemas = Annotated[list[_Schema], Meta(min_length=1)]
_Type = Literal["object", "array", "string", "number", "integer", "boolean", "null"]
_Count = Annotated[int, Meta(ge=0)]


class BadSchema(ValueError):
    pass


class _Keywords(Struct, rename="camel"):
    """What each keyword may hold, in drafts 4 to 2020-12."""

    dialect: str = field(default="", name="$schema")
    id: str = field(default="", name="$id")
    anchor: str = field(default="", name="$anchor")
    ref: str | msgspec.UnsetType = field(default=msgspec.UNSET, name="$ref")
    dynamic_ref: str | msgspec.UnsetType = field(default=msgspec.UNSET, name="$dynamicRef")
    defs: dict[str, _Schema] = field(default={}, name="$defs")
    definitions: dict[str, _Schema] = {}
    type: _Type | Annotated[list[_Type], Meta(min_length=1)] = "null"
    enum: list[Any] = []
    all_of: _Schemas = []
    any_of: _Schemas = []
    one_of: _Schemas = []
    not_: _Schema = field(default=False, name="not")
    if_: _Schema = field(default=True, name="if")
    then: _Schema = True
    else_: _Schema = field(default=True, name="else")
    properties: dict[str, _Schema] = {}
    pattern_properties: dict[str, _Schema] = {}
    additional_properties: _Schema = True
    unevaluated_properties: _Schema = True
    property_names: _Schema = True
    required: list[str] = []
    dependent_required: dict[str, list[str]] = {}
    dependent_schemas: dict[str, _Schema] = {}
    min_properties: _Count = 0
    max_properties: _Count = 0
    items: _Schema | list[_Schema] = True
    prefix_items: _Schemas = []
    unevaluated_items: _Schema = True
    contains: _Schema = True
    min_contains: _Count = 0
    max_contains: _Count = 0
    min_items: _Count = 0
    max_items: _Count = 0
    unique_items: bool = False
    pattern: str = ""
    min_length: _Count = 0
    max_length: _Count = 0
    minimum: float = 0
    maximum: float = 0
    exclusive_minimum: float | bool = 0
    exclusive_maximum: float | bool = 0
    multiple_of: Annotated[float, Meta(gt=0)] = 1


def check_schema(schema: object) -> Json:
    """Raises `BadSchema`. Nothing is fetched."""
    if not isinstance(schema, dict):
        raise BadSchema("must be a JSON Schema, as an object")
    if is_too_deep(schema):
        raise BadSchema(f"is nested more than {MAX_JSON_DEPTH} deep")
    if len(msgspec.json.encode(schema)) > MAX_SCHEMA_BYTES:
        raise BadSchema(f"is larger than {MAX_SCHEMA_BYTES // 1024} KiB")
    if len(subschemas := _possible_subschemas(schema)) > MAX_SUBSCHEMAS:
        raise BadSchema(f"has more than {MAX_SUBSCHEMAS} subschemas")
    addresses = [address for one in subschemas if isinstance(one, dict) for address in _addresses_in(one)]
    if len(addresses) > MAX_ADDRESSES or sum(map(len, addresses)) > MAX_ADDRESS_CHARACTERS:
        raise BadSchema(
            f"has more than {MAX_ADDRESSES} ids and references that do not begin with #,"
            f" or more than {MAX_ADDRESS_CHARACTERS:,} characters in them"
        )
    try:
        TopologicalSorter(dict(_applied_in_place(schema))).prepare()
    except CycleError:
        raise BadSchema("has a $ref that leads back to itself") from None
    except BadSchema:
        raise
    except (ValueError, TypeError, AttributeError, re.error, OverflowError, RecursionError) as error:
        raise BadSchema(f"is not a valid JSON Schema: {error}") from None
    return schema


def _possible_subschemas(schema: Json) -> list[_Schema]:
    """A reference can make one of any object or boolean."""
    values: list[Any] = [schema]
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value for value in values if isinstance(value, dict | bool)]


def _addresses_in(schema: Json) -> list[str]:
    given = map(schema.get, ("$id", "id", "$ref", "$dynamicRef"))
    return [address for address in given if isinstance(address, str) and not address.startswith("#")]


def _applied_in_place(root: Json) -> Iterator[tuple[int, list[int]]]:
    """Checks each subschema, and yields its identity with those that it applies to the same value."""
    draft = specification_with(msgspec.convert(root, _Keywords).dialect, default=DRAFT202012)
    resource = draft.create_resource(root)
    _check_keywords(resource, takes_item_lists=draft is not DRAFT202012)
    base = resource.id() or ""
    registry: Registry[Any] = Registry().with_resource(base, resource).crawl()
    waiting, seen = [(resource, registry.resolver(base))], set()
    while waiting:
        resource, resolver = waiting.pop()
        if isinstance(schema := resource.contents, bool) or id(schema) in seen:
            continue
        seen.add(id(schema))
        msgspec.convert(schema, _Keywords)  # A reference may lead where no keyword does.
        applied = [inner for key in ("allOf", "anyOf", "oneOf") for inner in schema.get(key, ())]
        applied += [schema[key] for key in ("not", "if", "then", "else") if key in schema]
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
        for reference in (schema[key] for key in ("$ref", "$dynamicRef") if key in schema):
            try:
                target = resolver.lookup(reference)
            except Unresolvable:
                raise BadSchema(f"$ref {reference[:200]!r} points to nothing inside the schema") from None
            applied.append(target.contents)
            waiting.append((draft.create_resource(target.contents), target.resolver))
        yield id(schema), [id(inner) for inner in applied]


def _check_keywords(root: Resource[Any], *, takes_item_lists: bool) -> None:
    resources, patterns = [root], set[str]()
    for resource in resources:
        if isinstance(resource.contents, bool):
            continue
        keywords = msgspec.convert(resource.contents, _Keywords)
        if isinstance(keywords.items, list) and not takes_item_lists:
            raise BadSchema("has a list as `items`: use `prefixItems`, or name an older draft in `$schema`")
        patterns.update((keywords.pattern, *keywords.pattern_properties))
        inner = {id(one.contents): one for one in resource.subresources()}
        # An older draft passes over these, but they are still rewritten for providers.
        for newer in (
            *resource.contents.get("$defs", {}).values(),
            *resource.contents.get("prefixItems", ()),
        ):
            inner.setdefault(id(newer), DRAFT7.create_resource(newer))
        resources += inner.values()
    if sum(map(len, patterns)) > MAX_PATTERN_CHARACTERS:
        raise BadSchema(f"has more than {MAX_PATTERN_CHARACTERS:,} characters in its patterns")
    for pattern in patterns:
        _parser.parse(pattern)  # To compile it can take milliseconds for each character class.
