"""A chat completions server that answers at once, in 20 chunks. It prints its port and serves."""

import asyncio
import json
import socket

from aiohttp import web

CHUNKS = 20


def frame(delta: dict[str, object], finish: str | None = None, **fields: object) -> bytes:
    chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


WORDS = [frame({"content": f"word{number:02} "}) for number in range(CHUNKS)]
END = frame({}, "stop", usage={"prompt_tokens": 7500, "completion_tokens": CHUNKS}) + b"data: [DONE]\n\n"


async def complete(request: web.Request) -> web.StreamResponse:
    await request.read()
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for word in WORDS:
        await response.write(word)
    await response.write_eof(END)
    return response


async def main() -> None:
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    await web.SockSite(runner, listener, backlog=4096).start()
    print(listener.getsockname()[1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
