"""Many jobs: at rest, and all due at once."""

import asyncio
from datetime import UTC, datetime, timedelta

from ops.bench.bed import WATCH_S, Bed, for_each

IDLE_JOBS, DUE_JOBS = 10_000, 1000


async def idle(bed: Bed) -> str:
    async with bed.node() as client:
        without = await client.share_of_a_core()
        job = {"schedule": {"every": "30d"}, "prompt": "Hello."}
        await for_each(range(IDLE_JOBS), lambda number: client.ask("PUT", f"/v1/jobs/j{number}", job))
        with_jobs = await client.share_of_a_core()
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
