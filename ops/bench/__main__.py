"""The daemon's CPU for a streamed turn, with 32 sessions at once."""

import asyncio
import tempfile
import time
from pathlib import Path

import aiohttp

from ops.rig.processes import HEADERS, Node, stand_in
from ops.rig.stand_in import CHUNKS

SESSIONS, TURNS_PER_SESSION, ROUNDS = 32, 10, 5
SYSTEM_PROMPT = "You are careful and brief. " * 1111


async def converse(http: aiohttp.ClientSession, session: str) -> None:
    body = {"model": "default", "stream": True, "messages": [{"role": "user", "content": "Hello."}]}
    for _ in range(TURNS_PER_SESSION):
        async with http.post(
            "/v1/chat/completions", json=body, headers={"x-session-id": session}
        ) as response:
            answer = await response.text()
        if answer.count("word") != CHUNKS or not answer.endswith("[DONE]\n\n"):
            raise RuntimeError(f"an incomplete answer: {answer[-300:]}")


async def measure(node: Node) -> None:
    async with aiohttp.ClientSession(node.url, headers=HEADERS) as http:
        await converse(http, "warm-up")
        cpu_s, started = node.cpu_s(), time.monotonic()
        for round_ in range(ROUNDS):
            await asyncio.gather(*(converse(http, f"s{round_}-{number}") for number in range(SESSIONS)))
        turns = ROUNDS * SESSIONS * TURNS_PER_SESSION
        cpu_ms, rate = (node.cpu_s() - cpu_s) * 1000 / turns, turns / (time.monotonic() - started)
    print(
        f"CPU for a streamed turn, {SESSIONS} sessions: {cpu_ms:.2f} ms ({turns} turns, {rate:.0f} a second)"
    )


with (
    tempfile.TemporaryDirectory() as folder,
    stand_in() as model_url,
    Node(Path(folder), "a", model_url, {"agents.default.system": SYSTEM_PROMPT}) as node,
):
    asyncio.run(measure(node))
