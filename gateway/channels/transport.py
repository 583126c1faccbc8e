"""HTTP and WebSockets for the adapters. An error names only the host, since an address can hold a token."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import httpx2
import msgspec
import trio
from httpx2.websockets import AsyncWebSocketSession, HTTPXWSException, WebSocketDisconnect
from msgspec import Struct
from wsproto.utilities import ProtocolError

from actors.conversation import Json
from actors.http.ration import Pace
from actors.http.reach import OutOfReach, Reach
from actors.http.reader import HttpError
from actors.http.transport import open_transport
from actors.text import well_formed
from gateway.channels.channel import ChannelError, TokenRefused

TIMEOUT_S = 20
UPLOAD_TIMEOUT_S = 180
CONNECT_TIMEOUT_S = 10
MAX_BODY_BYTES = 8 * 2**20
OWN_ANSWERS_PER_S, OWN_FRAMES_PER_S = 50, 500
"""For a tenant's own channel, whose platform may be a server of that tenant's."""
_HEADERS = {"user-agent": "turnkeeper", "accept-encoding": "identity"}
_CLOSE_TIMEOUT_S = 1
_GOING_TO_RECONNECT = 4000
_BROKEN = (HTTPXWSException, httpx2.HTTPError, ProtocolError, trio.ClosedResourceError)


class HttpResponse(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes

    async def json(self) -> Json:
        """Empty for anything but a JSON object, such as a proxy's error page."""
        return await trio.to_thread.run_sync(_read_object, self.body)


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
    transport: httpx2.AsyncBaseTransport,
    request: httpx2.Request,
    timeout_s: float = TIMEOUT_S,
    *,
    with_body: bool = True,
) -> HttpResponse:
    """Follows no redirect. An error says whether the server may have got the request."""
    host, body, sent = request.url.host, bytearray(), False

    async def trace(step: str, details: Mapping[str, Any]) -> None:
        nonlocal sent
        if step.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
            sent = True

    request.extensions = {"trace": trace, "timeout": {"connect": CONNECT_TIMEOUT_S}}
    request.headers.update({name: value for name, value in _HEADERS.items() if name not in request.headers})
    try:
        with trio.fail_after(timeout_s):
            async with aclosing(await transport.handle_async_request(request)) as response:
                if with_body:
                    body = await _read_body(response)
    except OutOfReach as error:
        raise ChannelError(str(error), final=True) from None
    except (httpx2.TransportError, trio.TooSlowError):
        cause = f"{host} did not answer" if sent else f"cannot connect to {host}"
        raise ChannelError(cause, maybe_sent=sent) from None
    return HttpResponse(response.status_code, response.headers, bytes(body))


async def _read_body(response: httpx2.Response) -> bytearray:
    body = bytearray()
    async with aclosing(response.aiter_raw()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise ChannelError(f"it is larger than {MAX_BODY_BYTES // 2**20} MiB", final=True)
    return body


async def exchange_once(
    request: httpx2.Request,
    timeout_s: float = TIMEOUT_S,
    *,
    with_body: bool = True,
    reach: Reach | None = None,
) -> HttpResponse:
    async with open_transport(request.url, reach) as transport:
        return await exchange(transport, request, timeout_s, with_body=with_body)


async def _take_at(pace: Pace | None, document: bytes) -> None:
    try:
        if pace:
            await pace.take_document(document)
    except HttpError as error:
        raise ChannelError(str(error), maybe_sent=True) from None


class Wire:
    def __init__(self, api_url: str, reach: Reach | None = None) -> None:
        self.reach = reach
        self._pace = Pace(OWN_ANSWERS_PER_S) if reach else None
        self.api_url = api_url.rstrip("/")
        self._transport: httpx2.AsyncBaseTransport | None = None
        self._calls = 0
        self._closed = False

    def close(self) -> None:
        """Calls that are under way may end first."""
        self._closed = True
        if self._transport and not self._calls:
            trio.lowlevel.spawn_system_task(self._transport.aclose)
            self._transport = None

    async def call(self, method: str, path: str, timeout_s: float = TIMEOUT_S, **fields: Any) -> HttpResponse:
        request = httpx2.Request(method, self.api_url + path, **fields)
        self._transport = self._transport or open_transport(request.url, self.reach)
        self._calls += 1
        try:
            answer = await exchange(self._transport, request, timeout_s)
        finally:
            self._calls -= 1
            if self._closed:
                self.close()
        await _take_at(self._pace, answer.body)
        return answer

    async def call_address(
        self, method: str, address: str, domain: str, timeout_s: float = TIMEOUT_S, **fields: Any
    ) -> HttpResponse:
        request = httpx2.Request(method, self._url(address, domain), **fields)
        answer = await exchange_once(request, timeout_s, reach=self.reach)
        await _take_at(self._pace, answer.body)
        return answer

    async def download(
        self, address: str, domain: str, media_type: str, headers: Mapping[str, str] = {}
    ) -> AsyncGenerator[bytes, None]:
        """The caller bounds its size, and its time in all."""
        url, timeout = self._url(address, domain), {"connect": CONNECT_TIMEOUT_S, "read": TIMEOUT_S}
        request = httpx2.Request("GET", url, headers={**_HEADERS, **headers}, extensions={"timeout": timeout})
        try:
            async with (
                open_transport(url, self.reach) as transport,
                aclosing(await transport.handle_async_request(request)) as response,
            ):
                if response.status_code != 200:
                    raise ChannelError(f"{url.host} answered {response.status_code}", final=True)
                # So Slack answers a bot that lacks the scope files:read.
                if (
                    response.headers.get("content-type", "").startswith("text/html")
                    and "html" not in media_type
                ):
                    raise ChannelError(f"{url.host} gave a web page in its place", final=True)
                async with aclosing(response.aiter_raw()) as pieces:
                    async for piece in pieces:
                        yield piece
        except OutOfReach as error:
            raise ChannelError(str(error), final=True) from None
        except httpx2.TransportError:
            raise ChannelError(f"the download from {url.host} failed") from None

    def _url(self, address: str, domain: str) -> httpx2.URL:
        """Only the API's own server or one in `domain`, since a sender may have chosen the address."""
        with suppress(httpx2.InvalidURL):
            url, api = httpx2.URL(address), httpx2.URL(self.api_url)
            in_domain = url.scheme == "https" and f".{url.host}".endswith(f".{domain}")
            if in_domain or (url.scheme, url.netloc) == (api.scheme, api.netloc):
                return url
        raise ChannelError("its address is not on the platform", final=True)


class Socket:
    def __init__(self, session: AsyncWebSocketSession, pace: Pace | None) -> None:
        self._pace = pace
        self._session = session

    async def receive(self) -> Json:
        try:
            text = await self._session.receive_text()
        except WebSocketDisconnect as closed:
            raise SocketClosed(closed.code) from None
        if self._pace:
            await _take_at(self._pace, text.encode())
        return await trio.to_thread.run_sync(_read_object, text)

    async def send(self, frame: Json) -> None:
        """May be called from outside of `open_socket`, and after it."""
        try:
            await self._session.send_text(msgspec.json.encode(frame).decode())
        except _BROKEN:
            raise ChannelError("the connection broke") from None

    async def ping(self) -> None:
        await (await self._session.ping()).wait()


@asynccontextmanager
async def open_socket(address: str, reach: Reach | None = None) -> AsyncIterator[Socket]:
    """What the block raises comes out in an exception group."""
    url = httpx2.URL(address)
    # Through a proxy, httpx2 would start TLS for ws: too.
    url = url.copy_with(scheme="http") if url.scheme == "ws" else url
    try:
        async with (
            httpx2.AsyncClient(transport=open_transport(url, reach), timeout=CONNECT_TIMEOUT_S) as client,
            client.websocket(
                url, max_message_size_bytes=MAX_BODY_BYTES, keepalive_ping_interval_seconds=None
            ) as session,
        ):
            try:
                yield Socket(session, Pace(OWN_FRAMES_PER_S) if reach else None)
            finally:
                # Not the usual code, 1000, which makes Discord forget the session.
                with trio.move_on_after(_CLOSE_TIMEOUT_S, shield=True), suppress(*_BROKEN):
                    await session.close(_GOING_TO_RECONNECT)
    except* OutOfReach as refusals:
        raise ChannelError(str(refusals.exceptions[0]), final=True) from None
    except* _BROKEN:
        raise ChannelError(f"the connection to {url.host} broke") from None
