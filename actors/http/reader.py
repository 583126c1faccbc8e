"""Reads one connection's requests, or its responses."""

from collections import deque
from collections.abc import Awaitable, Callable

import httptools
import trio
from msgspec import Struct

MAX_HEAD_BYTES = 64 * 2**10
_READ_BYTES = 64 * 2**10


class HttpError(Exception):
    """The connection is of no further use. The message names the cause."""


class Malformed(HttpError):
    pass


class HttpHead(Struct):
    headers: dict[str, str]
    """By lower-case name. Of a repeated one, the first."""
    version: str
    keep_alive: bool
    method: str = ""
    target: bytes = b""
    status: int = 0


class Reader:
    """Cancelling a read loses nothing, unless it waits in `before_parsing`."""

    def __init__(self, stream: trio.abc.Stream, *, of_requests: bool) -> None:
        self.in_body = False
        """Whether the latest message has more to be read."""
        self.before_parsing: Callable[[bytes], Awaitable[None]] | None = None
        self._stream = stream
        self._parsed: deque[HttpHead | bytes | None] = deque()
        """None ends a message."""
        self.on_body = self._parsed.append
        self._parser = (
            httptools.HttpRequestParser(self) if of_requests else httptools.HttpResponseParser(self)
        )
        if not of_requests:
            # Servers get these wrong. A request is held to the letter, since a proxy may read it otherwise.
            self._parser.set_dangerous_leniencies(
                lenient_headers=True,
                lenient_chunked_length=True,
                lenient_optional_cr_before_lf=True,
                lenient_spaces_after_chunk_size=True,
            )
        self._ends_with_connection = False
        self._target = b""
        self._headers: dict[str, str] = {}
        self._bytes_without_progress = 0
        self._fault: str | None = None
        """It is raised only once all that came before it has been read."""

    @property
    def has_more(self) -> bool:
        return bool(self._parsed or self._fault)

    @property
    def has_whole_body(self) -> bool:
        """Then reading it does not wait."""
        return not self.in_body or None in self._parsed

    async def head(self) -> HttpHead:
        while not self._parsed:
            if not await self.receive():
                raise HttpError("it was closed")
        head = self._parsed.popleft()
        assert isinstance(head, HttpHead)
        self.in_body = True
        self._ends_with_connection = (
            bool(head.status) and not {"content-length", "transfer-encoding"} & head.headers.keys()
        )
        return head

    async def body(self) -> bytes:
        """All of it that has come, waiting for some. It is empty only at its end."""
        while self.in_body and not self._parsed:
            if not await self.receive():
                if not self._ends_with_connection:
                    raise HttpError("it was closed before the body was whole")
                self.in_body = False
        pieces = []
        while self.in_body and self._parsed:
            if isinstance(piece := self._parsed.popleft(), bytes):
                pieces.append(piece)
            else:
                self.in_body = False
        return b"".join(pieces)

    async def receive(self) -> bool:
        """Waits for more bytes. False if the other side has closed."""
        if self._fault:
            raise Malformed(self._fault)
        try:
            data = bytes(await self._stream.receive_some(_READ_BYTES))
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise HttpError(str(error.__cause__ or "it was closed")) from None
        if self.before_parsing:
            await self.before_parsing(data)
        parsed = len(self._parsed)
        self._parse(data)
        self._bytes_without_progress = (
            0 if len(self._parsed) > parsed else self._bytes_without_progress + len(data)
        )
        if self._bytes_without_progress > MAX_HEAD_BYTES:
            self._fault = f"its headers are larger than {MAX_HEAD_BYTES // 1024} KiB"
        return bool(data)

    def _parse(self, data: bytes) -> None:
        while data:
            rest = b""
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                rest = self._without_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError as error:
                self._fault = f"it is not HTTP/1.1: {error}"
            data = rest

    def _without_upgrade(self) -> bytes:
        """The parser skips the body of a request that offers HTTP/2, as Java's do. So it is parsed anew."""
        self._parsed.pop()
        head = self._parsed.pop()
        if not (isinstance(head, HttpHead) and head.method and head.headers.pop("upgrade", None) is not None):
            raise Malformed("it asks for another protocol")
        self._parser = httptools.HttpRequestParser(self)
        return encode_head(f"{head.method} {head.target.decode('latin-1')} HTTP/{head.version}", head.headers)

    # The parser's callbacks

    def on_url(self, piece: bytes) -> None:
        self._target += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.setdefault(name.decode("latin-1").lower(), value.decode("latin-1").strip())

    def on_headers_complete(self) -> None:
        parser = self._parser
        head = HttpHead(
            self._headers, parser.get_http_version(), parser.should_keep_alive(), target=self._target
        )
        if isinstance(parser, httptools.HttpRequestParser):
            head.method = parser.get_method().decode()
        else:
            head.status = parser.get_status_code()
        self._parsed.append(head)
        self._target, self._headers = b"", {}

    def on_message_complete(self) -> None:
        self._parsed.append(None)
        self._headers = {}  # Trailers are not wanted.


def encode_head(first_line: str, headers: dict[str, str]) -> bytes:
    """No header may hold a line break."""
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    return f"{first_line}\r\n{lines}\r\n".encode("latin-1")
