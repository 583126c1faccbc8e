"""What prices and budgets add to a turn."""

import asyncio
from statistics import median

import trio

from actors.session.usage import account_of, today
from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from ops.bench.bed import Bed, Client, for_each
from persistence.shares import PAGE

SESSIONS, TURNS_PER_SESSION, ROUNDS, SENDERS = 32, 10, 7, 100_000
_PRICED: dict[str, object] = {"models.main.price.input": 3, "models.main.price.output": 15}
_LIMITS = ("spend_per_day", "spend_per_month", "sender_spend_per_day", "sender_messages_per_minute")
_CROWDED = f"with {SENDERS} senders"
_CASES = {
    "with no price": ("default", {}),
    "priced": ("default", _PRICED),
    "under all four limits": ("default", _PRICED | {f"tenants.default.{name}": 10**6 for name in _LIMITS}),
    _CROWDED: ("crowded", _PRICED | {f"tenants.crowded.{name}": 10**6 for name in _LIMITS}),
}


async def cpu_for_a_turn(bed: Bed) -> str:
    """The cases take turns, so that a change in the machine's speed falls on them all."""
    await asyncio.to_thread(trio.run, _add_senders, bed.store_url)
    figures: dict[str, list[float]] = {case: [] for case in _CASES}
    for number in range(ROUNDS):
        for index, (case, (tenant, settings)) in enumerate(_CASES.items()):
            async with bed.node(settings) as client:
                client.http.headers["x-tenant"] = tenant
                token = (await client.ask("POST", "/v1/tokens", {"sender": "ada"}))["token"]
                client.http.headers["authorization"] = f"Bearer {token}"
                figures[case].append(await _cpu_ms(client, f"{number}-{index}"))
    return "CPU for a turn: " + ", ".join(f"{median(ms):.2f} ms {case}" for case, ms in figures.items())


async def _cpu_ms(client: Client, run: str) -> float:
    async def converse(session: object) -> None:
        for _ in range(TURNS_PER_SESSION):
            await client.turn(f"{run}-{session}")

    await converse("warm-up")
    before_s = client.node.cpu_s()
    await for_each(range(SESSIONS), converse, SESSIONS)
    return (client.node.cpu_s() - before_s) * 1000 / (SESSIONS * TURNS_PER_SESSION)


async def _add_senders(store_url: str) -> None:
    used = {"input": 7500, "output": 20, "priced": 7520, "cost": 22_800_000, "ended:answered": 1}
    async with open_store(StoreSettings(url=store_url)) as store:
        for start in range(0, SENDERS, PAGE):
            shares = {account_of("sender", f"user-{number}"): used for number in range(start, start + PAGE)}
            await store.load_shares("crowded", today().toordinal(), shares)
