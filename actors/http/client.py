"""Kept-alive connections to one server, through the environment's proxy if it names one."""

import base64
import functools
import ssl
import urllib.request
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import httpx2
import trio

from actors.http.ration import Ration
from actors.http.reach import Address, Reach
from actors.http.reader import HttpError, HttpHead, Reader, encode_head
from actors.http.tcp import TcpStream

MAX_IDLE_CONNECTIONS = 64
KEEP_ALIVE_S = 30
CONNECT_TIMEOUT_S = 10
NEXT_ADDRESS_AFTER_S = 3
MAX_RESPONSE_BYTES, MAX_LINES_PER_S = 64 * 2**20, 10_000
"""From a tenant's own server."""
_PIECE_BYTES = 2**20


class NotConnected(HttpError):
    """Nothing was sent."""


@functools.cache
def tls_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def proxy_for(url: httpx2.URL) -> httpx2.URL | None:
    direct = any(map(urllib.request.proxy_bypass, (url.host, url.netloc.decode())))
    proxy = (
        None if direct else urllib.request.getproxies().get("https" if url.scheme == "wss" else url.scheme)
    )
    return httpx2.URL(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


class _Connection:
    def __init__(self, socket: trio.socket.SocketType, stream: trio.abc.Stream, to: httpx2.URL) -> None:
        self.to = to
        """The server: by its name, or by the address that was checked."""
        self.checked: Sequence[Address] = ()
        self.socket = socket
        self.stream = stream
        self.reader = Reader(stream, of_requests=False)
        self.idle_since = 0.0

    async def send(self, head: bytes, body: bytes = b"") -> None:
        # A server may refuse a request, and close, before it has read all of it.
        with suppress(trio.BrokenResourceError):
            await self.stream.send_all(head + body[:_PIECE_BYTES])
            # No copy of a large body is made, and TLS encrypts only a piece at a time.
            for start in range(_PIECE_BYTES, len(body), _PIECE_BYTES):
                await trio.lowlevel.checkpoint()
                await self.stream.send_all(body[start : start + _PIECE_BYTES])

    async def response(self) -> HttpHead:
        while (head := await self.reader.head()).status < 200:
            await self.reader.body()
        return head


class Connections:
    def __init__(self, url: httpx2.URL, reach: Reach | None = None, *, keep_alive: bool = True) -> None:
        self._url = url
        self._reach = reach
        self._host = url.netloc.decode()
        self._proxy = proxy_for(url)
        self._idle: list[_Connection] = []
        self._closed = not keep_alive
        uses_tls = any(one and one.scheme == "https" for one in (url, self._proxy))
        self._tls = tls_context() if uses_tls else None

    @asynccontextmanager
    async def send(
        self, method: str, target: bytes, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[tuple[HttpHead, Reader]]:
        """Raises `HttpError` or `OutOfReach`. Leaving before the response's end closes the socket."""
        path, headers = target.decode(), {"host": self._host, "user-agent": "turnkeeper", **headers}
        headers["accept-encoding"] = "identity"
        if body or method != "GET":
            headers["content-length"] = str(len(body))
        connection, reusable = self._take_idle() or await self._connect(), False
        try:
            if self._reach:
                self._reach.check(self._url, connection.checked)
                connection.reader.before_parsing = Ration(MAX_RESPONSE_BYTES, MAX_LINES_PER_S).take
            if self._proxy and self._url.scheme == "http":
                path, headers = f"http://{connection.to.netloc.decode()}{path}", headers | _login(self._proxy)
            await connection.send(encode_head(f"{method} {path} HTTP/1.1", headers), body)
            del body  # A response may take minutes, and a prompt is large.
            yield (head := await connection.response()), connection.reader
            reusable = head.keep_alive and not (connection.reader.in_body or connection.reader.has_more)
        finally:
            if reusable and not self._closed and len(self._idle) < MAX_IDLE_CONNECTIONS:
                connection.idle_since = trio.current_time()
                self._idle.append(connection)
            else:
                connection.socket.close()

    def close(self) -> None:
        """Closes idle connections now, and those in use when their calls end."""
        self._closed = True
        while self._idle:
            self._idle.pop().socket.close()

    def _take_idle(self) -> _Connection | None:
        while self._idle:
            connection = self._idle.pop()
            # If there is anything to read, it is that the server has closed it.
            if (
                trio.current_time() - connection.idle_since < KEEP_ALIVE_S
                and not connection.socket.is_readable()
            ):
                return connection
            connection.socket.close()
        return None

    async def _connect(self) -> _Connection:
        try:
            with trio.fail_after(CONNECT_TIMEOUT_S):
                return await (self._open_within(self._reach) if self._reach else self._open(self._url))
        except (OSError, HttpError, trio.BrokenResourceError, trio.TooSlowError) as error:
            cause = error if isinstance(error, OSError | HttpError) else error.__cause__
            raise NotConnected(str(cause or "timed out")) from None

    async def _open_within(self, reach: Reach) -> _Connection:
        """Neither the system nor a proxy gets the name, which might lead elsewhere a second time."""
        *others, last = await reach.resolve(self._url)
        for address in others:
            with trio.move_on_after(NEXT_ADDRESS_AFTER_S), suppress(OSError, HttpError):
                return await self._open_at(address)
        return await self._open_at(last)

    async def _open_at(self, address: Address) -> _Connection:
        connection = await self._open(self._url.copy_with(host=str(address)))
        connection.checked = (address,)
        return connection

    async def _open(self, to: httpx2.URL) -> _Connection:
        first = self._proxy or to
        with ExitStack() as on_failure:
            tcp = TcpStream(await trio.open_tcp_stream(first.raw_host, _port(first)))
            on_failure.callback(tcp.socket.close)
            stream = await self._secured(tcp, self._proxy or self._url)
            if self._proxy and to.scheme == "https":
                await self._open_tunnel(_Connection(tcp.socket, stream, to), self._proxy)
                stream = await self._secured(stream, self._url)
            on_failure.pop_all()
            return _Connection(tcp.socket, stream, to)

    async def _secured(self, stream: trio.abc.Stream, url: httpx2.URL) -> trio.abc.Stream:
        if url.scheme != "https":
            return stream
        assert self._tls
        secured = trio.SSLStream(stream, self._tls, server_hostname=url.raw_host, https_compatible=True)
        await secured.do_handshake()
        return secured

    async def _open_tunnel(self, to_proxy: _Connection, proxy: httpx2.URL) -> None:
        place = to_proxy.to.netloc.decode() + ("" if self._url.port else ":443")
        await to_proxy.send(encode_head(f"CONNECT {place} HTTP/1.1", {"host": place} | _login(proxy)))
        if (head := await to_proxy.response()).status >= 300:
            raise HttpError(f"the proxy answered {head.status}")


def _port(url: httpx2.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _login(proxy: httpx2.URL) -> dict[str, str]:
    credentials = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
    return {"proxy-authorization": f"Basic {credentials}"} if proxy.userinfo else {}
