"""The daemon's log on stderr: one JSON object a line, or readable text on a terminal."""

import atexit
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


def configure_logging(node: str) -> None:
    renderer: Processor = structlog.processors.JSONRenderer(_to_json)
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    stderr = cast(TextIO, _Stderr())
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
    logging.basicConfig(handlers=[libraries], level=logging.WARNING)
    logging.captureWarnings(True)


def _to_json(event: object, **_: Any) -> str:
    return msgspec.json.encode(event, enc_hook=str).decode()


class _Stderr:
    """A pipe or a terminal can stop taking lines, so a thread writes to those, and drops what piles up."""

    def __init__(self) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue(MAX_WAITING_LINES)
        self._is_file = stat.S_ISREG(os.fstat(2).st_mode)
        if not self._is_file:
            (thread := threading.Thread(target=self._write_lines, name="log", daemon=True)).start()
            atexit.register(thread.join, 1)
            atexit.register(self._put, None)

    def write(self, text: str) -> None:
        (_write if self._is_file else self._put)(text)

    def flush(self) -> None:
        pass

    def _put(self, text: str | None) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(text)

    def _write_lines(self) -> None:
        for text in iter(self._lines.get, None):
            _write(text)


def _write(text: str) -> None:
    data = text.encode(errors="replace")
    with suppress(OSError):  # A full disk or a closed pipe must not fail the turn that logs.
        while data:
            data = data[os.write(2, data) :]
