"""Sends a turn's whole trace from the node that ends it. So a node that died on the way took none along."""

from contextlib import suppress
from functools import partial

import structlog
import trio
from opentelemetry.context import Context
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    TraceFlags,
    get_current_span,
    set_span_in_context,
)

from actors.offload import TimeSlice, offload
from actors.session.core.trace import TraceContext, TurnTrace
from actors.session.ended_turn import EndedTurn
from gateway.config.schema import Config
from gateway.leaf import Core
from gateway.tracing.content import ContentFilter
from gateway.tracing.exporter import Exporter
from gateway.tracing.propagation import extract, propagate
from gateway.tracing.settings import TelemetrySettings
from gateway.tracing.spans import Span, TurnSpans
from persistence.errors import ObjectsUnavailable, UnknownActor
from persistence.retry import retry_store

MAX_WAITING_TURNS = 1000
READ_TIMEOUT_S = 10
FLUSH_TIMEOUT_S = 3
_EVENTS_IN_PLACE = 500

log = structlog.get_logger()


class Tracing:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._content: ContentFilter | None = None
        self._exporter = Exporter(core.configuration.current.table(TelemetrySettings), core.node)
        self._send, self._ended = trio.open_memory_channel[tuple[EndedTurn, TurnTrace, Config]](
            MAX_WAITING_TURNS
        )
        self.propagate = partial(propagate, self._exporter.sampler)

    async def configure(self, config: Config) -> None:
        has_content = config.table(TelemetrySettings).content
        self._content = ContentFilter.of_operator(config, self._core.admin_key) if has_content else None

    def observe(self, ended: EndedTurn) -> None:
        if (trace := ended.turn.trace) and trace.sampled:
            with suppress(trio.WouldBlock, trio.ClosedResourceError):
                self._send.send_nowait((ended, trace, self._core.configuration.of(ended.address.tenant)))

    async def run(self) -> None:
        """Once cancelled, it has a little longer for what is left."""
        sending = trio.CancelScope(shield=True)
        async with trio.open_nursery() as tasks:
            tasks.start_soon(self._send_all, sending)
            try:
                await trio.sleep_forever()
            finally:
                self._send.close()
                sending.deadline = trio.current_time() + FLUSH_TIMEOUT_S

    async def _send_all(self, scope: trio.CancelScope) -> None:
        with scope:
            async for ended, trace, config in self._ended:
                try:
                    await self._send_trace(ended, trace, config)
                except UnknownActor:
                    pass  # It has been erased.
                except (trio.TooSlowError, ObjectsUnavailable):
                    log.warning("tracing.trouble", turn=ended.turn.id, cause="its record could not be read")
                except Exception:
                    log.exception("tracing.crashed", turn=ended.turn.id)
                del ended, config  # Or an idle node would keep them.
            await trio.to_thread.run_sync(self._exporter.flush_and_close, abandon_on_cancel=True)

    async def _send_trace(self, ended: EndedTurn, trace: TurnTrace, config: Config) -> None:
        with trio.fail_after(READ_TIMEOUT_S):
            record = await retry_store(partial(ended.events, self._core.store))
        if not record or getattr(record[0], "turn", None) != ended.turn.id:
            return  # A new session has taken the erased one's name.

        def make_spans() -> tuple[Span, list[Span]]:
            spans = TurnSpans(ended, trace, config, self._content and self._content.of_tenant(config))
            return spans.root, list(spans.children(record))

        # Each text is searched for each secret, and a tenant can have thousands.
        is_slow = self._content is not None or len(record) > _EVENTS_IN_PLACE
        root, children = await offload(make_spans, when=is_slow)
        callers, time_slice = extract(trace.parent), TimeSlice()
        under_root = _under(trace.id, root.id, callers)
        for span in children:
            await time_slice.checkpoint()
            self._exporter.send(span, trace.id, under_root)
        links = [Link(_span_in(extract(TraceContext(link)))) for link in trace.links]
        self._exporter.send(root, trace.id, callers, links)


def _span_in(context: Context) -> SpanContext:
    return get_current_span(context).get_span_context()


def _under(trace_id: str, span_id: str, callers: Context) -> Context:
    flags, state = TraceFlags(TraceFlags.SAMPLED), _span_in(callers).trace_state
    span = SpanContext(int(trace_id, 16), int(span_id, 16), False, flags, state)
    return set_span_in_context(NonRecordingSpan(span), Context())
