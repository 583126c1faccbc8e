"""What a turn writes to SQLite, and what waiting mail and idle tenants cost."""

import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import trio

from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from ops.bench.bed import Bed, Client, for_each
from persistence.actors import Post
from persistence.address import Address

STORED_SESSIONS, MEASURED_TURNS, AT_ONCE = 20_000, 600, 32
MAILBOXES = ((1, 10), (250, 250_000), (5000, 10))
"""How many messages wait, and of how many bytes."""
TRIES, TENANTS = 200, 10_000


async def bytes_for_a_turn(bed: Bed) -> str:
    """Each turn is in another session, drawn at random, so that few pages are shared between checkpoints."""

    async def written(client: Client, sessions: Sequence[str], at_once: int) -> str:
        await checkpoint(client)
        before = client.node.bytes_written()
        await for_each(sessions, client.turn, at_once)
        await checkpoint(client)
        return f"{(client.node.bytes_written() - before) / len(sessions) / 1000:.1f} KB"

    async def checkpoint(client: Client) -> None:
        await client.ask("PUT", "/v1/sessions/erased", {})
        await client.ask("DELETE", "/v1/sessions/erased")

    if bed.redis:
        return "only for SQLite"
    await bed.store_sessions(range(STORED_SESSIONS))
    drawn = [
        f"s{number:06}" for number in random.Random(0).sample(range(STORED_SESSIONS), 2 * MEASURED_TURNS)
    ]
    figures = []
    async with bed.node() as client:
        for at_once, old in ((1, drawn[::2]), (AT_ONCE, drawn[1::2])):
            in_old, in_new = [
                await written(client, names, at_once) for names in (old, [f"{name}-new" for name in old])
            ]
            figures.append(f"{at_once} at a time, {in_old} in a stored session and {in_new} in a new one")
    return "; ".join(figures)


async def full_mailbox(bed: Bed) -> str:
    """Another session has the only slot. `/compact` waits for an activation, and takes no message out."""

    def spent_s(client: Client) -> float:
        return client.node.cpu_s() + bed.redis_info("used_cpu_sys", "used_cpu_user")

    async def cpu_ms(client: Client, work: Callable[[], Awaitable[object]]) -> float:
        await work()  # The first activation reads what has come since the last.
        before = spent_s(client)
        for _ in range(TRIES):
            await work()
        return (spent_s(client) - before) * 1000 / TRIES

    async def measure(client: Client, count: int, size: int) -> str:
        path, message = "/v1/sessions/full", {"text": "x" * size, "mode": "queue"}
        await for_each(range(count), lambda _: client.ask("POST", f"{path}/messages", message), 8)
        listing, one, activation = [
            await cpu_ms(client, work)
            for work in (
                partial(client.ask, "GET", "/v1/sessions"),
                partial(client.ask, "GET", path),
                partial(client.ask, "POST", f"{path}/commands", {"text": "/compact"}),
            )
        ]
        assert (await client.ask("GET", path))["pending"] == count
        await client.ask("DELETE", path)
        return f"{count} of {size} bytes: list {listing:.1f}, get {one:.1f}, activate {activation:.1f} ms"

    figures = []
    settings = {"server.max_running_turns": 1, "sessions.mailbox_limit": 10_000}
    for objects in ({}, {"store.objects": (bed.folder / "objects").as_uri()}) if bed.redis else ({},):
        async with bed.node(settings | objects) as client:
            await client.ask("POST", "/v1/sessions/slow/messages", {"text": "drip:60"})
            await client.wait_for("slow", "turn.started")
            figures += ["with objects"] * len(objects) + [await measure(client, *box) for box in MAILBOXES]
            await client.ask("DELETE", "/v1/sessions/slow")
    return "; ".join(figures)


async def claim_among_tenants(bed: Bed) -> str:
    """Each tenant has a session under a lease, so none is due."""

    async def measure() -> str:
        medians = []
        async with open_store(StoreSettings(url=bed.store_url)) as store:
            for tenants in (range(1), range(1, TENANTS)):
                async with trio.open_nursery() as posts:
                    for number in tenants:
                        posts.start_soon(store.post, Address(f"t{number}", "s"), Post(b"mail", agent="a"))
                while await store.claim(128, 3600, {}):
                    pass
                medians.append(await _median_ms(partial(store.claim, 128, 3600, {})))
        return f"a claim that finds nothing takes {medians[0]:.2f} ms, and {medians[1]:.2f} ms with {TENANTS}"

    return "only for SQLite" if bed.redis else await asyncio.to_thread(trio.run, measure)


async def _median_ms(work: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(TRIES):
        started = time.perf_counter()
        await work()
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000
