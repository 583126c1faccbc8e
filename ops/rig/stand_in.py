"""A chat completions server that answers in 20 chunks. The last message can ask for more:

wait:SECONDS before the first chunk, drip:SECONDS between chunks, run:COMMAND for a call of the shell,
recall:WORDS for a search of the memory, and hang,
after which `GET /abandoned` gives the time at which the connection was closed.
"""

import asyncio
import json
import logging
import re
import socket
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

CHUNKS = 20


def frame(delta: dict[str, object], finish: str | None = None, **fields: object) -> bytes:
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


WORDS = [frame({"content": f"word{number:02} "}) for number in range(CHUNKS)]
END = frame({}, "stop", usage={"prompt_tokens": 7500, "completion_tokens": CHUNKS}) + b"data: [DONE]\n\n"

_abandoned: asyncio.Queue[float] = asyncio.Queue()


async def complete(request: web.Request) -> web.StreamResponse:
    last_message = (await request.read()).rpartition(b'{"role":')[2].decode()
    asked = dict(re.findall(r'\b(wait|drip|run|recall|hang):?([\d.]+|[^"]*)', last_message.partition("}")[0]))
    if "wait" in asked:
        await asyncio.sleep(float(asked["wait"]))
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    if "run" in asked or "recall" in asked:
        function = {"name": "shell", "arguments": json.dumps({"command": asked.get("run")})}
        if "recall" in asked:
            function = {
                "name": "memory",
                "arguments": json.dumps({"action": "search", "text": asked["recall"]}),
            }
        await response.write(frame({"tool_calls": [{"index": 0, "id": "call", "function": function}]}))
    for word in WORDS:
        await response.write(word)
        if "drip" in asked:
            await asyncio.sleep(float(asked["drip"]))
        if "hang" in asked:
            try:
                await asyncio.Event().wait()
            finally:
                _abandoned.put_nowait(time.monotonic())
    await response.write_eof(END)
    return response


async def next_abandoned(request: web.Request) -> web.Response:
    return web.json_response(await _abandoned.get())


@asynccontextmanager
async def serve(routes: Iterable[web.RouteDef]) -> AsyncIterator[int]:
    """Gives the port."""
    app = web.Application(client_max_size=2**26)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # Aborted calls are routine here.
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    await web.SockSite(runner, listener, backlog=4096).start()
    try:
        yield listener.getsockname()[1]
    finally:
        await runner.cleanup()


async def main() -> None:
    async with serve(
        [web.post("/v1/chat/completions", complete), web.get("/v1/abandoned", next_abandoned)]
    ) as port:
        print(port, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
