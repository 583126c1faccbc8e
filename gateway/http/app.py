"""Finds the route, checks that the caller may call it, and turns exceptions into refusals."""

import re
import traceback
from collections.abc import Sequence
from urllib.parse import unquote

import structlog
from msgspec.structs import replace

from gateway.http import cors
from gateway.http.call import Call, Services
from gateway.http.download import Download
from gateway.http.errors import ApiError, explain, forbidden, not_found
from gateway.http.exchange import Exchange
from gateway.http.json_lines import JsonLines
from gateway.http.routes import Callers, Route
from gateway.tenants import tokens
from gateway.tenants.directory import Caller

_ORIGIN = re.compile(r"^https?://[^/?]*")


class Api:
    def __init__(self, services: Services, routes: Sequence[Route]) -> None:
        for route in routes:
            if route.missing_needs:
                raise TypeError(f"{route.method} {route.path} was not given {', '.join(route.missing_needs)}")
        self._routes = routes
        self._plain_routes = {
            (route.method, route.path): self._search(route.method, route.path)
            for route in routes
            if not route.path_parameters
        }
        self._services = services

    async def __call__(self, exchange: Exchange) -> None:
        call = Call(self._services, exchange)
        path, _, query = _ORIGIN.sub("", exchange.head.target.decode("latin-1")).partition("?")
        route, call.path = self._find(exchange.head.method, path)
        origins = call.config.server.origins
        call.response_headers |= cors.response_headers(origins, call.headers)
        try:
            if cors.is_preflight(exchange.head.method, call.headers):
                call.response_headers |= cors.preflight_headers(origins, call.headers)
                return await call.respond_empty()
            callers = route.callers if route else _callers_of_unknown(self._routes, path)
            if callers != "public":
                call.caller = await _authenticate(call, callers)
            if not route:
                raise _no_such_route(self._routes, path)
            with self._services.configuration.keeping(call.tenant):
                await self._services.configuration.refresh(call.tenant)
                result = await route.run(call, query)
            if isinstance(result, Download | JsonLines):
                await result.send(call)
            elif result is not None:
                await call.respond(route.status, result)
        except Exception as error:
            await _refuse(call, error, path, route)
        return await call.finish()

    def _find(self, method: str, path: str) -> tuple[Route | None, dict[str, str]]:
        method = "GET" if method == "HEAD" else method
        return self._plain_routes.get((method, path)) or self._search(method, path)

    def _search(self, method: str, path: str) -> tuple[Route | None, dict[str, str]]:
        for route in self._routes:
            if route.method == method and (match := route.pattern.fullmatch(path)):
                return route, {name: unquote(value) for name, value in match.groupdict().items()}
        return None, {}


async def _refuse(call: Call, error: Exception, path: str, route: Route | None) -> None:
    if not (refusal := explain(error)):
        structlog.get_logger().error("request.crashed", path=path, exc_info=error)
        refusal = ApiError(500, "internal_error", "the gateway failed; its log has the details")
    # Its frames hold the body, often in a cycle, and the collector does not count bytes.
    traceback.clear_frames(error.__traceback__)
    call.body = b""
    if not call.responded:
        sent = route.word_error(refusal) if route and route.word_error else refusal
        await call.respond(sent.status, sent.body, sent.headers)


async def _authenticate(call: Call, callers: Callers) -> Caller:
    scheme, _, key = call.headers.get("authorization", "").partition(" ")
    if not scheme and "x-api-key" in call.headers:  # As Anthropic's clients send it.
        scheme, key = "bearer", call.headers["x-api-key"]
    is_bearer = scheme.lower() == "bearer"
    if not is_bearer or not (caller := await call.directory.authenticate(key.strip())):
        if key.startswith(tokens.PREFIX):
            raise _unauthorized("the token was altered, or the key that made it is revoked")
        raise _unauthorized(
            "there is no such key" if is_bearer and key else "send a key, as 'Authorization: Bearer KEY'"
        )
    if caller.user and not call.directory.is_valid(caller):
        raise _unauthorized("the token has expired")
    if callers == "admin" and not caller.is_admin:
        raise forbidden("this route needs the admin key")
    if callers == "tenant" and caller.user:
        raise forbidden("this route needs a key, and not an end user's token")
    if (tenant := call.headers.get("x-tenant", caller.tenant)) == caller.tenant:
        return caller
    if not caller.is_admin:
        raise forbidden("X-Tenant: only the admin key can act for another tenant")
    if tenant not in call.directory.tenants:
        await call.directory.refresh_tenant(tenant)
    if not call.directory.is_valid(acting := replace(caller, tenant=tenant)):
        raise not_found("tenant")
    return acting


def _unauthorized(problem: str) -> ApiError:
    return ApiError(401, "unauthorized", problem, {"www-authenticate": "Bearer"})


def _callers_of_unknown(routes: Sequence[Route], path: str) -> Callers:
    """What no route serves is guarded like the routes nearest to it, so a stranger learns nothing."""
    steps, deepest = path.split("/"), max(len(route.path.split("/")) for route in routes)
    for length in range(min(len(steps), deepest), 1, -1):
        if near := {route.callers for route in routes if route.path.split("/")[:length] == steps[:length]}:
            guarded: tuple[Callers, ...] = ("user", "tenant", "admin")
            return next((callers for callers in guarded if callers in near), "public")
    return "public"


def _no_such_route(routes: Sequence[Route], path: str) -> ApiError:
    if allowed := [route.method for route in routes if route.pattern.fullmatch(path)]:
        return ApiError(
            405, "method_not_allowed", f"use {' or '.join(allowed)}", {"allow": ", ".join(allowed)}
        )
    return not_found("route")
