"""One request and its response, as bytes on a connection."""

import functools
import socket
import struct
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractContextManager, suppress
from email.utils import formatdate
from http import HTTPStatus

import trio

from actors.http.reader import HttpError, HttpHead, Reader, encode_head
from actors.http.tcp import TcpStream
from gateway.http.arrivals import Arrivals
from gateway.runtime.locks import EagerLock

DISCARD_TIMEOUT_S = 2
LONGEST_DISCARD_S = 30
LONGEST_RESET_POLL_S = 1
_LONGEST_COPY_BYTES = 64 * 2**10
_VERSION = b"HTTP/1.1 "


class Exchange:
    """Once the client has gone, writing does nothing. A write is never cut short by cancellation."""

    def __init__(self, stream: TcpStream, reader: Reader, head: HttpHead, arrivals: Arrivals) -> None:
        self.head = head
        self.responded = False
        self.finished = False
        self.hung_up = False
        self.keep_alive = head.keep_alive and head.version == "1.1"
        self._stream = stream
        self._arrivals = arrivals
        self._write_failed = trio.Event()
        self._sending = EagerLock()
        self._version_sent = False
        self._filler = b""
        self._reader = reader
        self._awaits_permission = (
            head.version == "1.1" and head.headers.get("expect", "").lower() == "100-continue"
        )

    @property
    def has_whole_body(self) -> bool:
        return self._reader.has_whole_body

    async def read(self) -> bytes:
        """The body's next bytes, or none at its end. Raises `HttpError`."""
        if self._awaits_permission:
            self._awaits_permission = False
            await self._send(b"HTTP/1.1 100 Continue\r\n\r\n")
        return await self._reader.body()

    async def respond(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        if self._reader.in_body and not self._awaits_permission:
            await self._discard_body(DISCARD_TIMEOUT_S)
        self.keep_alive &= not self._reader.in_body
        self.finished = True
        start = self._start(
            status, headers if status == 204 else {**headers, "content-length": str(len(body))}
        )
        await self._send(start if self.head.method == "HEAD" else start + body)
        if self._awaits_permission and self._reader.in_body:  # No body is coming, unless it is on its way.
            self._stream.shut_down(socket.SHUT_WR)
        await self._discard_body(LONGEST_DISCARD_S)

    async def respond_in_pieces(
        self, headers: Mapping[str, str], size: int, pieces: AsyncIterator[bytes]
    ) -> None:
        """If the first piece fails, nothing was said. If a later one does, the client gets too few bytes."""
        piece = await anext(pieces, b"")
        self.finished = True
        await self._send(self._start(200, {**headers, "content-length": str(size)}))
        keep_alive, self.keep_alive = self.keep_alive, False
        while piece and self.head.method != "HEAD" and not self._write_failed.is_set():
            await self._send(piece)
            piece = await anext(pieces, b"")
        self.keep_alive = keep_alive and not self._write_failed.is_set()

    async def start_stream(self, headers: Mapping[str, str], filler: bytes) -> None:
        """`filler` means nothing to the client. If the connection is not kept, its end is the stream's."""
        self._filler = filler
        self.keep_alive &= self.head.method != "HEAD"
        self._chunked = self.head.version == "1.1"
        self._reset_on_close(True)
        await self._send(
            self._start(200, {**headers, "transfer-encoding": "chunked"} if self._chunked else headers)
        )

    async def write(self, data: bytes, *, last: bool = False) -> None:
        self.finished = last
        pieces = [data] if data else []
        if self._chunked and data:
            pieces = [b"%x\r\n" % len(data), data, b"\r\n"]
        if self._chunked and last:
            pieces.append(b"0\r\n\r\n")
        if pieces and self.head.method != "HEAD":
            await self._send(*(pieces if len(data) > _LONGEST_COPY_BYTES else [b"".join(pieces)]))
        if last:
            self._reset_on_close(False)

    def cancelling_on_disconnect(self, nursery: trio.Nursery) -> AbstractContextManager[None]:
        """For after the body has been read. The nursery must be cancelled when the block ends."""

        async def watch() -> None:
            await self._wait_for_disconnect()
            self.hung_up = True
            nursery.cancel_scope.cancel()

        return self._arrivals.expecting(self._stream.socket, lambda: nursery.start_soon(watch))

    async def _wait_for_disconnect(self) -> None:
        with suppress(HttpError):
            while not self._reader.has_more and await self._reader.receive():
                pass
            if self._reader.has_more:  # The next request is here already, and no more is to be buffered.
                await self._write_failed.wait()
            elif self.head.method != "HEAD":
                await self._wait_for_reset()
        self.keep_alive = False

    async def _wait_for_reset(self) -> None:
        """A client that has closed its sending side may still read. One that has gone resets at a write."""
        self.keep_alive = False
        if not self.responded:
            self._version_sent = True
            await self._send(_VERSION)  # Every response begins so.
        elif not self.finished:
            await self.write(self._filler)
        pause_s = 0.005
        with suppress(OSError):
            while not (
                self._write_failed.is_set()
                or self._stream.socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            ):
                await trio.sleep(pause_s)
                pause_s = min(2 * pause_s, LONGEST_RESET_POLL_S)

    async def _discard_body(self, longest_s: float) -> None:
        """Most clients read nothing until they have sent everything, and would see only a reset."""
        if not self._reader.in_body:
            return
        give_up_at = trio.current_time() + longest_s
        with suppress(HttpError, trio.TooSlowError):
            while self._reader.in_body:
                with trio.fail_at(min(give_up_at, trio.current_time() + DISCARD_TIMEOUT_S)):
                    await self._reader.body()

    def _reset_on_close(self, reset: bool) -> None:
        """Without chunks, only a reset tells a proxy that this node died before the stream's end."""
        if not self._chunked:
            with suppress(OSError):
                self._stream.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0)
                )

    def _start(self, status: int, headers: Mapping[str, str]) -> bytes:
        self.responded = True
        general = {"date": _date(int(time.time()))} | ({} if self.keep_alive else {"connection": "close"})
        head = encode_head(f"{status} {HTTPStatus(status).phrase}", {**general, **headers})
        return head if self._version_sent else _VERSION + head

    async def _send(self, *pieces: bytes) -> None:
        first, *others = pieces
        try:
            rest = first if self._sending.locked() else self._stream.send_at_once(first)
            if not (rest or others):
                return
            with trio.CancelScope(shield=True):
                async with self._sending:
                    for piece in (rest, *others):
                        await self._stream.send_all(piece)
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            self.keep_alive = False
            self._write_failed.set()
            self._stream.shut_down(socket.SHUT_RDWR)  # Which wakes whoever waits for the client to go.


@functools.lru_cache(1)
def _date(now: int) -> str:
    return formatdate(now, usegmt=True)
