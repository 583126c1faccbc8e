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


def unknown_fields(value: object, kind: inspect.Type, path: str = "") -> Iterator[str]:
    """The path of each field, at any depth, that decoding `value` as `kind` passes over."""
    match kind, value:
        case inspect.Metadata(type=inner), _:
            yield from unknown_fields(value, inner, path)
        case inspect.UnionType(types=members), dict() | list():
            for member in members:
                yield from unknown_fields(value, member, path)
        case inspect.CollectionType(item_type=inner), list(items):
            for index, item in enumerate(items):
                yield from unknown_fields(item, inner, f"{path}[{index}]")
        case inspect.DictType(value_type=inner), dict(entries) if not isinstance(inner, inspect.AnyType):
            for name, entry in entries.items():
                yield from unknown_fields(entry, inner, f"{path}.{name}")
        case inspect.StructType() as struct, dict(entries):
            if struct.tag_field and entries.get(struct.tag_field, struct.tag) != struct.tag:
                return
            known = {field.encode_name: field.type for field in struct.fields}
            for name, entry in entries.items():
                if name not in known and name != struct.tag_field:
                    yield f"{path}.{name}".removeprefix(".")
                elif isinstance(entry, dict | list):
                    yield from unknown_fields(entry, known[name], f"{path}.{name}")
