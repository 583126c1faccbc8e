"""The ASGI application: checks the key, finds the route, and turns exceptions into refusals."""

import functools
import hmac
from urllib.parse import unquote

import structlog
from msgspec import Struct
from starlette.types import Receive, Scope, Send

from actors.models.conversation import Json
from gateway.api import completions, events, sessions
from gateway.api.call import Call, Services
from gateway.api.errors import ApiError, explain, not_found
from gateway.api.openapi import describe
from gateway.api.routes import Route, Routes, needs_key

DEFAULT_TENANT = "default"

routes = Routes([*completions.routes, *sessions.routes, *events.routes])


class Health(Struct):
    status: str


@routes.add("GET", "/healthz")
async def check_health(call: Call) -> Health:
    """The process lives."""
    return Health("ok")


@routes.add("GET", "/readyz")
async def check_readiness(call: Call) -> Health:
    """The node can take messages: it is not draining, and its store takes writes."""
    await call.router.check_ready()
    return Health("ready")


@routes.add("GET", "/openapi.json")
async def get_openapi(call: Call) -> Json:
    """This document."""
    return _document()


@functools.cache
def _document() -> Json:
    return describe(routes)


class Api:
    def __init__(self, services: Services, admin_key: str) -> None:
        self._services = services
        self._admin_key = admin_key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        call = Call(self._services, scope, receive, send)
        try:
            if needs_key(scope["path"]):
                call.tenant = self._authenticate(call.headers.get("authorization", ""))
            route, call.path = _find_route(scope["method"], scope["raw_path"].decode())
            if (result := await route.run(call, scope["query_string"])) is not None:
                await call.respond(route.status, result)
        except Exception as error:
            if not (refusal := explain(error)):
                structlog.get_logger().exception("request.crashed", path=scope["path"])
                refusal = ApiError(500, "internal_error", "the gateway failed; its log has the details")
            if not call.responded:
                await call.respond(refusal.status, refusal.body, refusal.headers)

    def _authenticate(self, authorization: str) -> str:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode(), self._admin_key):
            return DEFAULT_TENANT
        problem = "there is no such key" if key else "send a key, as 'Authorization: Bearer KEY'"
        raise ApiError(401, "unauthorized", problem, {"www-authenticate": "Bearer"})


def _find_route(method: str, path: str) -> tuple[Route, dict[str, str]]:
    allowed = []
    for route in routes:
        if match := route.pattern.fullmatch(path):
            if route.method == ("GET" if method == "HEAD" else method):
                return route, {name: unquote(value) for name, value in match.groupdict().items()}
            allowed.append(route.method)
    if allowed:
        raise ApiError(
            405, "method_not_allowed", f"use {' or '.join(allowed)}", {"allow": ", ".join(allowed)}
        )
    raise not_found("route")
