"""Passes a server's standard error on to the log, and keeps its last lines to explain a failure."""

import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TextIO

import structlog
import trio

from actors.text import keep_ends
from actors.tools.mcp.endpoint import Endpoint

MAX_LINE_BYTES = 1000
MAX_LINES_A_MINUTE = 100
LAST_LINES = 20
LAST_WORDS_BYTES = 1000
LAST_WORDS_WAIT_S = 0.5
_MAX_READ_LINE_BYTES = 16_000
_PAUSE_S = 0.01


class Stderr:
    def __init__(self, endpoint: Endpoint, tenant: str) -> None:
        self._endpoint = endpoint
        self._log = structlog.get_logger().bind(server=endpoint.name, tenant=tenant)
        self._last = deque[bytes](maxlen=LAST_LINES)
        self._minute_ends = 0.0
        self._lines_this_minute = 0

    @asynccontextmanager
    async def pipe(self) -> AsyncIterator[TextIO]:
        """The file to give the process. Leaving reads what it wrote last."""
        reading, writing = os.pipe()
        async with trio.lowlevel.FdStream(reading) as stream, trio.open_nursery() as nursery:
            nursery.start_soon(self._read, stream, reader := trio.CancelScope(shield=True))
            try:
                with os.fdopen(writing, "w") as file:
                    yield file
            finally:  # A child of the server may hold the pipe open for ever.
                reader.deadline = trio.current_time() + LAST_WORDS_WAIT_S

    def last_words(self) -> str:
        lines = [self._readable(line) for line in self._last]
        # A runtime indents the frames of a stack, which say less than the lines around them.
        said = [line for line in lines if line and not line[0].isspace()] or lines
        return keep_ends(" | ".join(said[-5:]), LAST_WORDS_BYTES)

    async def _read(self, stream: trio.lowlevel.FdStream, scope: trio.CancelScope) -> None:
        unfinished = b""
        with scope:
            async for data in stream:
                *lines, rest = (unfinished + data).split(b"\n")
                unfinished = rest[:_MAX_READ_LINE_BYTES]
                self._take(lines)
                await trio.sleep(_PAUSE_S)  # A flood slows the server, and not the daemon.
        self._take([unfinished])

    def _take(self, lines: list[bytes]) -> None:
        lines = list(filter(bytes.strip, lines))
        self._last.extend(lines)
        if trio.current_time() >= self._minute_ends:
            self._minute_ends, self._lines_this_minute = trio.current_time() + 60, 0
        room = MAX_LINES_A_MINUTE - self._lines_this_minute
        for line in lines[: max(0, room)]:
            self._log.info("mcp.stderr", line=self._readable(line))
        if 0 <= room < len(lines):
            self._log.warning("mcp.stderr_dropped", lines_a_minute=MAX_LINES_A_MINUTE)
        self._lines_this_minute += len(lines)

    def _readable(self, line: bytes) -> str:
        text = self._endpoint.hide_secrets(line[:_MAX_READ_LINE_BYTES].decode(errors="replace").rstrip())
        return text.encode()[:MAX_LINE_BYTES].decode(errors="ignore")
