"""Many jobs: at rest, and all due at once."""

import asyncio
from datetime import UTC, datetime, timedelta

from ops.bench.bed import Bed, Client, for_each

IDLE_JOBS, DUE_JOBS, WATCH_S = 10_000, 1000, 10


async def idle(bed: Bed) -> str:
    async with bed.node() as client:
        without = await _share_of_a_core(client)
        job = {"schedule": {"every": "30d"}, "prompt": "Hello."}
        await for_each(range(IDLE_JOBS), lambda number: client.ask("PUT", f"/v1/jobs/j{number}", job))
        with_jobs = await _share_of_a_core(client)
    return f"{with_jobs:.1%} of a core with {IDLE_JOBS} jobs, and {without:.1%} with none"


async def due_together(bed: Bed) -> str:
    delays = []

    async def note_start(number: int) -> None:
        [run] = (await client.ask("GET", f"/v1/jobs/j{number}/runs"))["runs"]
        delays.append(
            datetime.fromisoformat((await client.wait_for(run["session"], "turn.started"))["at"]) - due
        )

    async with bed.node() as client:
        due = datetime.now(UTC) + timedelta(seconds=8)
        job = {"schedule": {"at": due.isoformat()}, "prompt": "Hello."}
        await for_each(range(DUE_JOBS), lambda number: client.ask("PUT", f"/v1/jobs/j{number}", job))
        await asyncio.sleep((due - datetime.now(UTC)).total_seconds() + WATCH_S)
        await for_each(range(DUE_JOBS), note_start)
    return f"the last of {len(delays)} turns began {max(delays).total_seconds():.1f} s after they were due"


async def _share_of_a_core(client: Client) -> float:
    await asyncio.sleep(1)
    before = client.node.cpu_s()
    await asyncio.sleep(WATCH_S)
    return (client.node.cpu_s() - before) / WATCH_S
