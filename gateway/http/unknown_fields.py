"""What becomes of a body's field, or a query parameter, that its route does not know."""

from collections.abc import Iterator
from typing import Literal

from msgspec import inspect

OnUnknown = Literal["refuse", "warn", "ignore"]

# The first release ignored unknown input on these routes, so programs may still send it. Add none.
# The route that makes keys is left out: a key wider than was asked for is a wrong result.
WARNING_ROUTES = frozenset(
    {
        "POST /v1/sessions/{session}/messages",
        "POST /v1/sessions/{session}/commands",
        "GET /v1/sessions/{session}/messages",
        "GET /v1/sessions/{session}/messages/{message}",
        "DELETE /v1/sessions/{session}/messages/{message}",
        "POST /v1/sessions/{session}/stop",
        "POST /v1/sessions/{session}/undo",
        "POST /v1/sessions/{session}/approvals/{approval}",
        "PUT /v1/sessions/{session}",
        "GET /v1/sessions/{session}",
        "DELETE /v1/sessions/{session}",
        "GET /v1/sessions",
        "GET /v1/sessions/{session}/events",
        "GET /v1/sessions/{session}/transcript",
        "GET /v1/sessions/{session}/turns/{turn}",
        "POST /v1/sessions/{session}/turns/{turn}/scores",
        "POST /v1/sessions/{session}/turns/{turn}/rescore",
        "GET /v1/jobs",
        "PUT /v1/jobs/{job}",
        "GET /v1/jobs/{job}",
        "DELETE /v1/jobs/{job}",
        "POST /v1/jobs/{job}/pause",
        "POST /v1/jobs/{job}/resume",
        "GET /v1/jobs/{job}/runs",
        "POST /v1/jobs/{job}/runs",
        "GET /v1/deliveries",
        "POST /v1/deliveries/{delivery}/retry",
        "GET /v1/channels",
        "POST /v1/channels/{channel}/senders",
        "DELETE /v1/channels/{channel}/senders/{sender}",
        "GET /v1/events",
        "GET /v1/usage",
        "GET /v1/tenants",
        "POST /v1/tenants",
        "PUT /v1/tenants/{tenant}",
        "GET /v1/tenants/{tenant}",
        "DELETE /v1/tenants/{tenant}",
        "GET /v1/tenants/{tenant}/keys",
        "DELETE /v1/tenants/{tenant}/keys/{key}",
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
        "GET /v1/nodes",
        "GET /",
        "GET /console/{file}",
        "POST /console/sign-in",
        "GET /openapi.json",
    }
)


class Shape:
    """The names that a type knows, at every depth. Made once, so that a body is quick to check."""

    def __init__(self, kind: inspect.Type) -> None:
        self._items: Shape | None = None
        self._values: Shape | None = None
        self._tag_field: str | None = None
        self._fields_by_tag: dict[object, dict[str, Shape | None]] = {}
        self._add(kind)

    def unknown_fields(self, value: object, path: str = "") -> Iterator[str]:
        """The path of each field that decoding `value` has passed over."""
        if isinstance(value, list) and self._items:
            for index, item in enumerate(value):
                yield from self._items.unknown_fields(item, f"{path}[{index}]")
        elif isinstance(value, dict) and self._values:
            for name, entry in value.items():
                yield from self._values.unknown_fields(entry, f"{path}.{name}")
        elif isinstance(value, dict) and self._fields_by_tag:
            fields = self._fields_by_tag[value.get(self._tag_field)]
            for name, entry in value.items():
                if name not in fields:
                    yield f"{path}.{name}".removeprefix(".")
                elif shape := fields[name]:
                    yield from shape.unknown_fields(entry, f"{path}.{name}")

    def _add(self, kind: inspect.Type) -> None:
        match kind:
            case inspect.Metadata():
                self._add(kind.type)
            case inspect.UnionType():
                for member in kind.types:
                    self._add(member)
            case inspect.CollectionType():
                self._items = _shape_if_named(kind.item_type)
            case inspect.DictType():
                self._values = _shape_if_named(kind.value_type)
            case inspect.StructType():
                fields = {field.encode_name: _shape_if_named(field.type) for field in kind.fields}
                if kind.tag_field:
                    self._tag_field, fields[kind.tag_field] = kind.tag_field, None
                # A struct that is in no union may come without its tag.
                self._fields_by_tag |= {kind.tag: fields, None: fields}

    @property
    def has_names(self) -> bool:
        return bool(self._items or self._values or self._fields_by_tag)


def _shape_if_named(kind: inspect.Type) -> Shape | None:
    return shape if (shape := Shape(kind)).has_names else None
