"""Many jobs: at rest, and all due at once. One job under a flood of events."""

import asyncio
import hmac
import time
from datetime import UTC, datetime, timedelta

from ops.bench.bed import WATCH_S, Bed, for_each

IDLE_JOBS, DUE_JOBS = 10_000, 1000
EVENTS, EVENT_BYTES = 4500, 6000
SECRET = "0123456789abcdef"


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


async def triggers(bed: Bed) -> str:
    """The job runs meanwhile, and its turns' CPU is counted too."""

    async def deliver(number: int) -> None:
        body = b'{"number": %d, "text": "%s"}' % (number, b"x" * EVENT_BYTES)
        signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
        headers = {"x-github-delivery": f"d{number}", "x-hub-signature-256": signature}
        async with client.http.post("/hooks/default/j", data=body, headers=headers, raise_for_status=True):
            pass

    def clocks() -> tuple[float, float, float]:
        return time.monotonic(), client.node.cpu_s(), bed.redis_info("used_cpu_user", "used_cpu_sys")

    async def flood(numbers: range) -> str:
        before = clocks()
        await for_each(numbers, deliver)
        queued = (await client.ask("GET", "/v1/jobs/j"))["queued"]
        wall_s, node_s, redis_s = ((now - then) / EVENTS for now, then in zip(clocks(), before, strict=True))
        cpu = f"{1000 * node_s:.2f} ms of CPU each" + (
            f" and {1000 * redis_s:.2f} in Redis" if redis_s else ""
        )
        return f"{1 / wall_s:.0f} a second at {cpu}, until {queued} waited"

    async with bed.node() as client:
        job = {"prompt": "Triage.", "trigger": {"scheme": "github", "secret": SECRET}}
        await client.ask("PUT", "/v1/jobs/j", job)
        return "; then ".join([await flood(range(start, start + EVENTS)) for start in (0, EVENTS)])
