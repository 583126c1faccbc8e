"""What memory adds to a turn, and what a search costs."""

import asyncio
import random
import string
import time
from contextlib import AsyncExitStack
from datetime import datetime
from statistics import median

import trio

from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from gateway.memory.notebook import MAX_NOTES, Note, encode
from gateway.sessions.belongings import Owner, belonging
from ops.bench.bed import Bed, Client, for_each

ROUNDS, SESSIONS, TURNS_PER_SESSION, SEARCHES = 7, 16, 10, 12
USUAL_NOTES, WORDS_IN_A_NOTE = 50, 14
AGENTS = {"agents.default.tools": ["memory"], "agents.default.memory_scope": "tenant"}

_chance = random.Random(1)
_WORDS = ["".join(_chance.choices(string.ascii_lowercase, k=_chance.randint(2, 9))) for _ in range(6000)]
_TEXT = _chance.choices(_WORDS, [1 / rank for rank in range(1, 6001)], k=MAX_NOTES * WORDS_IN_A_NOTE)


async def cpu_for_a_turn(bed: Bed) -> str:
    """Three nodes take rounds in turn, so that the machine's noise falls on all alike."""

    async def one_round(client: Client, number: int) -> float:
        async def converse(session: int) -> None:
            for _ in range(TURNS_PER_SESSION):
                await client.turn(f"s{number}-{session}")

        before = client.node.cpu_s()
        await for_each(range(SESSIONS), converse)
        return (client.node.cpu_s() - before) * 1000 / (SESSIONS * TURNS_PER_SESSION)

    async with AsyncExitStack() as stack:
        clients = []
        for database, count in enumerate((0, USUAL_NOTES, MAX_NOTES)):
            url = (
                f"{bed.store_url.removesuffix('/0')}/{database}"
                if bed.redis
                else f"{bed.store_url}{database}"
            )
            await asyncio.to_thread(trio.run, _store_notes, url, {Owner("tenant"): count})
            settings = {"store.url": url, "server.state_dir": f"state{database}", **(AGENTS if count else {})}
            clients.append(await stack.enter_async_context(bed.node(settings, f"n{database}")))
        rounds = [[await one_round(client, number) for client in clients] for number in range(ROUNDS + 1)][1:]
    off, usual, full = (median(column) for column in zip(*rounds, strict=True))
    return (
        f"{off:.2f} ms of CPU a turn; {usual - off:+.2f} with {USUAL_NOTES} notes, {full - off:+.2f} if full"
    )


async def search(bed: Bed) -> str:
    """Each person's first search builds an index. Meanwhile the node is asked for its health."""

    async def took_ms(person: str, session: str) -> float:
        message = {"text": f"recall:{_WORDS[0]} {_WORDS[30]} {_WORDS[900]}", "sender": person}
        await client.ask("POST", f"/v1/sessions/{session}/messages", message)
        await client.wait_for(session, "turn.ended")
        began, ended = [await client.wait_for(session, f"tool.{edge}") for edge in ("started", "finished")]
        if ended["output"].count('"id"') < 20:
            raise RuntimeError(f"the search gave: {ended['output']}")
        return (
            datetime.fromisoformat(ended["at"]) - datetime.fromisoformat(began["at"])
        ).total_seconds() * 1000

    async def probe() -> None:
        while True:
            began = time.monotonic()
            await client.ask("GET", "/healthz")
            waits_ms.append((time.monotonic() - began) * 1000)
            await asyncio.sleep(0.002)

    people = [f"p{number}" for number in range(SEARCHES + 1)]
    await asyncio.to_thread(
        trio.run, _store_notes, bed.store_url, {Owner("sender", one): MAX_NOTES for one in people}
    )
    async with bed.node({"agents.default.tools": ["memory"]}) as client:
        await took_ms(people.pop(), "warm-up")
        waits_ms: list[float] = []
        probing = asyncio.create_task(probe())
        times = [[await took_ms(one, f"{one}-{nth}") for nth in range(2)] for one in people]
        probing.cancel()
    first, again = (median(column) for column in zip(*times, strict=True))
    waits_ms.sort()
    return (
        f"{first:.0f} ms at first and {again:.0f} ms again; other requests took {median(waits_ms):.1f} ms,"
        f" and 99% at most {waits_ms[len(waits_ms) * 99 // 100]:.1f} ms"
    )


async def _store_notes(store_url: str, counts: dict[Owner, int]) -> None:
    async with open_store(StoreSettings(url=store_url)) as store:
        for owner, count in counts.items():
            notes = [
                Note(
                    f"{number:08x}",
                    " ".join(_TEXT[number * WORDS_IN_A_NOTE : (number + 1) * WORDS_IN_A_NOTE]),
                )
                for number in range(count)
            ]
            await store.write_document(belonging("default", owner.digest, "memory"), encode(owner, notes))
