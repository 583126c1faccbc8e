"""What a node counts besides its sessions' own metrics, and the text that Prometheus reads."""

from contextlib import suppress
from typing import NoReturn

import trio
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics, generate_latest

from gateway.channels.inbound.health import read_health
from gateway.config.schema import Config
from persistence.store import Store, StoreUnavailable

LAG_INTERVAL_S = 0.5
STORE_TIMEOUT_S = 2

CACHE_LOOKUPS = Counter("turnkeeper_agent_cache_lookups", "Activations of a session.", ["result"])
LEASES_LOST = Counter("turnkeeper_leases_lost", "Leases that this node could no longer prove.")
DELIVERIES = Counter("turnkeeper_deliveries", "Attempts, by the state that they left.", ["channel", "state"])
_RUNNING_TURNS = Gauge("turnkeeper_running_turns", "Turns that hold one of this node's slots.")
_SLOTS = Gauge("turnkeeper_max_running_turns", "This node's slots.")
_STORE_UP = Gauge("turnkeeper_store_up", "Whether the store took a write during this scrape.")
_CHANNEL_UP = Gauge("turnkeeper_channel_up", "Whether its platform has answered of late.", ["channel"])
_LOOP_LAG = Histogram(
    "turnkeeper_event_loop_lag_seconds",
    "How late a timer ran.",
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 1, 5),
)
_TASKS = Gauge("turnkeeper_tasks", "Living trio tasks.")

disable_created_metrics()  # type: ignore[no-untyped-call]


async def keep_measuring_lag() -> NoReturn:
    while True:
        await trio.sleep_until(due := trio.current_time() + LAG_INTERVAL_S)
        _LOOP_LAG.observe(trio.current_time() - due)


async def scrape(store: Store, config: Config, running_turns: int) -> str:
    store_up, channels = False, {}
    with trio.move_on_after(STORE_TIMEOUT_S), suppress(StoreUnavailable):
        await store.ping()
        store_up = True
        for name, settings in config.channels.items():
            if settings.type != "webhook":
                channels[name] = (await read_health(store, settings.tenant, name)).state == "connected"
    _STORE_UP.set(store_up)
    _CHANNEL_UP.clear()
    for name, is_up in channels.items():
        _CHANNEL_UP.labels(name).set(is_up)
    for name in config.channels:  # So that the first failure shows as an increase.
        for state in ("pending", "sent", "failed", "uncertain"):
            DELIVERIES.labels(name, state)
    _RUNNING_TURNS.set(running_turns)
    _SLOTS.set(config.server.max_running_turns)
    _TASKS.set(trio.lowlevel.current_statistics().tasks_living)
    return generate_latest().decode()
