"""Accepts connections, and leaves HTTP to hypercorn.

`hypercorn.trio.serve` would let one connection's exception end the daemon, and would wait for ever
at shutdown on a client that has stopped reading. So the sockets are kept here.
"""

import logging
import socket
from collections.abc import Callable
from typing import Any, Self, cast

import structlog
import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from starlette.types import ASGIApp

KEEP_ALIVE_S = 75
STALLED_CLIENT_S = 60
CLOSING_GRACE_S = 0.25


class HttpServer:
    def __init__(self, listeners: list[trio.SocketListener]) -> None:
        self._listeners = listeners
        self._context = WorkerContext(max_requests=None)
        self._streams: set[trio.SocketStream] = set()
        self._accepting = trio.CancelScope()
        self._closed = trio.Event()
        self._config = Config()
        self._config.keep_alive_timeout = KEEP_ALIVE_S
        self._config.keep_alive_max_requests = 2**31
        self._config.include_server_header = False
        self._config.errorlog = logging.getLogger("hypercorn")

    @classmethod
    async def listen(cls, host: str, port: int) -> Self:
        return cls(await trio.open_tcp_listeners(port, host=host))

    @property
    def url(self) -> str:
        host, port = self._listeners[0].socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def serve(self, app: ASGIApp) -> None:
        async def on_connection(stream: trio.SocketStream) -> None:
            self._streams.add(stream)
            try:
                if hasattr(socket, "TCP_USER_TIMEOUT"):
                    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_CLIENT_S * 1000)
                wrapper, state = ASGIWrapper(cast(Any, app)), cast(Any, {})
                await TCPServer(wrapper, self._config, self._context, state, cast(Any, stream))
            except Exception:
                structlog.get_logger().exception("connection.crashed")
            finally:
                self._streams.remove(stream)

        async with trio.open_nursery() as connections:
            with self._accepting:
                await trio.serve_listeners(on_connection, self._listeners, handler_nursery=connections)
        self._closed.set()

    async def close(self, end_waits: Callable[[], None]) -> None:
        """Gives responses under way a moment to finish, then closes every socket."""
        self._accepting.cancel()
        await self._context.terminated.set()
        with trio.move_on_after(CLOSING_GRACE_S):
            await self._closed.wait()
        end_waits()
        with trio.move_on_after(CLOSING_GRACE_S):
            await self._closed.wait()
        for stream in self._streams:
            stream.socket.close()
