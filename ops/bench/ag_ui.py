"""What a turn of an AG-UI agent costs us, beside one of our own."""

import asyncio
import json
import statistics

from aiohttp import web

from ops.bench.bed import PATIENCE_S, SYSTEM_PROMPT, Bed, Client
from ops.rig.stand_in import CHUNKS, END, WORDS, serve

OPEN_TURNS, WARM_UP_TURNS, ROUNDS, DRIP_S = 1000, 20, 3, 0.25


def _frame(kind: str, **fields: object) -> bytes:
    return f"data: {json.dumps({'type': kind, **fields})}\n\n".encode()


_STARTED = _frame("RUN_STARTED", threadId="t", runId="r") + _frame("TEXT_MESSAGE_START", messageId="m")
_WORDS = [_frame("TEXT_MESSAGE_CONTENT", messageId="m", delta=f"word{n:02} ") for n in range(CHUNKS)]
_USAGE = [{"inputTokens": 7500, "outputTokens": CHUNKS}]
_FINISHED = _frame("TEXT_MESSAGE_END", messageId="m") + _frame("RUN_FINISHED", usage=_USAGE)
_STREAMS = {"agent": [_STARTED, *_WORDS, _FINISHED], "chat/completions": [*WORDS, END]}


class _StandIn:
    """Plays the model and the agent at the same pace. It answers none of a round until all are open."""

    def __init__(self) -> None:
        self.all_open = asyncio.Barrier(1)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        await self.all_open.wait()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        *frames, last = _STREAMS[request.match_info["path"]]
        for frame in frames:
            await response.write(frame)
            await asyncio.sleep(DRIP_S)
        await response.write_eof(last)
        return response


async def cpu_for_a_turn(bed: Bed) -> str:
    """Each round is the first turn of as many new sessions. The engines take turns, on one node."""
    stand_in = _StandIn()

    async def round_ms(agent: str, name: object, turns: int) -> float:
        stand_in.all_open, before_s = asyncio.Barrier(turns), client.node.cpu_s()
        async with asyncio.timeout(PATIENCE_S):
            await asyncio.gather(*(_turn(client, agent, f"{agent}-{name}-{n}") for n in range(turns)))
        return (client.node.cpu_s() - before_s) * 1000 / turns

    async with serve([web.post("/{path:.*}", stand_in.answer)]) as port:
        settings = {
            "server.max_running_turns": OPEN_TURNS,
            "models.main.base_url": f"http://127.0.0.1:{port}",
            "agents.theirs.engine": "ag-ui",
            "agents.theirs.url": f"http://127.0.0.1:{port}/agent",
            "agents.theirs.system": SYSTEM_PROMPT,
        }
        spent_ms: dict[str, list[float]] = {"default": [], "theirs": []}
        async with bed.node(settings) as client:
            for agent in spent_ms:
                await round_ms(agent, "warm-up", WARM_UP_TURNS)
            for number in range(ROUNDS):
                for agent, rounds in spent_ms.items():
                    rounds.append(await round_ms(agent, number, OPEN_TURNS))
    ours, theirs = map(statistics.median, spent_ms.values())
    return (
        f"{theirs:.1f} ms of CPU an AG-UI turn and {ours:.1f} ms a built-in one, {theirs / ours:.2f} times"
        f" as much (medians of {ROUNDS} rounds, with {OPEN_TURNS} open at once)"
    )


async def _turn(client: Client, agent: str, session: str) -> None:
    body = {"model": agent, "stream": True, "messages": [{"role": "user", "content": "Hello."}]}
    async with client.http.post(
        "/v1/chat/completions", json=body, headers={"x-session-id": session}, raise_for_status=True
    ) as response:
        answer = await response.read()
    if answer.count(b"word") < CHUNKS or not answer.endswith(b"[DONE]\n\n"):
        raise RuntimeError(f"an incomplete answer: {answer[-300:]!r}")
