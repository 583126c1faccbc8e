"""Checks the key, finds the route, and turns exceptions into refusals."""

import functools
import re
import traceback
from urllib.parse import unquote

import structlog
from msgspec.structs import replace

from actors.conversation import Json
from gateway.api import events, feed, sessions, status, tenants, turns
from gateway.channels import routes as channels
from gateway.channels.outbound import routes as deliveries
from gateway.console import routes as console
from gateway.cron import routes as jobs
from gateway.http.call import Call, Services
from gateway.http.errors import ApiError, explain, not_found
from gateway.http.exchange import Exchange
from gateway.http.openapi import describe
from gateway.http.routes import Route, Routes, needs_admin, needs_key
from gateway.protocols.chat_completions import routes as completions
from gateway.tenants.directory import Caller

_ORIGIN = re.compile(r"^https?://[^/?]*")

routes = Routes(
    [
        *completions.routes,
        *sessions.routes,
        *events.routes,
        *turns.routes,
        *jobs.routes,
        *deliveries.routes,
        *channels.routes,
        *feed.routes,
        *tenants.routes,
        *status.routes,
        *console.routes,
    ]
)


@routes.add("GET", "/openapi.json")
async def get_openapi(call: Call) -> Json:
    """This document."""
    return _document()


@functools.cache
def _document() -> Json:
    return describe([route for route in routes if route not in console.routes])


class Api:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def __call__(self, exchange: Exchange) -> None:
        call = Call(self._services, exchange)
        path, _, query = _ORIGIN.sub("", exchange.head.target.decode("latin-1")).partition("?")
        try:
            if needs_key(path):
                call.caller = await _authenticate(call, path)
            route, call.path = _find_route(exchange.head.method, path)
            if (result := await route.run(call, query)) is not None:
                await call.respond(route.status, result)
        except Exception as error:
            await _refuse(call, error, path)
        await call.finish()


async def _refuse(call: Call, error: Exception, path: str) -> None:
    if not (refusal := explain(error)):
        structlog.get_logger().error("request.crashed", path=path, exc_info=error)
        refusal = ApiError(500, "internal_error", "the gateway failed; its log has the details")
    # Its frames hold the body, often in a cycle, and the collector does not count bytes.
    traceback.clear_frames(error.__traceback__)
    call.body = b""
    if not call.responded:
        await call.respond(refusal.status, refusal.body, refusal.headers)


async def _authenticate(call: Call, path: str) -> Caller:
    scheme, _, key = call.headers.get("authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    if not is_bearer or not (caller := await call.directory.authenticate(key.strip())):
        problem = (
            "there is no such key" if is_bearer and key else "send a key, as 'Authorization: Bearer KEY'"
        )
        raise ApiError(401, "unauthorized", problem, {"www-authenticate": "Bearer"})
    if needs_admin(path) and not caller.is_admin:
        raise ApiError(403, "forbidden", "this route needs the admin key")
    if (tenant := call.headers.get("x-tenant", caller.tenant)) == caller.tenant:
        return caller
    if not caller.is_admin:
        raise ApiError(403, "forbidden", "X-Tenant: only the admin key can act for another tenant")
    if tenant not in call.directory.tenants:
        await call.directory.refresh()
    if not call.directory.is_valid(acting := replace(caller, tenant=tenant)):
        raise not_found("tenant")
    return acting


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
