"""Keeps with a turn, in its own commits, what its trace will need besides the log."""

from collections.abc import Iterator

from msgspec.structs import replace
from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import Decision, Sampler
from opentelemetry.trace import format_trace_id, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.mail import CallResults, Message
from actors.session.core.state import Turn
from actors.session.core.trace import TraceContext, TurnTrace, UnloggedCall
from gateway.tracing import ids
from gateway.tracing.spans import ABORTED, SUMMARY

MAX_LINKS = 32
MAX_UNLOGGED_CALLS = 32
_W3C = TraceContextTextMapPropagator()


def extract(given: TraceContext | None) -> Context:
    """Empty if it is malformed."""
    carrier = {"traceparent": given.traceparent, "tracestate": given.tracestate} if given else {}
    return _W3C.extract(carrier)


def propagate(sampler: Sampler, builder: DecisionBuilder) -> None:
    if not (turn := builder.ended[0] if builder.ended else builder.state.turn):
        return
    given = list(_valid_contexts(builder))
    if not (trace := turn.trace or _begin(sampler, builder, turn, given.pop(0) if given else None)):
        return
    _hand_to_delegates(builder, turn, trace)
    if trace.sampled and given:
        known = (*trace.links, *(context.traceparent for context in given))
        links = (link for link in known if not trace.parent or link != trace.parent.traceparent)
        trace = replace(trace, links=tuple(dict.fromkeys(links))[:MAX_LINKS])
    if trace.sampled and len(trace.calls) < MAX_UNLOGGED_CALLS and (call := _unlogged_call(builder)):
        trace = replace(trace, calls=(*trace.calls, call))
    if builder.ended:
        builder.ended = replace(turn, trace=trace), builder.ended[1]
    elif trace is not turn.trace:
        builder.change_turn(trace=trace)


def _valid_contexts(builder: DecisionBuilder) -> Iterator[TraceContext]:
    for position, outcome in builder.consumed.items():
        item = builder.context.mail[position]
        if outcome.turn and isinstance(item, Message | CallResults) and item.trace and extract(item.trace):
            yield item.trace


def _begin(
    sampler: Sampler, builder: DecisionBuilder, turn: Turn, parent: TraceContext | None
) -> TurnTrace | None:
    """None for a turn that began on a node without tracing."""
    for index, event in enumerate(builder.events):
        if isinstance(event, events.TurnStarted):
            context = extract(parent)
            callers = get_current_span(context).get_span_context()
            trace_id = format_trace_id(callers.trace_id) if parent else ids.trace_id(turn.id)
            verdict = sampler.should_sample(context, int(trace_id, 16), f"invoke_agent {turn.agent}")
            if sampled := verdict.decision is Decision.RECORD_AND_SAMPLE:
                builder.events[index] = replace(event, trace=trace_id)
            return TurnTrace(trace_id, sampled, parent)
    return None


def _hand_to_delegates(builder: DecisionBuilder, turn: Turn, trace: TurnTrace) -> None:
    for index, send in enumerate(builder.sends):
        if not (send.name and isinstance(send.item, Message)):
            continue
        calls = {call.id for call in turn.calls if call.child == send.name}
        for event in builder.events:
            if isinstance(event, events.ToolStarted) and event.call in calls:
                traceparent = f"00-{trace.id}-{ids.tool_span_id(turn.id, event.seq)}-{trace.sampled:02x}"
                context = TraceContext(traceparent, trace.parent.tracestate if trace.parent else "")
                builder.sends[index] = replace(send, item=replace(send.item, trace=context))


def _unlogged_call(builder: DecisionBuilder) -> UnloggedCall | None:
    """The model call that this decision closes, unless one of its events tells all about it."""
    if not (builder.spent and (call := builder.context.model_call) and call.model):
        return None
    was_given_up = builder.state.turn and builder.state.turn.paused_by
    outcome = ABORTED if was_given_up else "provider_error"
    for event in builder.events:
        match event:
            case events.ModelResponded() | events.CompletionChecked():
                return None
            case events.HistoryCompacted():
                outcome = SUMMARY
            case events.MessageApplied(applied_as="redirect"):
                outcome = ABORTED
            case events.TurnEnded():
                outcome = event.exit_reason if event.status == "failed" else ABORTED
    after_seq = builder.state.seq - len(builder.events)
    return UnloggedCall(after_seq, builder.context.now, call.model, builder.spent[0][1], outcome)
