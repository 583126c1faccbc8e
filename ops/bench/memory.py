"""What memory adds to a turn, and what a search costs."""

import asyncio
import random
import string
import time
from contextlib import AsyncExitStack
from datetime import datetime
from statistics import mean, median

import trio

from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from gateway.memory.notebook import MAX_NOTES, Note, encode
from gateway.sessions.belongings import Owner, belonging
from ops.bench.bed import Bed, Client, for_each

ROUNDS, SESSIONS, TURNS_PER_SESSION, SEARCHES = 9, 16, 10, 20
PAUSE_S = 0.2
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
    """Searches in full memories and in small ones take turns. Their difference is the search's."""

    async def cost_ms(person: str, session: str) -> tuple[float, float]:
        """The node's CPU for the turn, and the time from the call's start to its result."""
        message = {"text": f"Now recall:{_WORDS[0]} {_WORDS[30]} {_WORDS[900]}", "sender": person}
        cpu_s = client.node.cpu_s()
        await client.ask("POST", f"/v1/sessions/{session}/messages", message)
        await asyncio.sleep(PAUSE_S)
        await client.wait_for(session, "turn.ended")
        cpu_s = client.node.cpu_s() - cpu_s
        began, ended = [await client.wait_for(session, f"tool.{edge}") for edge in ("started", "finished")]
        if '"id"' not in ended["output"]:
            raise RuntimeError(f"the search gave: {ended['output']}")
        took = datetime.fromisoformat(ended["at"]) - datetime.fromisoformat(began["at"])
        return cpu_s * 1000, took.total_seconds() * 1000

    async def slowest_answer_ms(person: str, session: str) -> float:
        searching, slowest = asyncio.create_task(cost_ms(person, session)), 0.0
        while not searching.done():
            began = time.monotonic()
            await client.ask("GET", "/healthz")
            slowest = max(slowest, time.monotonic() - began)
        await searching
        return slowest * 1000

    counts = {"small": USUAL_NOTES, "full": MAX_NOTES}
    owners = {Owner("sender", name): count for name, count in counts.items()}
    await asyncio.to_thread(trio.run, _store_notes, bed.store_url, owners)
    async with bed.node({"agents.default.tools": ["memory"]}) as client:
        await cost_ms("full", "warm-up")
        costs = [[await cost_ms(name, f"{name}-{nth}") for name in counts] for nth in range(SEARCHES)]
        waits = [
            [await slowest_answer_ms(name, f"{name}.{nth}") for name in counts] for nth in range(SEARCHES)
        ]
    added_ms = mean(full[0] - small[0] for small, full in costs)
    small_ms, full_ms = map(median, zip(*waits, strict=True))
    return (
        f"{added_ms:.0f} ms of CPU, and {median(full[1] for _, full in costs):.0f} ms from call to result;"
        f" another request took up to {full_ms:.0f} ms, against {small_ms:.0f} ms with {USUAL_NOTES} notes"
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
