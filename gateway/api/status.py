"""Routes that say how the daemon is, and what it serves."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from actors.conversation import Json
from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.runtime.nodes import NodeReport, Roster

routes = Routes()


class Health(Struct):
    status: str


class Nodes(Struct):
    nodes: list[NodeReport]


@routes.add("GET", "/healthz", callers="public", on_unknown="warn")
async def check_health(call: Call) -> Health:
    """The process lives."""
    return Health("ok")


@routes.add("GET", "/readyz", callers="public", on_unknown="warn")
async def check_readiness(call: Call) -> Health:
    """The node can take messages: it is not draining, and its store takes writes."""
    await call.ingress.check_ready()
    return Health("ready")


@routes.add("GET", "/metrics", callers="admin", on_unknown="warn")
async def get_metrics(call: Call, scrape: Callable[[], Awaitable[str]]) -> str:
    """This daemon's metrics, as Prometheus text."""
    return await scrape()


@routes.add("GET", "/v1/nodes", callers="admin", on_unknown="warn")
async def list_nodes(call: Call, roster: Roster) -> Nodes:
    """The nodes that share this store. One that died is `lost`, for an hour or until it is restarted."""
    return Nodes(await roster.read())


@routes.add("GET", "/openapi.json", callers="public", on_unknown="warn")
async def get_openapi(call: Call, document: Callable[[], Json]) -> Json:
    """This document."""
    return document()
