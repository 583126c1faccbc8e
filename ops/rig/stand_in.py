"""A chat completions server that answers in 20 chunks: at once, or after a message's "wait:SECONDS"."""

import asyncio
import json
import logging
import re
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

CHUNKS = 20


def frame(delta: dict[str, object], finish: str | None = None, **fields: object) -> bytes:
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


WORDS = [frame({"content": f"word{number:02} "}) for number in range(CHUNKS)]
END = frame({}, "stop", usage={"prompt_tokens": 7500, "completion_tokens": CHUNKS}) + b"data: [DONE]\n\n"


async def complete(request: web.Request) -> web.StreamResponse:
    if wait := re.search(rb"wait:([\d.]+)", (await request.read())[-200:]):
        await asyncio.sleep(float(wait[1]))
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for word in WORDS:
        await response.write(word)
    await response.write_eof(END)
    return response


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
    async with serve([web.post("/v1/chat/completions", complete)]) as port:
        print(port, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
