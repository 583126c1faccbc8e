"""What tenants' own definitions cost a node: while they are away, and when one comes back."""

import asyncio
import statistics
import time
from datetime import UTC, datetime

import msgspec
import trio

from gateway.config.build.store import open_store
from gateway.config.schema import Config, Limits, StoreSettings
from gateway.config.server import ServerSettings
from gateway.definitions import stored
from gateway.tenants import directory
from gateway.tenants.vault import Vault
from ops.bench.bed import Bed, Client
from persistence.concurrently import map_concurrently

TENANTS, STARTS, VISITS = 10_000, 5, 20
SECRET_KEY = "the-secret-key-of-the-bench"
PROMPT = "You answer for this shop alone. " * 125


async def many_definitions(bed: Bed) -> str:
    empty = await _idle_node(bed)
    await asyncio.to_thread(trio.run, _add_tenants, bed.store_url, bed.model_url)
    full = await _idle_node(bed)
    async with bed.node({"server.secret_key": SECRET_KEY}) as client:
        first, again = [
            statistics.median([await _turn_ms(client, number, session) for number in range(VISITS)])
            for session in ("first", "again")
        ]
        began_at = time.perf_counter()
        for number in range(VISITS):
            await client.ask("PUT", f"/v1/tenants/t{number}", {"messages_per_minute": 60})
        change_ms = (time.perf_counter() - began_at) / VISITS * 1000
    return (
        f"{TENANTS} tenants add {full[0] - empty[0]:.2f} s to the start and {full[1] - empty[1]:.0f} MB."
        f" A tenant's first turn takes {first:.0f} ms and its second {again:.0f} ms."
        f" Changing a tenant takes {change_ms:.0f} ms"
    )


async def _idle_node(bed: Bed) -> tuple[float, float]:
    """The medians of the seconds to its start, and of its megabytes."""
    seconds, megabytes = [], []
    for _ in range(STARTS):
        began_at = time.perf_counter()
        async with bed.node({"server.secret_key": SECRET_KEY}) as client:
            seconds.append(time.perf_counter() - began_at)
            await asyncio.sleep(2)
            megabytes.append(client.node.memory_mb())
    return statistics.median(seconds), statistics.median(megabytes)


async def _turn_ms(client: Client, number: int, session: str) -> float:
    body = {"model": "shop", "messages": [{"role": "user", "content": session}]}
    began_at = time.perf_counter()
    await client.ask("POST", "/v1/chat/completions", body, f"key-{number}")
    return (time.perf_counter() - began_at) * 1000


async def _add_tenants(store_url: str, model_url: str) -> None:
    """Each as the API makes it, with a key, a model with a secret, and an agent with a prompt of 4 KB."""

    async def add(number: int) -> None:
        name, now = f"t{number}", datetime.now(UTC)
        limits = Limits(may_define=("agents", "models"), hosts=(model_url.split("/")[2],))
        tenant = directory.Tenant(limits, (directory.ApiKey("k", directory.digest_of(f"key-{number}"), now),))
        await store.write_document(directory.document_of(name), msgspec.json.encode(tenant))
        secret = (await vault.keyring_to_seal_with(name)).seal(f"sk-{number}")
        model = {"base_url": model_url, "model": "stand-in", "api_key": secret}
        entries = (
            stored.Definition("models", "own", model, 1, now),
            stored.Definition("agents", "shop", {"model": "own", "system": PROMPT}, 2, now),
        )
        await store.write_document(
            stored.document_of(name), msgspec.json.encode(stored.Definitions(2, entries))
        )

    async with open_store(StoreSettings(url=store_url)) as store:
        vault = Vault(store, Config(server=ServerSettings(secret_key=SECRET_KEY)))
        await map_concurrently(add, range(TENANTS))
