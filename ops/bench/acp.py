"""What we add to the first token of an ACP agent whose process is warm."""

import asyncio
import json
import statistics
import sys
import time
from asyncio.subprocess import PIPE

from ops.bench.bed import Bed
from ops.bench.latency import TRIES
from ops.rig import acp_agent

COMMAND = [sys.executable, "-I", acp_agent.__file__]
PROMPT = {"sessionId": "s", "prompt": [{"type": "text", "text": "Hello."}]}


async def first_token(bed: Bed) -> str:
    through, direct = [], []
    settings = {
        "agents.default.model": None,
        "agents.default.engine": "acp",
        "agents.default.command": COMMAND,
    }
    agent = await asyncio.create_subprocess_exec(*COMMAND, stdin=PIPE, stdout=PIPE)
    assert agent.stdin and agent.stdout
    async with bed.node(settings) as client:
        for number in range(1 + TRIES):
            started = time.monotonic()
            async with client.answering("s"):
                through.append(time.monotonic() - started)
            request = {"jsonrpc": "2.0", "id": number, "method": "session/prompt", "params": PROMPT}
            started = time.monotonic()
            agent.stdin.write(json.dumps(request).encode() + b"\n")
            await agent.stdout.readuntil(b"word00")
            direct.append(time.monotonic() - started)
            await agent.stdout.readuntil(b"end_turn")
    agent.stdin.close()
    await agent.wait()
    # The first turn starts the process.
    added_ms = (statistics.median(through[1:]) - statistics.median(direct[1:])) * 1000
    return f"{added_ms:.1f} ms added to the median of {TRIES} turns"
