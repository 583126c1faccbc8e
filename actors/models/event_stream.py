"""Reads server-sent events from bytes, wherever those are cut."""

import codecs
from collections.abc import Iterator

from actors.http.reach import Reach
from actors.models.errors import ModelError

MAX_FRAME_BYTES = 16 * 2**20
MAX_TENANTS_FRAME_BYTES = 2 * 2**20
"""From a tenant's own server, since all else waits while a frame is parsed."""


def frame_limit(reach: Reach | None) -> int:
    return MAX_TENANTS_FRAME_BYTES if reach else MAX_FRAME_BYTES


class EventStream:
    def __init__(self, max_frame_bytes: int = MAX_FRAME_BYTES) -> None:
        self._max_frame_bytes = max_frame_bytes
        self._unfinished_line = bytearray()
        self._after_carriage_return = False
        self._name = b""
        self._data: list[bytes] = []
        self._data_bytes = 0

    def feed(self, chunk: bytes) -> Iterator[tuple[bytes, str]]:
        """The name and the data of each event that this completes."""
        for line in self._finished_lines(chunk):
            if line.startswith(b"data:"):
                self._data.append(line[6:] if line[5:6] == b" " else line[5:])
                self._data_bytes += len(line)
            elif not line and (self._data or self._name):
                name, data = self._name, b"\n".join(self._data).decode(errors="replace").strip()
                self._name, self._data, self._data_bytes = b"", [], 0
                yield name, data
            elif line.startswith(b"event:"):
                self._name = line[6:].strip()
        if self._data_bytes + len(self._unfinished_line) > self._max_frame_bytes:
            raise ModelError(f"the model sent a frame of more than {self._max_frame_bytes // 2**20} MiB")

    def _finished_lines(self, chunk: bytes) -> list[bytes]:
        if self._after_carriage_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_carriage_return = chunk.endswith(b"\r")
        if not (end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1):
            self._unfinished_line += chunk
            return []
        finished = b"".join((self._unfinished_line, chunk[:end]))
        self._unfinished_line = bytearray(chunk[end:])
        return finished.removeprefix(codecs.BOM_UTF8).splitlines()
