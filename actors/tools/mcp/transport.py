"""HTTP for a tenant's own server. The SDK by itself reads whatever a server sends."""

import math
from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2
import trio

from actors.http.ration import Ration, require_few, values_in
from actors.http.reach import Reach
from actors.http.transport import ConfinedTransport

MAX_RESPONSE_BYTES = 8 * 2**20
EVENT_LINES_PER_S = 600
REOPEN_STREAM_AFTER_S = 1


class RationedTransport(ConfinedTransport):
    def __init__(self, reach: Reach) -> None:
        super().__init__(reach)
        self._has_opened_stream = False

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            # The server says how soon its stream is opened again, and may say: at once.
            await trio.sleep(REOPEN_STREAM_AFTER_S if self._has_opened_stream else 0)
            self._has_opened_stream = True
        request.headers["accept-encoding"] = "identity"
        response = await super().handle_async_request(request)
        headers = response.headers.copy()
        headers.pop("content-encoding", None)  # It would be unpacked after it has been counted.
        return httpx2.Response(
            response.status_code, headers=headers, stream=_Body(response), extensions=response.extensions
        )


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_stream = "text/event-stream" in self._response.headers.get("content-type", "").lower()
        ration, values = Ration(MAX_RESPONSE_BYTES, EVENT_LINES_PER_S if is_stream else math.inf), 0
        async with aclosing(self._response.aiter_raw()) as chunks:
            async for chunk in chunks:
                await ration.take(chunk)
                values = require_few(values + values_in(chunk))
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
