"""The daemon's log on stderr: one JSON object a line, or readable text on a terminal."""

import atexit
import fcntl
import logging
import os
import queue
import stat
import sys
import threading
from contextlib import suppress
from typing import Any, TextIO, cast

import msgspec
import structlog
from structlog.typing import Processor

MAX_WAITING_LINES = 10_000
MAX_LIBRARY_LINES_A_MINUTE = 100


def configure_logging(node: str, *, among_workers: bool = False) -> None:
    renderer: Processor = structlog.processors.JSONRenderer(_to_json)
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    stderr = cast(TextIO, _Stderr(among_workers))
    # Tracebacks are rendered without local variables, which could hold a secret.
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="at"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        [*processors, renderer],
        structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(stderr),
        cache_logger_on_first_use=True,
    )
    structlog.contextvars.bind_contextvars(node=node)
    libraries = logging.StreamHandler(stderr)
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=processors))
    libraries.addFilter(_FewLines())
    logging.basicConfig(handlers=[libraries], level=logging.WARNING)
    logging.captureWarnings(True)


def _to_json(event: object, **_: Any) -> str:
    return msgspec.json.encode(event, enc_hook=str).decode()


class _FewLines(logging.Filter):
    """The MCP SDK logs a traceback for each bad event that a server sends, and a tenant may own that."""

    _minute, _lines = 0, 0

    def filter(self, record: logging.LogRecord) -> bool:
        if (minute := int(record.created // 60)) != self._minute:
            self._minute, self._lines = minute, 0
        self._lines += 1
        return self._lines <= MAX_LIBRARY_LINES_A_MINUTE


class _Stderr:
    """A pipe or a terminal can stop taking lines, so a thread writes to those, and drops what piles up."""

    def __init__(self, among_workers: bool) -> None:
        self._among_workers = among_workers
        self._is_file = stat.S_ISREG(os.fstat(2).st_mode)
        if not self._is_file:
            self._start()
            atexit.register(self._finish)
            if among_workers:
                os.register_at_fork(after_in_child=self._start)

    def write(self, text: str) -> None:
        (_write if self._is_file else self._put)(text)

    def flush(self) -> None:
        pass

    def _start(self) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue(MAX_WAITING_LINES)
        self._thread = threading.Thread(target=self._write_lines, name="log", daemon=True)
        self._thread.start()

    def _finish(self) -> None:
        self._put(None)
        self._thread.join(1)

    def _put(self, text: str | None) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(text)

    def _write_lines(self) -> None:
        for text in iter(self._lines.get, None):
            self._lock(fcntl.LOCK_EX)
            _write(text)
            self._lock(fcntl.LOCK_UN)

    def _lock(self, operation: int) -> None:
        """A file takes a long line in one piece, but a pipe does not."""
        if self._among_workers:
            with suppress(OSError):
                fcntl.lockf(2, operation)


def _write(text: str) -> None:
    data = text.encode(errors="replace")
    with suppress(OSError):  # A full disk or a closed pipe must not fail the turn that logs.
        while data:
            data = data[os.write(2, data) :]
