"""The OpenAPI document, derived from the routes."""

import inspect
from collections.abc import Sequence
from functools import reduce
from importlib.metadata import version
from operator import or_
from types import NoneType
from typing import Any, get_args

import msgspec

from actors.conversation import Json
from gateway.http import json_lines
from gateway.http.download import Download
from gateway.http.errors import ErrorBody
from gateway.http.multipart import FIELD
from gateway.http.routes import Route

_BYTES = {"type": "string", "format": "binary"}


def describe(routes: Sequence[Route]) -> Json:
    components: Json = {}

    def schema(kind: Any) -> Json:
        [reference], found = msgspec.json.schema_components(
            [kind], ref_template="#/components/schemas/{name}"
        )
        for name, described in found.items():
            if components.setdefault(name, described) != described:
                raise TypeError(f"two types of the API are named {name}")
        return reference

    def as_content(kind: Any) -> Json:
        return {"text/plain" if kind is str else "application/json": {"schema": schema(kind)}}

    paths: Json = {}
    for route in (route for route in routes if route.documented):
        parameters: list[Json] = [
            {
                "name": name,
                "in": "path",
                "required": True,
                "schema": {"type": "string"} | ({"pattern": f"^{rule.pattern}$"} if rule else {}),
            }
            for name, rule in route.path_parameters.items()
        ]
        for field in msgspec.structs.fields(route.query_type) if route.query_type else ():
            parameters.append({"name": field.name, "in": "query", "schema": schema(field.type)})
        answers = get_args(route.response_type)
        if route.response_type is Download:
            content: Json = {"*/*": {"schema": _BYTES}}
        elif route.response_type is json_lines.JsonLines:
            content = {json_lines.MEDIA_TYPE: {"schema": _BYTES}}
        elif NoneType in answers:
            content = as_content(reduce(or_, (kind for kind in answers if kind is not NoneType)))
            content["text/event-stream"] = {"schema": {"type": "string"}}
        else:
            content = as_content(route.response_type)
        operation: Json = {
            "operationId": route.handler.__name__,
            "description": inspect.getdoc(route.handler),
            "parameters": parameters,
            "security": [] if route.callers == "public" else [{"key": []}],
            "responses": {
                str(route.status): {"description": "Success.", "content": content},
                "default": {"description": "A refusal.", "content": as_content(ErrorBody)},
            },
        }
        if route.body_type:
            required = route.body_type == Json or any(
                field.required for field in msgspec.structs.fields(route.body_type)
            )
            operation["requestBody"] = {"content": as_content(route.body_type), "required": required}
        if route.takes_upload:
            form = {"type": "object", "properties": {FIELD: _BYTES}, "required": [FIELD]}
            operation["requestBody"] = {
                "content": {"multipart/form-data": {"schema": form}},
                "required": True,
            }
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Turnkeeper", "version": version("turnkeeper")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
    _give_arrays_items(document)
    return document


def _give_arrays_items(node: object) -> None:
    """msgspec leaves `items` out for a list of anything, and client generators need it."""
    if isinstance(node, dict) and node.get("type") == "array":
        node.setdefault("items", {})
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _give_arrays_items(inner)
