"""Fairness among tenants, and listing among many sessions."""

import asyncio
import statistics
import time
from datetime import datetime

from ops.bench.bed import Bed, Client, for_each

TENANTS, BACKLOG, FLOODED_SESSIONS, SLOTS, PROBES = 500, 10_000, 200, 2, 10


async def fairness(bed: Bed) -> str:
    settings = {f"tenants.t{number}.keys": [f"key-{number}"] for number in range(TENANTS)}
    async with bed.node(settings | {"server.max_running_turns": SLOTS}) as client:

        async def post(tenant: int, session: str, text: str) -> None:
            await client.ask(
                "POST", f"/v1/sessions/{session}/messages", {"text": text, "mode": "queue"}, f"key-{tenant}"
            )

        await for_each(range(1, TENANTS), lambda tenant: post(tenant, "earlier", "Hello."))
        await client.wait_for("earlier", "turn.ended", f"key-{TENANTS - 1}")
        await for_each(
            range(BACKLOG + 500), lambda number: post(0, f"s{number % FLOODED_SESSIONS}", "wait:0.3")
        )
        waits = []
        for tenant in range(1, PROBES + 1):
            await asyncio.sleep(0.07 * tenant)
            await post(tenant, "probe", "Hello.")
            accepted_at = time.time()
            waits.append(
                (accepted_at, _time(await client.wait_for("probe", "turn.started", f"key-{tenant}")))
            )
        sessions = (await client.ask("GET", "/v1/sessions?limit=1000", key="key-0"))["sessions"]
        starts = []
        for session in sessions:
            page = await client.ask("GET", f"/v1/sessions/{session['id']}/events", key="key-0")
            starts += [_time(event) for event in page["events"] if event["type"] == "turn.started"]
    ahead = max(sum(accepted < start < started for start in starts) for accepted, started in waits)
    waiting = sum(session["pending"] for session in sessions)
    return f"at most {ahead} of the flood's turns began ahead of a quiet tenant's ({waiting} still waiting)"


async def listing(bed: Bed) -> str:
    medians = []
    for first, last in ((0, 1000), (1000, 100_000)):
        await bed.store_sessions(range(first, last))
        async with bed.node() as client:
            medians.append(
                statistics.median([await _time_a_page(client, n * last // 250) for n in range(200)])
            )
    return (
        f"a page of 100 takes {medians[0]:.2f} ms among 1,000 sessions, and {medians[1]:.2f} ms among 100,000"
    )


async def _time_a_page(client: Client, after: int) -> float:
    started = time.perf_counter()
    page = await client.ask("GET", f"/v1/sessions?after=s{after:06}")
    assert len(page["sessions"]) == 100
    return (time.perf_counter() - started) * 1000


def _time(event: dict[str, str]) -> float:
    return datetime.fromisoformat(event["at"]).timestamp()
