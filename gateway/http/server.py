"""Accepts connections, and serves each one's requests in turn."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

import msgspec
import structlog
import trio

from actors.http.reader import HttpError, HttpHead, Malformed, Reader
from gateway.http.errors import bad_request
from gateway.http.exchange import Exchange

KEEP_ALIVE_S = 75
STALLED_CLIENT_S = 60
CLOSING_GRACE_S = 0.25

Handler = Callable[[Exchange], Awaitable[None]]


class HttpServer:
    def __init__(self, listeners: list[trio.SocketListener]) -> None:
        self._listeners = listeners
        self._streams: set[trio.SocketStream] = set()
        self._idle: set[trio.SocketStream] = set()
        self._accepting = trio.CancelScope()
        self._closed = trio.Event()

    @classmethod
    async def listen(cls, host: str, port: int) -> Self:
        return cls(await trio.open_tcp_listeners(port, host=host))

    @property
    def url(self) -> str:
        host, port = self._listeners[0].socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def serve(self, handle: Handler) -> None:
        async def on_connection(stream: trio.SocketStream) -> None:
            self._streams.add(stream)
            try:
                with suppress(HttpError, OSError):
                    await self._serve_connection(stream, handle)
            except Exception:
                structlog.get_logger().exception("connection.crashed")
            finally:
                self._streams.remove(stream)
                self._idle.discard(stream)

        async with trio.open_nursery() as connections:
            with self._accepting:
                await trio.serve_listeners(on_connection, self._listeners, handler_nursery=connections)
        self._closed.set()

    async def close(self, end_waits: Callable[[], None]) -> None:
        """Gives responses under way a moment to finish, then closes every socket."""
        self._accepting.cancel()
        for stream in self._idle:
            stream.socket.close()
        with trio.move_on_after(CLOSING_GRACE_S):
            await self._closed.wait()
        end_waits()
        with trio.move_on_after(CLOSING_GRACE_S):
            await self._closed.wait()
        for stream in self._streams:
            stream.socket.close()

    async def _serve_connection(self, stream: trio.SocketStream, handle: Handler) -> None:
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_CLIENT_S * 1000)
        reader = Reader(stream, of_requests=True)
        while not self._accepting.cancel_called and (head := await self._next_request(stream, reader)):
            await handle(exchange := Exchange(stream, reader, head))
            if not exchange.keep_alive:
                return

    async def _next_request(self, stream: trio.SocketStream, reader: Reader) -> HttpHead | None:
        self._idle.add(stream)
        try:
            with trio.move_on_after(KEEP_ALIVE_S):
                return await reader.head()
        except Malformed as error:
            refusal = msgspec.json.encode(bad_request(f"the request: {error}").body)
            exchange = Exchange(stream, reader, HttpHead({}, "1.1", keep_alive=False))
            await exchange.respond(400, {"content-type": "application/json"}, refusal)
        finally:
            self._idle.remove(stream)
        return None
