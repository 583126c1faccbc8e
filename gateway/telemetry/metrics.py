"""What a node counts besides its sessions' own metrics, and the text that Prometheus reads."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from time import perf_counter
from typing import NoReturn

import trio
from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics, generate_latest

from persistence.errors import StoreUnavailable
from persistence.store import Store

LAG_INTERVAL_S = 0.5
SHORTEST_HOLD_S = 0.1
STORE_TIMEOUT_S = 2

CACHE_LOOKUPS = Counter("turnkeeper_agent_cache_lookups", "Activations of a session.", ["result"])
LEASES_LOST = Counter("turnkeeper_leases_lost", "Leases that this node could no longer prove.")
STORE_LOSSES = Counter("turnkeeper_store_losses", "Times that the store was found to have lost data.")
_RUNNING_TURNS = Gauge("turnkeeper_running_turns", "Turns that hold one of this node's slots.")
_SLOTS = Gauge("turnkeeper_max_running_turns", "This node's slots.")
_STORE_UP = Gauge("turnkeeper_store_up", "Whether the store took a write during this scrape.")
_LOOP_LAG = Histogram(
    "turnkeeper_event_loop_lag_seconds",
    "How late a timer ran.",
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 1, 5),
)
_LOOP_HOLDS = Histogram(
    "turnkeeper_event_loop_hold_seconds",
    "Passes of the event loop that took 100 ms or more.",
    buckets=(0.25, 0.5, 1, 5),
)
_TASKS = Gauge("turnkeeper_tasks", "Living trio tasks.")
_TASKS.set_function(
    lambda: trio.lowlevel.current_statistics().tasks_living if trio.lowlevel.in_trio_run() else 0
)

ADDITIVE_GAUGES = {
    "turnkeeper_running_turns",
    "turnkeeper_max_running_turns",
    "turnkeeper_tasks",
    *(f"process_{name}" for name in ("resident_memory_bytes", "virtual_memory_bytes", "open_fds", "max_fds")),
}
"""Those of which each worker has a part. Any other gauge is the same for all."""

disable_created_metrics()  # type: ignore[no-untyped-call]


class _HoldTimer(trio.abc.Instrument):
    """A timer that ran often enough to meet every hold would double an idle node's CPU."""

    def __init__(self) -> None:
        self._pass_began_at = perf_counter()

    def after_io_wait(self, timeout: float) -> None:
        self._pass_began_at = perf_counter()

    def before_io_wait(self, timeout: float) -> None:
        if (held_s := perf_counter() - self._pass_began_at) >= SHORTEST_HOLD_S:
            _LOOP_HOLDS.observe(held_s)


async def keep_measuring_lag() -> NoReturn:
    trio.lowlevel.add_instrument(hold_timer := _HoldTimer())
    try:
        while True:
            await trio.sleep_until(due := trio.current_time() + LAG_INTERVAL_S)
            _LOOP_LAG.observe(trio.current_time() - due)
    finally:
        trio.lowlevel.remove_instrument(hold_timer)


def measure_load(running_turns: Callable[[], int], slots: int) -> None:
    _RUNNING_TURNS.set_function(running_turns)
    _SLOTS.set(slots)


async def ask_the_store(store: Store, updates: Sequence[Callable[[], Awaitable[None]]]) -> None:
    """Before a scrape. `updates` bring the leaves' metrics up to date."""
    store_up, deadline = False, trio.current_time() + STORE_TIMEOUT_S
    with trio.move_on_at(deadline), suppress(StoreUnavailable):
        await store.ping()
        store_up = True
    for update in updates:
        with trio.move_on_at(deadline), suppress(StoreUnavailable):
            await update()
    _STORE_UP.set(store_up)


async def own_metrics() -> str:
    return generate_latest().decode()
