"""A response of JSON lines, which are made no faster than the client reads them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import NoReturn

import trio

from gateway.http.call import KEEP_ALIVE_INTERVAL_S, Call

MEDIA_TYPE = "application/x-ndjson"
BATCH_BYTES = 64 * 2**10
_HEARTBEAT = b'{"type":"heartbeat"}\n'
_HEADERS = {
    "content-type": MEDIA_TYPE,
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
}


@dataclass(frozen=True)
class JsonLines:
    lines: AsyncGenerator[bytes, None]
    """Each without its line break. If the first fails, the request is refused."""

    async def send(self, call: Call) -> None:
        async with aclosing(self.lines), call.until_disconnect() as tasks:
            first = await anext(self.lines)
            await call.start_stream(_HEADERS, _HEARTBEAT)
            await call.write(first + b"\n")
            if call.wants_body:
                tasks.start_soon(_keep_open, call)
                await self._send_rest(call)

    async def _send_rest(self, call: Call) -> None:
        batch = bytearray()
        async for line in self.lines:
            batch += line + b"\n"
            if len(batch) >= BATCH_BYTES:
                await call.write(bytes(batch))
                await trio.lowlevel.checkpoint()  # A write is shielded from cancellation.
                batch.clear()
        await call.write(bytes(batch))


async def _keep_open(call: Call) -> NoReturn:
    while True:
        await trio.sleep(KEEP_ALIVE_INTERVAL_S)
        await call.write(b"")
