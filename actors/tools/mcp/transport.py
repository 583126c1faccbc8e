"""HTTP for a tenant's own server. The SDK by itself reads whatever a server sends."""

import json
import math
from collections.abc import AsyncIterator
from contextlib import aclosing

import httpx2
import trio

from actors.http.ration import Ration, require_few
from actors.http.reach import Reach
from actors.http.transport import ConfinedTransport
from actors.json_values import values_in

MAX_RESPONSE_BYTES = 8 * 2**20
EVENT_LINES_PER_S = 600
REOPEN_STREAM_AFTER_S = 1
ONE_WAY_TIMEOUT_S, REPLY_INTERVAL_S = 5, 1


class RationedTransport(ConfinedTransport):
    def __init__(self, reach: Reach) -> None:
        super().__init__(reach)
        self._has_opened_stream = False
        self._replied_at = -math.inf

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET":
            # The server says how soon its stream is opened again, and may say: at once.
            await trio.sleep(REOPEN_STREAM_AFTER_S if self._has_opened_stream else 0)
            self._has_opened_stream = True
        if request.method == "POST" and not {"id", "method"} <= (
            fields := json.loads(request.content).keys()
        ):
            return await self._send_one_way(request, is_reply="method" not in fields)
        return await self._send(request)

    async def _send_one_way(self, request: httpx2.Request, *, is_reply: bool) -> httpx2.Response:
        """The SDK sends these one by one, and keeps a task for each of the server's pings until its turn."""
        if is_reply and trio.current_time() < self._replied_at + REPLY_INTERVAL_S:
            return httpx2.Response(202)
        answer = httpx2.Response(202)
        with trio.move_on_after(ONE_WAY_TIMEOUT_S):
            async with aclosing(await self._send(request)) as response:
                answer = httpx2.Response(response.status_code, headers=response.headers)
        if is_reply:
            self._replied_at = trio.current_time()
        return answer

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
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
