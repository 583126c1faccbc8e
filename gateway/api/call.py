"""One HTTP request and its response, on plain ASGI."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import msgspec
import trio
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from actors.session.mail import SESSION_NAME
from gateway.api.errors import ApiError, bad_request
from gateway.assembly import Gateway
from gateway.tenants.directory import Caller
from persistence.store import Address

MAX_BODY_BYTES = 8 * 2**20
BODY_TIMEOUT_S = 120
DISCARD_TIMEOUT_S = 2
KEEP_ALIVE_INTERVAL_S = 15
_NOBODY = Caller("", "")
_STREAM_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


@dataclass(frozen=True)
class Services:
    gateway: Gateway
    waits: dict[trio.CancelScope, Caller] = field(default_factory=dict)

    def end_waits(self) -> None:
        """At shutdown: lets requests that wait on a session say so, before their sockets close."""
        for wait in self.waits:
            wait.cancel()

    def end_revoked_waits(self) -> None:
        for wait, caller in self.waits.items():
            if not self.gateway.directory.is_valid(caller):
                wait.cancel()


class Call:
    def __init__(self, services: Services, scope: Scope, receive: Receive, send: Send) -> None:
        self.gateway = gateway = services.gateway
        self.store, self.router, self.directory = gateway.store, gateway.router, gateway.directory
        self.config = gateway.configuration.current
        self._waits = services.waits
        self.headers = Headers(scope=scope)
        self.caller = _NOBODY
        self.path: Mapping[str, str] = {}
        self.responded = False
        self._receive = receive
        self._send = send
        self._body_read = self._finished = False
        self._last_write = trio.current_time()

    @property
    def tenant(self) -> str:
        return self.caller.tenant

    @property
    def wants_stream(self) -> bool:
        return "text/event-stream" in self.headers.get("accept", "")

    @property
    def session(self) -> Address:
        return self.session_named(self.path["session"])

    def session_named(self, name: str) -> Address:
        if not SESSION_NAME.fullmatch(name):
            raise bad_request("session: a name is 1 to 200 of A-Z a-z 0-9 . _ : @ -")
        return Address(self.tenant, name)

    async def read_body(self) -> bytes:
        body = bytearray()
        with trio.move_on_after(BODY_TIMEOUT_S):
            while not self._body_read:
                body += await self._read_chunk()
                if len(body) > MAX_BODY_BYTES:
                    raise ApiError(413, "too_large", f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB")
            return bytes(body)
        raise ApiError(408, "timeout", f"the body did not arrive within {BODY_TIMEOUT_S} s")

    async def respond(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> None:
        is_text = isinstance(body, str)
        data = str(body).encode() if is_text else msgspec.json.encode(body)
        headers = {
            "content-type": "text/plain; charset=utf-8" if is_text else "application/json",
            "content-length": str(len(data)),
            **(headers or {}),
        }
        # Most clients read nothing until they have sent everything, and would see only a reset.
        if not self._body_read:
            with trio.move_on_after(DISCARD_TIMEOUT_S):
                while not self._body_read and await self._discard():
                    pass
        await self._start(status, headers)
        if self._body_read:
            await self.write(data, last=True)
            return
        # hypercorn cannot finish a response while its queue of unread chunks is full.
        async with self.until_disconnect():
            await self.write(data, last=True)

    async def finish(self) -> None:
        """Ends a stream that its handler has left open."""
        if self.responded and not self._finished:
            await self.write(b"", last=True)

    async def start_event_stream(self) -> None:
        await self._start(200, _STREAM_HEADERS)

    async def write(self, data: bytes, *, last: bool = False) -> None:
        """With nothing to write, an event stream gets a comment now and then, which keeps proxies open."""
        now = trio.current_time()
        if not data and not last and now - self._last_write >= KEEP_ALIVE_INTERVAL_S:
            data = b": keep-alive\n\n"
        if data or last:
            self._last_write, self._finished = now, last
            await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    @asynccontextmanager
    async def until_disconnect(self) -> AsyncIterator[None]:
        """Cancels the block if the client goes away, its key is revoked, or the daemon shuts down."""

        async def watch() -> None:
            while await self._discard():
                pass
            nursery.cancel_scope.cancel()

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(watch)
                self._waits[nursery.cancel_scope] = self.caller
                if self.caller is not _NOBODY and not self.directory.is_valid(self.caller):
                    nursery.cancel_scope.cancel()
                try:
                    yield
                finally:
                    del self._waits[nursery.cancel_scope]
                nursery.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _start(self, status: int, headers: Mapping[str, str]) -> None:
        self.responded = True
        raw = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def _read_chunk(self) -> bytes:
        message = await self._receive()
        self._body_read = not message.get("more_body")
        if message["type"] == "http.disconnect":
            raise bad_request("the connection closed before the body was whole")
        return bytes(message["body"])

    async def _discard(self) -> bool:
        """Drops one message from the client. False if it has gone."""
        message = await self._receive()
        self._body_read = not message.get("more_body")
        return bool(message["type"] != "http.disconnect")


def sse(data: object, event_id: int | None = None) -> bytes:
    frame = b"data: %s\n\n" % msgspec.json.encode(data)
    return frame if event_id is None else b"id: %d\n%s" % (event_id, frame)
