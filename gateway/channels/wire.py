"""HTTP and WebSockets for the adapters. An error names only the host, since an address can hold a token."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
import msgspec
import trio
from httpx2.websockets import AsyncWebSocketSession, HTTPXWSException, WebSocketDisconnect
from msgspec import Struct
from wsproto.utilities import ProtocolError

from actors.http.client import CONNECT_TIMEOUT_S, Connections, NotConnected, tls_context
from actors.http.reader import HttpError
from actors.models.conversation import Json
from actors.models.reply import well_formed
from gateway.channels.channel import ChannelError, TokenRefused

TIMEOUT_S = 20
MAX_BODY_BYTES = 8 * 2**20
_CLOSE_TIMEOUT_S = 1
_GOING_TO_RECONNECT = 4000
_BROKEN = (HTTPXWSException, httpx2.HTTPError, ProtocolError, trio.ClosedResourceError)


class Answer(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Json:
        """Empty for anything but a JSON object, such as a proxy's error page."""
        return _read_object(self.body)


def _read_object(data: str | bytes) -> Json:
    # Not msgspec, which would refuse all of it for half of a surrogate pair that someone has typed.
    with suppress(ValueError, RecursionError):
        if isinstance(found := well_formed(json.loads(data)), dict):
            return found
    return {}


class SocketClosed(ChannelError):
    def __init__(self, code: int) -> None:
        super().__init__(f"the platform closed the connection, with code {code}")
        self.code = code


def refusal(status: int, cause: str, retry_after_s: float | None = None) -> ChannelError:
    """What a status that is no success means for a call."""
    if status == 401:
        return TokenRefused(cause)
    if status in (408, 409, 429, 503):
        return ChannelError(cause, throttled=status in (429, 503), retry_after_s=retry_after_s)
    unclear = status >= 500 or status < 300
    return ChannelError(cause, final=not unclear, maybe_sent=unclear, retry_after_s=retry_after_s)


async def exchange(
    connections: Connections, request: httpx2.Request, timeout_s: float = TIMEOUT_S, *, with_body: bool = True
) -> Answer:
    host, body, target = request.url.host, bytearray(), request.url.raw_path
    try:
        with trio.fail_after(timeout_s):
            async with connections.send(request.method, target, request.headers, request.read()) as (
                head,
                reader,
            ):
                while with_body and reader.in_body:
                    body += await reader.body()
                    if len(body) > MAX_BODY_BYTES:
                        raise ChannelError(f"it is larger than {MAX_BODY_BYTES // 2**20} MiB", final=True)
    except NotConnected:
        raise ChannelError(f"cannot connect to {host}") from None
    except (HttpError, trio.TooSlowError):
        raise ChannelError(f"{host} did not answer", maybe_sent=True) from None
    return Answer(head.status, head.headers, bytes(body))


class Wire:
    def __init__(self, api_url: str) -> None:
        self.api_url = api_url.rstrip("/")
        self._connections = Connections(httpx2.URL(api_url))

    def close(self) -> None:
        self._connections.close()

    async def call(self, method: str, path: str, timeout_s: float = TIMEOUT_S, **fields: Any) -> Answer:
        return await exchange(
            self._connections, httpx2.Request(method, self.api_url + path, **fields), timeout_s
        )

    async def download(self, address: str, domain: str, headers: Mapping[str, str] | None = None) -> bytes:
        """Only from the API's own server or from `domain`, since a sender may have chosen the address."""
        url, api = httpx2.URL(address), httpx2.URL(self.api_url)
        in_domain = url.scheme == "https" and f".{url.host}".endswith(f".{domain}")
        if not in_domain and (url.scheme, url.netloc) != (api.scheme, api.netloc):
            raise ChannelError("it is not stored on the platform", final=True)
        answer = await exchange(
            Connections(url, keep_alive=False), httpx2.Request("GET", url, headers=headers)
        )
        if answer.status != 200:
            raise ChannelError(f"{url.host} answered {answer.status}", final=True)
        return answer.body


class Socket:
    def __init__(self, session: AsyncWebSocketSession) -> None:
        self._session = session

    async def receive(self) -> Json:
        try:
            return _read_object(await self._session.receive_text())
        except WebSocketDisconnect as closed:
            raise SocketClosed(closed.code) from None

    async def send(self, frame: Json) -> None:
        """May be called from outside of `open_socket`, and after it."""
        try:
            await self._session.send_text(msgspec.json.encode(frame).decode())
        except _BROKEN:
            raise ChannelError("the connection broke") from None

    async def ping(self) -> None:
        await (await self._session.ping()).wait()


@asynccontextmanager
async def open_socket(address: str) -> AsyncIterator[Socket]:
    """What the block raises comes out in an exception group."""
    try:
        async with (
            httpx2.AsyncClient(verify=tls_context(), timeout=CONNECT_TIMEOUT_S) as client,
            client.websocket(
                address, max_message_size_bytes=MAX_BODY_BYTES, keepalive_ping_interval_seconds=None
            ) as session,
        ):
            try:
                yield Socket(session)
            finally:
                # Not the usual code, 1000, which makes Discord forget the session.
                with trio.move_on_after(_CLOSE_TIMEOUT_S, shield=True), suppress(*_BROKEN):
                    await session.close(_GOING_TO_RECONNECT)
    except* _BROKEN:
        raise ChannelError(f"the connection to {httpx2.URL(address).host} broke") from None
