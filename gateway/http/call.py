"""One call of the API: who makes it, and how it is answered."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar, TypeVarTuple

import msgspec
import trio

from actors.http.reader import HttpError
from actors.offload import offload
from actors.session.core.mail import SESSION_NAME
from actors.session.core.trace import TraceContext
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.http import json_body
from gateway.http.decoding_budget import DecodingBudget
from gateway.http.errors import ApiError, bad_request, forbidden, not_found
from gateway.http.exchange import Exchange
from gateway.ingress import Ingress
from gateway.sessions.kinds import NAME_PREFIXES, is_reserved
from gateway.tenants.directory import Caller, Directory
from gateway.tenants.tokens import EndUser
from gateway.user_ingress import UserIngress
from persistence.address import Address
from persistence.catalog import OWNER
from persistence.errors import UnknownActor
from persistence.store import Store

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

MAX_BODY_BYTES = 8 * 2**20
BODY_TIMEOUT_S = 120
KEEP_ALIVE_INTERVAL_S = 15
MAX_TRACE_HEADER_LENGTH = 512
_KEEP_ALIVE = b": keep-alive\n\n"
_PREFIXES = "at its start " + ", ".join(map(repr, NAME_PREFIXES.values()))
_NOBODY = Caller("", "")
_STREAM_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


@dataclass(frozen=True)
class Services:
    """What all calls share."""

    store: Store
    ingress: Ingress
    directory: Directory
    configuration: Configuration
    waits: dict[trio.CancelScope, Caller] = field(default_factory=dict)
    decoding_budgets: dict[str, DecodingBudget] = field(default_factory=lambda: defaultdict(DecodingBudget))

    def end_waits(self) -> None:
        """At shutdown: lets requests that wait on a session say so, before their sockets close."""
        for wait in self.waits:
            wait.cancel()

    def end_revoked_waits(self) -> None:
        for wait, caller in self.waits.items():
            if not self.directory.is_valid(caller):
                wait.cancel()


class Call:
    def __init__(self, services: Services, exchange: Exchange) -> None:
        self.store, self.directory = services.store, services.directory
        self._services = services
        self.headers = exchange.head.headers
        self.caller = _NOBODY
        self.path: Mapping[str, str] = {}
        self.body = b""
        self._is_heavy = False
        self.response_headers: dict[str, str] = {}
        self._exchange = exchange
        self._filler = b""
        self._last_write = trio.current_time()

    @property
    def tenant(self) -> str:
        return self.caller.tenant

    @property
    def config(self) -> Config:
        """As the caller's tenant sees it."""
        return self._services.configuration.of(self.tenant)

    @property
    def user(self) -> EndUser | None:
        """Set if the caller has a token, and not a key."""
        return self.caller.user

    @property
    def trace(self) -> TraceContext | None:
        if not 0 < len(parent := self.headers.get("traceparent", "")) <= MAX_TRACE_HEADER_LENGTH:
            return None
        state = self.headers.get("tracestate", "")
        return TraceContext(parent, state if len(state) <= MAX_TRACE_HEADER_LENGTH else "")

    @property
    def ingress(self) -> Ingress:
        ingress = self._services.ingress.under(trace) if (trace := self.trace) else self._services.ingress
        return UserIngress(ingress, self.user) if self.user else ingress

    @property
    def responded(self) -> bool:
        return self._exchange.responded

    @property
    def hung_up(self) -> bool:
        return self._exchange.hung_up

    @property
    def wants_body(self) -> bool:
        return self._exchange.head.method != "HEAD"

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

    async def require_own(self, address: Address) -> None:
        """To a token, all that is not its sender's does not exist."""
        if self.user and (await self.store.head(address)).labels.get(OWNER) != self.user.sender:
            raise not_found(address.kind)

    async def require_own_or_new(self, address: Address) -> None:
        try:
            await self.require_own(address)
        except UnknownActor:
            # Its owner would read what a chat or a job later says there.
            if is_reserved(address.name):
                raise forbidden(
                    f"session: a token cannot begin one with ':' in its name, or {_PREFIXES}"
                ) from None

    async def read_body(self) -> None:
        _require_size(int(self.headers.get("content-length", 0)))
        body = bytearray()
        with nullcontext() if self._exchange.has_whole_body else trio.move_on_after(BODY_TIMEOUT_S):
            while chunk := await self.read_piece():
                body += chunk
                _require_size(len(body))
            self.body = bytes(body)
            self._is_heavy = json_body.is_heavy(self.body)
            return
        raise ApiError(408, "timeout", f"the body did not arrive within {BODY_TIMEOUT_S} s")

    async def read_piece(self) -> bytes:
        """The body's next bytes, or none at its end."""
        try:
            return await self._exchange.read()
        except HttpError as error:
            raise bad_request(f"the connection: {error}") from None

    async def decode(self, work: Callable[[], T]) -> T:
        """For work on the body's bytes, which the tenant's budget pays for."""
        return await self._services.decoding_budgets[self.tenant].spend(work, in_thread=self._is_heavy)

    async def offload(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """For work that grows with the body. An ordinary request's is done in place, at no cost."""
        return await offload(work, *arguments) if self._is_heavy else work(*arguments)

    async def respond(self, status: int, body: object, headers: Mapping[str, str] | None = None) -> None:
        is_text = isinstance(body, str)
        content_type = "text/plain; charset=utf-8" if is_text else "application/json"
        data = str(body).encode() if is_text else msgspec.json.encode(body)
        headers = {"content-type": content_type, **self.response_headers, **(headers or {})}
        await self._exchange.respond(status, headers, data)

    async def respond_in_pieces(
        self, headers: Mapping[str, str], size: int, pieces: AsyncIterator[bytes]
    ) -> None:
        await self._exchange.respond_in_pieces({**self.response_headers, **headers}, size, pieces)

    async def respond_empty(self) -> None:
        await self._exchange.respond(204, self.response_headers, b"")

    async def finish(self) -> None:
        """Ends a stream that its handler has left open, or the connection if that has said nothing."""
        if not self.responded:
            self._exchange.keep_alive = False
        elif not self._exchange.finished:
            await self.write(b"", last=True)

    async def start_event_stream(self) -> None:
        await self.start_stream(_STREAM_HEADERS, _KEEP_ALIVE)

    async def start_stream(self, headers: Mapping[str, str], filler: bytes) -> None:
        """`filler` means nothing to the client."""
        self._filler = filler
        await self._exchange.start_stream({**headers, **self.response_headers}, filler)

    async def write(self, data: bytes, *, last: bool = False) -> None:
        """With nothing to write, a stream gets its filler now and then, which keeps proxies open."""
        now = trio.current_time()
        if not data and not last and now - self._last_write >= KEEP_ALIVE_INTERVAL_S:
            data = self._filler
        if data or last:
            self._last_write = now
            await self._exchange.write(data, last=last)

    @contextmanager
    def cancelling_once_unserved(self, scope: trio.CancelScope) -> Iterator[None]:
        """That is when the caller's key is revoked or its token expires, or the daemon shuts down."""
        if self.user:
            scope.deadline = min(scope.deadline, trio.current_time() + self.user.expires_at - time.time())
        if self.caller is not _NOBODY and not self.directory.is_valid(self.caller):
            scope.cancel()
        self._services.waits[scope] = self.caller
        try:
            yield
        finally:
            del self._services.waits[scope]

    @asynccontextmanager
    async def until_disconnect(self) -> AsyncIterator[trio.Nursery]:
        """Cancels the block if the client goes away, its key is revoked, or the daemon shuts down."""
        try:
            async with trio.open_nursery() as tasks:
                with (
                    self.cancelling_once_unserved(tasks.cancel_scope),
                    self._exchange.cancelling_on_disconnect(tasks),
                ):
                    yield tasks
                if tasks.child_tasks:
                    tasks.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None


def _require_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise ApiError(413, "too_large", f"the body is larger than {MAX_BODY_BYTES // 2**20} MiB")


def sse(data: object, event_id: int | None = None) -> bytes:
    frame = b"data: %s\n\n" % msgspec.json.encode(data)
    return frame if event_id is None else b"id: %d\n%s" % (event_id, frame)
