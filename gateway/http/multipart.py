"""A request whose body is one file. It is read as it arrives, and never held whole."""

import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Self

import trio

from actors.files.storage import MAX_FILE_BYTES, FileTooLarge
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request

FIELD = "file"
TIMEOUT_S = 900
_MAX_BODY_BYTES = MAX_FILE_BYTES + 64 * 2**10

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # The sender is told what it would log.


class Upload:
    """A route whose `body` has this type gets it once the file's headers have come."""

    def __init__(self, call: Call) -> None:
        from python_multipart.multipart import MultipartParser, parse_options_header

        kind, options = parse_options_header(call.headers.get("content-type"))
        if kind != b"multipart/form-data" or not options.get(b"boundary"):
            raise bad_request(
                f"Content-Type: send multipart/form-data with a boundary, and the field {FIELD!r}"
            )
        if (length := int(call.headers.get("content-length", _MAX_BODY_BYTES))) > _MAX_BODY_BYTES:
            raise FileTooLarge
        self.name = self.media_type = ""
        self.at_most_bytes = min(length, MAX_FILE_BYTES)
        self._call = call
        self._deadline = trio.current_time() + TIMEOUT_S
        self._received = 0
        self._has_begun = self._is_whole = False
        self._pieces: deque[bytes] = deque()
        self._headers: dict[bytes, bytes] = {}
        self._header, self._value = bytearray(), bytearray()
        self._parser = MultipartParser(
            options[b"boundary"],
            {
                "on_header_field": _passing_to(self._header.extend),
                "on_header_value": _passing_to(self._value.extend),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": _passing_to(self._pieces.append),
                "on_end": self._end,
            },
        )

    @classmethod
    async def begin(cls, call: Call) -> Self:
        try:
            upload = cls(call)
        except ValueError as error:
            raise bad_request(f"Content-Type: {error}") from None
        while not upload._has_begun:
            if upload._is_whole:
                raise bad_request(f"{FIELD}: this field is required")
            await upload._receive()
        return upload

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """It ends only if the body was whole."""
        while self._pieces or not self._is_whole:
            if self._pieces:
                yield self._pieces.popleft()
            else:
                await self._receive()

    async def _receive(self) -> None:
        with trio.move_on_at(self._deadline) as waiting:
            data = await self._call.read_piece()
        if waiting.cancelled_caught:
            raise ApiError(408, "timeout", f"the file did not arrive within {TIMEOUT_S} s")
        if not data:
            raise bad_request("the body ends before its last boundary")
        self._received += len(data)
        if self._received > _MAX_BODY_BYTES:
            raise FileTooLarge
        try:
            self._parser.write(data)
        except ValueError as error:
            raise bad_request(f"the body is not valid multipart/form-data: {error}") from None

    def _end_header(self) -> None:
        self._headers[bytes(self._header.lower())] = bytes(self._value)
        self._header.clear()
        self._value.clear()

    def _begin_part(self) -> None:
        from python_multipart.multipart import parse_options_header

        _, options = parse_options_header(self._headers.pop(b"content-disposition", b""))
        if self._has_begun or options.get(b"name") != FIELD.encode():
            raise bad_request(f"this route takes one field, {FIELD!r}, and that once")
        self._has_begun = True
        self.media_type = self._headers.get(b"content-type", b"").decode("latin-1")
        # Browsers escape a quote so, and leave every other percent sign as it is.
        self.name = options.get(b"filename", b"").decode(errors="replace").replace("%22", '"')

    def _end(self) -> None:
        self._is_whole = True


def _passing_to(take: Callable[[bytes], None]) -> Callable[[bytes, int, int], None]:
    return lambda data, start, end: take(bytes(data[start:end]))
