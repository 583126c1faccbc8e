"""What the streams of pages cost."""

import asyncio

import aiohttp

from ops.bench.bed import Bed, for_each

STREAMS = 2000
HISTORY = [(f"h{number}", ("user", "assistant")[number % 2], "Some words. " * 80) for number in range(20)]


def _request(number: int) -> tuple[str, dict[str, object]]:
    """The two protocols in turn, each with a history as a page sends it."""
    session, said = f"s{number}", [*HISTORY, ("m", "user", "hang")]
    if number % 2:
        plain = [{"id": name, "role": role, "content": text} for name, role, text in said]
        return "/v1/ag-ui/default", {"threadId": session, "runId": "r", "messages": plain}
    parts = [
        {"id": name, "role": role, "parts": [{"type": "text", "text": text}]} for name, role, text in said
    ]
    return "/v1/ai-sdk/default", {"id": session, "messages": parts}


async def open_streams(bed: Bed) -> str:
    """The turns are opened first, and stall in mid-answer. So the second rise in memory is the streams'."""
    streams: list[aiohttp.ClientResponse] = []

    async def open_turn(number: int) -> None:
        await client.ask("POST", f"/v1/sessions/s{number}/messages", {"id": "m", "text": "hang"})
        await client.wait_for(f"s{number}", "turn.started")

    async def open_stream(number: int) -> None:
        path, body = _request(number)
        streams.append(stream := await client.http.post(path, json=body, raise_for_status=True))
        await stream.content.readuntil(b"word00")

    async with bed.node({"server.max_running_turns": STREAMS}) as client:
        await client.turn("warm-up")
        memory_mb = [client.node.memory_mb()]
        for phase in (open_turn, open_stream):
            await for_each(range(STREAMS), phase, at_once=16)
            await asyncio.sleep(2)
            memory_mb.append(client.node.memory_mb())
        share = await client.share_of_a_core()
        still_open = sum(not stream.content.is_eof() for stream in streams)
        for stream in streams:
            stream.close()
    turn_kb, stream_kb = (1000 * (memory_mb[n + 1] - memory_mb[n]) / STREAMS for n in (0, 1))
    return (
        f"{still_open} of {STREAMS} open, {stream_kb + turn_kb:.0f} KB each, of which its turn takes"
        f" {turn_kb:.0f} KB, {share:.0%} of a core while they wait"
    )
