"""Accepts connections, and serves each one's requests in turn."""

import errno
import selectors
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from typing import Self

import msgspec
import structlog
import trio

from actors.alarm import Alarm
from actors.http.reader import HttpError, HttpHead, Malformed, Reader
from actors.http.tcp import TcpStream
from gateway.http.arrivals import Arrivals
from gateway.http.errors import bad_request
from gateway.http.exchange import Exchange

KEEP_ALIVE_S = 75
STALLED_CLIENT_S = 60
CLOSING_GRACE_S = 0.25
BACKLOG = 0xFFFF
"""The kernel lowers it to the most that it allows."""

Handler = Callable[[Exchange], Awaitable[None]]


class Port:
    """Listening sockets, which several servers and processes can share. Making them blocks."""

    def __init__(self, host: str, port: int) -> None:
        self._sockets: list[socket.socket] = []
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        for family, *_, address in dict.fromkeys(found):
            try:
                self._sockets.append(socket.create_server(address, family=family, backlog=BACKLOG))
            except OSError as error:
                if error.errno != errno.EAFNOSUPPORT:  # A name may have an IPv6 address, and the host none.
                    self.close()
                    raise
        if not self._sockets:
            raise OSError(errno.EAFNOSUPPORT, "Address family not supported")
        host, port = self._sockets[0].getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def listeners(self) -> list[trio.SocketListener]:
        """Copies, which stay open until they are closed themselves."""
        return [trio.SocketListener(trio.socket.from_stdlib_socket(one.dup())) for one in self._sockets]

    def close(self) -> None:
        for one in self._sockets:
            one.close()


class HttpServer:
    def __init__(self, listeners: Sequence[trio.abc.Listener[trio.SocketStream]], url: str) -> None:
        self.url = url
        self.on_load: Callable[[int], None] = lambda connections: None
        self._listeners = list(listeners)
        self._streams: set[TcpStream] = set()
        self._idle: set[TcpStream] = set()
        """Between two requests. A new connection is not idle: its first request is on its way."""
        self._keeps_alive = True
        self._closes_idle = False
        self._accepting = trio.CancelScope()
        self._closed = trio.Event()

    @classmethod
    async def listen(cls, host: str, port: int) -> Self:
        with closing(await trio.to_thread.run_sync(Port, host, port)) as bound:
            return cls(bound.listeners(), bound.url)

    async def serve(self, handle: Handler) -> None:
        async def on_connection(accepted: trio.SocketStream) -> None:
            self._streams.add(stream := TcpStream(accepted))
            self.on_load(len(self._streams))
            try:
                with suppress(HttpError, OSError):
                    await self._serve_connection(stream, handle, arrivals)
            except Exception:
                structlog.get_logger().exception("connection.crashed")
            finally:
                stream.socket.close()
                self._streams.remove(stream)
                self.on_load(len(self._streams))

        with selectors.DefaultSelector() as selector:
            async with trio.open_nursery() as background:
                background.start_soon((arrivals := Arrivals(selector)).run)
                async with trio.open_nursery() as connections:
                    with self._accepting:
                        await trio.serve_listeners(
                            on_connection, self._listeners, handler_nursery=connections
                        )
                background.cancel_scope.cancel()
        self._closed.set()

    def end_keep_alive(self) -> None:
        """From now on, each response tells its client to connect anew."""
        self._keeps_alive = False

    def close_idle(self) -> None:
        """And every other connection, once its response has ended."""
        self._keeps_alive, self._closes_idle = False, True
        for stream in self._idle:
            stream.socket.close()

    async def discard(self) -> None:
        """In place of serving."""
        for listener in self._listeners:
            await listener.aclose()

    async def close(self, end_waits: Callable[[], None]) -> None:
        """Gives responses under way a moment to finish, then closes every socket."""
        self._accepting.cancel()
        self.close_idle()
        with trio.move_on_after(CLOSING_GRACE_S):
            await self._closed.wait()
        end_waits()
        with trio.move_on_after(CLOSING_GRACE_S):
            await self._closed.wait()
        for stream in self._streams:
            stream.socket.close()

    async def _serve_connection(self, stream: TcpStream, handle: Handler, arrivals: Arrivals) -> None:
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            stream.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_CLIENT_S * 1000)
        reader = Reader(stream, of_requests=True)
        while True:
            try:
                exchange = Exchange(stream, reader, await self._next_request(stream, reader), arrivals)
            except Malformed as error:
                refusal = msgspec.json.encode(bad_request(f"the request: {error}").body)
                exchange = Exchange(stream, reader, HttpHead({}, "1.1", keep_alive=False), arrivals)
                return await exchange.respond(400, {"content-type": "application/json"}, refusal)
            exchange.keep_alive &= self._keeps_alive
            await handle(exchange)
            if not exchange.keep_alive or self._closes_idle:
                return None
            self._idle.add(stream)

    async def _next_request(self, stream: TcpStream, reader: Reader) -> HttpHead:
        (timeout := Alarm(stream.socket.close)).set(KEEP_ALIVE_S)
        try:
            if reader.has_more:  # Requests that were sent together must not keep other tasks waiting.
                await trio.lowlevel.checkpoint()
            return await reader.head()
        finally:
            timeout.clear()
            self._idle.discard(stream)
