"""Hands finished spans to the OpenTelemetry SDK, whose own thread sends them from a bounded queue."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version

import structlog
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Link, SpanKind, StatusCode

from gateway.config.convert import ConfigError
from gateway.tracing.settings import TelemetrySettings
from gateway.tracing.spans import Span

QUIET_S = 60


class Exporter:
    def __init__(self, settings: TelemetrySettings, node: str) -> None:
        library_log = logging.getLogger("opentelemetry")
        library_log.handlers, library_log.propagate = [_QuietLog(node)], False
        ours = Resource(
            {
                "service.name": "turnkeeper",
                "service.version": version("turnkeeper"),
                "service.instance.id": node,
            }
        )
        resource = Resource.create().merge(ours).merge(OTELResourceDetector().detect())
        endpoint = settings.otlp and f"{settings.otlp.rstrip('/')}/v1/traces"
        try:
            # The environment's sampler decides as a turn begins. What gets here has passed it.
            self.sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler
            self._ids = _GivenIds()
            self._provider = TracerProvider(ALWAYS_ON, resource, False, id_generator=self._ids)
            sender = OTLPSpanExporter(endpoint, headers=settings.headers)
            self._provider.add_span_processor(BatchSpanProcessor(sender))
        except ValueError as error:
            raise ConfigError(f"an OTEL_ variable is wrong: {error}") from None
        self._tracer = self._provider.get_tracer("turnkeeper")

    def send(self, span: Span, trace_id: str, parent: Context, links: Sequence[Link] = ()) -> None:
        self._ids.trace, self._ids.span = int(trace_id, 16), int(span.id, 16)
        kind, start = SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL, _nanoseconds(span.start)
        made = self._tracer.start_span(span.name, parent, kind, span.attributes, links, start)
        for mark in span.marks:
            made.add_event(mark.name, mark.attributes, _nanoseconds(mark.at))
        if "error.type" in span.attributes:
            made.set_status(StatusCode.ERROR, span.error_text)
        made.end(max(start, _nanoseconds(span.end)))  # Two nodes' clocks may differ.

    def flush_and_close(self) -> None:
        """Blocks."""
        self._provider.shutdown()


def _nanoseconds(at: str) -> int:
    return round(datetime.fromisoformat(at).timestamp() * 1000) * 10**6


class _GivenIds(IdGenerator):
    trace = span = 0

    def generate_trace_id(self) -> int:
        return self.trace

    def generate_span_id(self) -> int:
        return self.span


class _QuietLog(logging.Handler):
    """Passes on each of the library's complaints once in a while, without the headers that it may quote."""

    def __init__(self, node: str) -> None:
        super().__init__()
        self._node = node
        self._said_at: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith("opentelemetry.trace"):
            return  # A caller's malformed trace context.
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now - self._said_at.get(place, -math.inf) >= QUIET_S:
            self._said_at[place] = now
            if isinstance(record.args, tuple):
                record.args = tuple(_without_secrets(record, argument) for argument in record.args)
            structlog.get_logger().warning("tracing.trouble", node=self._node, cause=record.getMessage())


def _without_secrets(record: logging.LogRecord, argument: object) -> object:
    if isinstance(argument, BaseException):
        return type(argument).__name__
    return "[hidden]" if record.name == "opentelemetry.util.re" else argument  # It parses the headers.
