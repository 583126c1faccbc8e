"""Routes that say how the daemon is."""

from contextlib import suppress

import trio
from msgspec import Struct
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from gateway.api.call import Call
from gateway.api.routes import Routes
from gateway.channels.health import read_health
from gateway.nodes import NodeReport, read_nodes
from persistence.store import StoreUnavailable

STORE_TIMEOUT_S = 2

routes = Routes()


class _Fixed(list[Metric]):
    def collect(self) -> list[Metric]:
        return self


class Health(Struct):
    status: str


class Nodes(Struct):
    nodes: list[NodeReport]


@routes.add("GET", "/healthz")
async def check_health(call: Call) -> Health:
    """The process lives."""
    return Health("ok")


@routes.add("GET", "/readyz")
async def check_readiness(call: Call) -> Health:
    """The node can take messages: it is not draining, and its store takes writes."""
    await call.router.check_ready()
    return Health("ready")


@routes.add("GET", "/metrics")
async def get_metrics(call: Call) -> str:
    """This node's metrics, as Prometheus text."""
    up = GaugeMetricFamily(
        "turnkeeper_channel_up", "Whether its platform has answered of late.", labels=["channel"]
    )
    with trio.move_on_after(STORE_TIMEOUT_S), suppress(StoreUnavailable):
        for name, settings in call.config.channels.items():
            if settings.type != "webhook":
                up.add_metric(
                    [name], (await read_health(call.store, settings.tenant, name)).state == "connected"
                )
    return (generate_latest() + generate_latest(_Fixed([up]))).decode()


@routes.add("GET", "/v1/nodes")
async def list_nodes(call: Call) -> Nodes:
    """The nodes that share this store. One that has died is `lost`, and is listed for an hour."""
    own = call.gateway.report()
    others = [node for node in await read_nodes(call.store) if node.name != own.name]
    return Nodes(sorted([own, *others], key=lambda node: node.name))
