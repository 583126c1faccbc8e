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
    await bed.store_sessions(range(1000))
    async with bed.node() as client:
        among_few = await _time_pages(client, [f"after=s{n * 4:06}" for n in range(200)])
    await bed.store_sessions(range(1000, 100_000))
    async with bed.node() as client:
        by_name = await _time_pages(client, [f"after=s{n * 400:06}" for n in range(200)])
        owned = await _time_pages(client, [f"order=recent&owner=u{n}" for n in range(200)])
        busy = await _time_pages(client, ["order=recent&state=running"] * 20, size=0)
        failed = await _time_pages(client, ["order=recent&ending=failed"] * 20, size=0)
        of_agent = await _time_pages(client, ["order=recent&agent=other"] * 5, size=0)
        searched = await _time_pages(client, ["search=nowhere"] * 5, size=0)
    return (
        f"a page of 100 takes {among_few:.1f} ms among 1,000 sessions, and {by_name:.1f} ms among 100,000."
        f" There, one owner's most recent take {owned:.1f} ms, finding that none is running {busy:.1f} ms,"
        f" that none has failed {failed:.1f} ms, and that none has some agent {of_agent:.0f} ms."
        f" One request of a search that finds nothing takes {searched:.0f} ms"
    )


async def _time_pages(client: Client, queries: list[str], size: int = 100) -> float:
    times_ms = []
    for query in queries:
        started = time.perf_counter()
        page = await client.ask("GET", f"/v1/sessions?{query}")
        times_ms.append((time.perf_counter() - started) * 1000)
        assert len(page["sessions"]) == size
    return statistics.median(times_ms)


def _time(event: dict[str, str]) -> float:
    return datetime.fromisoformat(event["at"]).timestamp()
