"""What tenants that have no work cost: an idle node, and a takeover."""

import asyncio
import time
from datetime import datetime

import msgspec
import trio

from gateway.config.build.store import open_store
from gateway.config.schema import Limits, StoreSettings
from gateway.tenants.directory import ApiKey, Tenant, digest_of, document_of
from ops.bench.bed import WATCH_S, Bed, for_each
from persistence.address import Address
from persistence.concurrently import map_concurrently

FEW, MANY, INTERRUPTED, TAKEOVERS = 10, 10_000, 100, 3


async def idle_and_takeover(bed: Bed) -> str:
    if not bed.redis:
        return "SQLite has one node"
    async with bed.node() as client:
        await client.turn("original")
    idle = []
    for first, last in (0, FEW), (FEW, MANY):
        await asyncio.to_thread(trio.run, _add_tenants, bed.store_url, range(first, last))
        idle.append(f"with {last} tenants, {await _idle_cost(bed)}")
    delays = [await _takeover(bed, number) for number in range(TAKEOVERS)]
    return (
        f"idle {'; '.join(idle)}. The last of {INTERRUPTED} tenants' turns resumed"
        f" {min(delays):.1f} to {max(delays):.1f} s after kill -9, with a lease_ttl of 5 s"
    )


async def _add_tenants(store_url: str, numbers: range) -> None:
    """Each as the API makes it, with a session that has had a turn."""

    async def add(number: int) -> None:
        tenant = Tenant(Limits(agents=("default",)), (ApiKey("k", digest_of(f"key-{number}")),))
        await store.write_document(document_of(f"t{number}"), msgspec.json.encode(tenant))
        await store.load_actor(Address(f"t{number}", "earlier"), snapshot)
        await store.load_parts(Address(f"t{number}", "earlier"), log.entries, {})

    async with open_store(StoreSettings(url=store_url)) as store:
        original = Address("default", "original")
        snapshot, log = await store.snapshot(original), await store.read_log(original, 0, 1000)
        await map_concurrently(add, numbers)


async def _idle_cost(bed: Bed) -> str:
    async with bed.node({"store.objects": (bed.folder / "objects").as_uri()}) as client:
        await asyncio.sleep(3 * WATCH_S)  # It looks once at each tenant that has been written to.
        commands, cpu_s = bed.redis_info("total_commands_processed"), client.node.cpu_s()
        await asyncio.sleep(WATCH_S)
        commands, cpu_s = bed.redis_info("total_commands_processed") - commands, client.node.cpu_s() - cpu_s
    return f"{commands / WATCH_S:.0f} commands a second and {cpu_s / WATCH_S:.1%} of a core"


async def _takeover(bed: Bed, number: int) -> float:
    session, keys = f"s{number}", [f"key-{tenant}" for tenant in range(0, MANY, MANY // INTERRUPTED)]

    async def begin(key: str) -> None:
        await doomed.ask("POST", f"/v1/sessions/{session}/messages", {"text": "wait:60"}, key)
        await doomed.wait_for(session, "turn.started", key)

    async with bed.node() as doomed:
        await for_each(keys, begin)
        async with bed.node(name="b") as survivor:
            await asyncio.sleep(0.17 * number)
            doomed.node.kill()
            killed_at = time.time()
            resumed = [await survivor.wait_for(session, "turn.resumed", key) for key in keys]
            await for_each(keys, lambda key: survivor.ask("DELETE", f"/v1/sessions/{session}", key=key))
    return max(datetime.fromisoformat(event["at"]).timestamp() for event in resumed) - killed_at
