"""The daemon's log on stderr: one JSON object a line, or readable text on a terminal."""

import logging
import sys
from typing import Any

import msgspec
import structlog
from structlog.typing import Processor


def configure_logging(node: str) -> None:
    renderer: Processor = structlog.processors.JSONRenderer(_to_json)
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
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
        logger_factory=lambda *_: _Stderr(),
        cache_logger_on_first_use=True,
    )
    structlog.contextvars.bind_contextvars(node=node)
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING)
    logging.captureWarnings(True)


def _to_json(event: object, **_: Any) -> str:
    return msgspec.json.encode(event, enc_hook=str).decode()


class _Stderr:
    def info(self, line: str) -> None:
        try:
            sys.stderr.write(line + "\n")
        except OSError:
            return  # A full disk or a closed pipe must not fail the turn that logs.

    warning = error = critical = info
