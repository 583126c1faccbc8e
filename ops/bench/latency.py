"""How long things take: a first token, an abort, and a takeover."""

import asyncio
import statistics
import time
from contextlib import AsyncExitStack, nullcontext
from datetime import datetime

import aiohttp

from ops.bench.bed import SYSTEM_PROMPT, Bed

TRIES, TAKEOVERS = 300, 3


async def first_token(bed: Bed) -> str:
    through, direct = [], []
    body = {"messages": [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": "Hello."}]}
    async with bed.node() as client, aiohttp.ClientSession() as http:
        for number in range(TRIES):
            started = time.monotonic()
            async with client.answering(f"s{number // 10}"):
                through.append(time.monotonic() - started)
            started = time.monotonic()
            async with http.post(f"{bed.model_url}/chat/completions", json=body) as response:
                await response.content.readuntil(b"word00")
                direct.append(time.monotonic() - started)
                await response.read()
    added_ms = (statistics.median(through) - statistics.median(direct)) * 1000
    return f"{added_ms:.1f} ms added to the median of {TRIES} turns"


async def abort(bed: Bed) -> str:
    """SQLite serves one node, so there the request goes to the node that runs the turn."""
    delays = []
    async with bed.node() as runner, bed.node(name="b") if bed.redis else nullcontext(runner) as other:
        for number in range(TRIES):
            path, body = ("stop", {}) if number % 2 else ("messages", {"text": "No.", "mode": "redirect"})
            async with runner.answering(session := f"s{number}", "hang"):
                started = time.monotonic()
                await other.ask("POST", f"/v1/sessions/{session}/{path}", body)
            async with aiohttp.request("GET", f"{bed.model_url}/abandoned") as response:
                closed_at = await response.json()
            if (await runner.wait_for(session, "turn.started"))["node"] == "a":
                delays.append((closed_at - started) * 1000)
    return (
        f"median {statistics.median(delays):.1f} ms, p99 {statistics.quantiles(delays, n=100)[-1]:.1f} ms,"
        f" in {len(delays)} stops and redirects through {'another' if bed.redis else 'the same'} node"
    )


async def takeover(bed: Bed) -> str:
    delays = []
    for number in range(TAKEOVERS):
        async with bed.node() as doomed:
            await doomed.ask("POST", f"/v1/sessions/s{number}/messages", {"text": "wait:8"})
            await doomed.wait_for(f"s{number}", "turn.started")
            async with AsyncExitStack() as stack:
                survivor = await stack.enter_async_context(bed.node(name="b")) if bed.redis else None
                await asyncio.sleep(0.17 * number)
                doomed.node.kill()
                killed_at = time.time()
                # SQLite serves one node, so there the next starts only now.
                survivor = survivor or await stack.enter_async_context(bed.node(name="b"))
                resumed = await survivor.wait_for(f"s{number}", "turn.resumed")
                delays.append(datetime.fromisoformat(resumed["at"]).timestamp() - killed_at)
                await survivor.ask("DELETE", f"/v1/sessions/s{number}")
    return f"resumed {min(delays):.1f} to {max(delays):.1f} s after kill -9, with a lease_ttl of 5 s"
