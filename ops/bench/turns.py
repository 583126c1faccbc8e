"""What a turn costs, and how soon one is taken over."""

import asyncio
import time
from datetime import datetime

from ops.bench.bed import Bed, Client, for_each
from ops.rig.stand_in import CHUNKS

SESSIONS, TURNS_PER_SESSION, ROUNDS = 32, 10, 5
TAKEOVERS = 3


async def cpu_for_a_turn(bed: Bed) -> str:
    async with bed.node() as client:
        await _converse(client, "warm-up")
        cpu_s, started = client.node.cpu_s(), time.monotonic()
        await for_each(range(ROUNDS * SESSIONS), lambda number: _converse(client, f"s{number}"), SESSIONS)
        turns = ROUNDS * SESSIONS * TURNS_PER_SESSION
        cpu_ms, rate = (client.node.cpu_s() - cpu_s) * 1000 / turns, turns / (time.monotonic() - started)
    return f"{cpu_ms:.1f} ms of CPU for a streamed turn ({turns} turns, {rate:.0f} a second)"


async def takeover(bed: Bed) -> str:
    delays = []
    for number in range(TAKEOVERS):
        async with bed.node() as doomed:
            await doomed.ask("POST", f"/v1/sessions/s{number}/messages", {"text": "wait:8"})
            await doomed.wait_for(f"s{number}", "turn.started")
            async with bed.node(name="b") as survivor:
                await asyncio.sleep(0.17 * number)
                doomed.node.kill()
                killed_at, resumed = time.time(), await survivor.wait_for(f"s{number}", "turn.resumed")
                delays.append(datetime.fromisoformat(resumed["at"]).timestamp() - killed_at)
                await survivor.ask("DELETE", f"/v1/sessions/s{number}")
    return f"resumed {min(delays):.1f} to {max(delays):.1f} s after kill -9, with a lease_ttl of 5 s"


async def _converse(client: Client, session: str) -> None:
    body = {"model": "default", "stream": True, "messages": [{"role": "user", "content": "Hello."}]}
    for _ in range(TURNS_PER_SESSION):
        async with client.http.post(
            "/v1/chat/completions", json=body, headers={"x-session-id": session}
        ) as response:
            answer = await response.text()
        if answer.count("word") != CHUNKS or not answer.endswith("[DONE]\n\n"):
            raise RuntimeError(f"an incomplete answer: {answer[-300:]}")
