"""Many turns at once, many sessions at rest, and a long time at work."""

import asyncio
import itertools
import os
import random
import resource
import time

from ops.bench.bed import PATIENCE_S, Bed, Client
from ops.rig.stand_in import CHUNKS

OPEN_TURNS, OPENED_PER_S, IDLE_SESSIONS = 10_000, 150, 100_000
SPARE_DESCRIPTORS = 100
SOAK_S, SOAK_CLIENTS, SOAK_SAMPLES = float(os.environ.get("SOAK_MINUTES", 20)) * 60, 16, 10


async def open_turns(bed: Bed) -> str:
    """The model holds each answer back until all are open, so that all of them stream for the same 40 s.

    A turn with a client takes two descriptors. Those for which the hard limit has no room get no client.
    """
    with_client = resource.getrlimit(resource.RLIMIT_NOFILE)[1] - OPEN_TURNS - SPARE_DESCRIPTORS
    spare = asyncio.Semaphore(SPARE_DESCRIPTORS // 3)

    async def turn(number: int) -> None:
        await asyncio.sleep(number / OPENED_PER_S)
        wait_s = (OPEN_TURNS - number) / OPENED_PER_S + random.uniform(2, 4)
        session, text = f"s{number}", f"wait:{wait_s} drip:2"
        async with asyncio.timeout(wait_s + PATIENCE_S):
            if number < with_client:
                await client.turn(session, text)
                return
            async with spare:
                await client.ask("POST", f"/v1/sessions/{session}/messages", {"text": text})
            await asyncio.sleep(wait_s + 2 * CHUNKS + 5)
            async with spare:
                ended = await client.wait_for(session, "turn.ended")
            assert ended["text"].count("word") == CHUNKS, ended

    async with bed.node({"server.max_running_turns": OPEN_TURNS}) as client:
        turns = asyncio.gather(*map(turn, range(OPEN_TURNS)), return_exceptions=True)
        most_open = most_mb = 0.0
        while not turns.done():
            most_open = max(most_open, await client.metric("turnkeeper_running_turns"))
            most_mb = max(most_mb, client.node.memory_mb())
            await asyncio.wait([turns], timeout=1)
        lost = await client.metric("turnkeeper_leases_lost_total")
    failures = "".join(f"\n  {failure!r:.200}" for failure in [*filter(None, turns.result())][:3])
    return (
        f"{turns.result().count(None)} of {OPEN_TURNS} complete, {most_open:.0f} open at once,"
        f" {min(with_client, OPEN_TURNS)} with a client,"
        f" {lost:.0f} leases lost, at most {most_mb:.0f} MB{failures}"
    )


async def idle_sessions(bed: Bed) -> str:
    await bed.store_sessions(range(IDLE_SESSIONS))
    started = time.monotonic()
    async with bed.node() as client:
        await client.ask("GET", "/readyz")
        ready_s = time.monotonic() - started
        share = await client.share_of_a_core()
        return f"ready in {ready_s:.1f} s, then {client.node.memory_mb():.0f} MB and {share:.1%} of a core"


async def soak(bed: Bed) -> str:
    """Most sessions are new, so the cache fills and evicts."""
    fresh, samples, counted = itertools.count(), [], itertools.count()

    async def work(draw: random.Random) -> None:
        while len(samples) < SOAK_SAMPLES:
            session = f"s{next(fresh)}"
            for _ in range(draw.randint(1, 3)):
                await _mixed_turn(client, session, draw.random())
                next(counted)
            await asyncio.sleep(0.2)

    async def watch() -> None:
        for _ in range(SOAK_SAMPLES):
            await asyncio.sleep(SOAK_S / SOAK_SAMPLES)
            descriptors, tasks = (
                await client.metric("process_open_fds"),
                await client.metric("turnkeeper_tasks"),
            )
            samples.append((client.node.memory_mb(), descriptors, tasks))

    async with bed.node({"agents.default.tools": ["shell"]}) as client:
        await asyncio.gather(watch(), *(work(random.Random(seed)) for seed in range(SOAK_CLIENTS)))
    memory, descriptors, tasks = (
        " ".join(f"{value:.0f}" for value in row) for row in zip(*samples, strict=True)
    )
    done = f"{next(counted)} turns in {next(fresh)} sessions"
    return f"{done}. MB: {memory}. Descriptors: {descriptors}. Tasks: {tasks}"


async def _mixed_turn(client: Client, session: str, draw: float) -> None:
    if draw < 0.7:
        await client.turn(session, "run:echo done" if draw < 0.2 else "Hello.")
        return
    async with client.answering(session, "run:sleep 60" if draw < 0.8 else "drip:1"):
        await asyncio.sleep(0.05)
        await client.ask("POST", f"/v1/sessions/{session}/stop", {})
