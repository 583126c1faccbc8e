"""A turn's record as spans, by OpenTelemetry's conventions for generative AI.

Only `ContentFilter` puts into a span what a person, a model or a tool has said. A hook's reason and a
provider's error may quote them, and count as that too.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from urllib.parse import urlsplit

from msgspec import UNSET, Struct, field

from actors.conversation import ToolCall, Usage
from actors.models.dialect import dialect_of
from actors.session.core import events
from actors.session.core.endings import Interrupt
from actors.session.core.trace import TurnTrace, UnloggedCall
from actors.session.ended_turn import EndedTurn
from gateway.config.schema import BUILTIN, Config
from gateway.tracing import ids
from gateway.tracing.content import ContentFilter, Input

SUMMARY, ABORTED = "summary", "aborted"
"""The outcomes of an unlogged call that are no errors."""
MAX_MARKS = 128
_FAILED_TOOL = ("error", "unknown")
_ASIDES = (
    events.WatchdogWarned,
    events.ProcessEnded,
    events.MessageDropped,
    events.HistoryOmitted,
    events.CompactionRequested,
)
"""These can come during a model call. Any other event is the earliest that the next one can have begun."""

Attributes = dict[str, str | int | float | bool | list[str]]


class Mark(Struct, frozen=True):
    """A span's event."""

    name: str
    at: str
    attributes: Attributes


class Span(Struct):
    id: str
    name: str
    start: str
    end: str
    attributes: Attributes
    is_client: bool = False
    marks: list[Mark] = field(default_factory=list)
    error_text: str | None = None
    """It has failed if it has the attribute `error.type`."""


class TurnSpans:
    def __init__(
        self, ended: EndedTurn, trace: TurnTrace, config: Config, content: ContentFilter | None
    ) -> None:
        self._turn = ended.turn
        self._config = config
        self._content = content
        self._shared: Attributes = {
            "gen_ai.conversation.id": ended.address.name,
            "gen_ai.agent.name": ended.turn.agent,
            "turnkeeper.tenant": ended.address.tenant,
        }
        agent = config.agents.get(ended.turn.agent)
        self._engine = agent.engine if agent else BUILTIN
        self.root = self._span(ids.span_id(ended.turn.id), "invoke_agent", ended.turn.agent, "", "")
        self._unlogged = deque(trace.calls)
        self._tools: dict[str, Span] = {}
        self._messages: list[Input] = []
        self._unread: list[Input] = []
        self._since = ""
        self._node = ""
        self._chats = 0

    def children(self, record: Sequence[events.Event]) -> Iterator[Span]:
        """`root` is whole after the last."""
        for event in record:
            while self._unlogged and self._unlogged[0].after_seq < event.seq:
                yield self._unlogged_chat(self._unlogged.popleft(), event)
            if span := self._take(event):
                yield span
            if not isinstance(event, _ASIDES):
                self._since = event.at

    def _take(self, event: events.Event) -> Span | None:
        match event:
            case events.TurnStarted():
                self.root.start = event.at
                self.root.attributes["turnkeeper.node"] = self._node = event.node
            case events.TurnConfigured():
                self.root.attributes["gen_ai.agent.version"] = str(event.version)
            case events.TurnResumed():
                self._node = event.node
                _mark(self.root, event, node=event.node, source=event.source)
            case events.MessageApplied():
                self._unread.append(event)
                if event.origin != "policy":
                    self._messages.append(event)
                if event.applied_as != "turn":
                    _mark(self.root, event, applied_as=event.applied_as, origin=event.origin)
            case events.WatchdogWarned():
                _mark(self.root, event, source=event.source)
            case events.ModelResponded():
                return self._reply(event)
            case events.CompletionChecked():
                return self._check(event)
            case events.TurnEnded():
                self._end(event)
            case _:
                return self._follow_tool(event)
        return None

    def _span(self, span_id: str, operation: str, subject: str, start: str, end: str) -> Span:
        attributes = {"gen_ai.operation.name": operation, **self._shared}
        return Span(span_id, f"{operation} {subject}", start, end, attributes)

    def _end(self, ended: events.TurnEnded) -> None:
        root, attributes = self.root, self.root.attributes
        root.end = ended.at
        attributes |= _usage(ended.usage) | {
            "gen_ai.provider.name": "turnkeeper",
            "turnkeeper.turn": ended.turn,
            "turnkeeper.engine": self._engine,
            "turnkeeper.status": ended.status,
        }
        if ended.termination:
            attributes["turnkeeper.hook"] = ended.termination.hook
        else:
            attributes["turnkeeper.exit_reason"] = ended.exit_reason
        if ended.can_complete is not None:
            attributes["turnkeeper.can_complete"] = ended.can_complete
        if ended.source:
            by_user = Interrupt(ended.source).by_user
            attributes["turnkeeper.interrupt.source"] = ended.source
            attributes["turnkeeper.interrupt.by"] = "user" if by_user else "system"
            if not by_user:
                attributes["error.type"] = ended.source
        if ended.status == "failed":
            attributes["error.type"] = ended.exit_reason
        if ended.error and ended.error.status:
            attributes["turnkeeper.provider_status"] = ended.error.status
        if content := self._content:
            finish = "stop" if ended.status == "completed" else ended.status
            attributes["gen_ai.input.messages"] = content.input_messages(self._messages)
            attributes["gen_ai.output.messages"] = content.output_messages(ended.text, finish)
            root.error_text = ended.notice and content.text(ended.notice)

    # Model calls

    def _chat(self, name: str, end: str, usage: Usage) -> Span:
        model = self._config.models.get(name)
        if self._engine != BUILTIN and name == self._turn.agent:
            about: Attributes = {"gen_ai.provider.name": self._engine, "gen_ai.request.model": name}
        elif model:
            about = {**_server(model.base_url, model.model, model.api), "gen_ai.request.model": model.model}
        else:
            about = {"gen_ai.provider.name": "unknown", "gen_ai.request.model": name}
        self._chats += 1
        span_id = ids.span_id(self._turn.id, f"chat/{self._chats}")
        span = self._span(span_id, "chat", str(about["gen_ai.request.model"]), self._since, end)
        span.is_client = True
        span.attributes |= about | _usage(usage) | {"turnkeeper.model": name, "turnkeeper.node": self._node}
        return span

    def _reply(self, reply: events.ModelResponded) -> Span | None:
        for call in reply.calls:
            self._tools[call.id] = self._tool(call)
        if reply.interim and not reply.text and reply.usage == Usage():
            return None  # It only marks where an external agent's run paused.
        span = self._chat(reply.model, reply.at, reply.usage)
        finish = "tool_call" if reply.calls and reply.finish == "stop" else reply.finish
        span.attributes |= {"gen_ai.response.finish_reasons": [finish], "turnkeeper.attempt": reply.attempt}
        if content := self._content:
            span.attributes["gen_ai.input.messages"] = content.input_messages(self._unread)
            span.attributes["gen_ai.output.messages"] = content.output_messages(
                reply.text, finish, reply.calls
            )
        self._unread = []
        return span

    def _check(self, checked: events.CompletionChecked) -> Span:
        span = self._chat(checked.model, checked.at, checked.usage)
        span.attributes["turnkeeper.purpose"] = "completion_check"
        if checked.error:
            span.attributes["error.type"] = "no_verdict"
            span.error_text = self._content.text(checked.error) if self._content else None
        return span

    def _unlogged_chat(self, call: UnloggedCall, next_event: events.Event) -> Span:
        span = self._chat(call.model, _stamp(call.ended_at), call.usage)
        self._since = span.end
        if call.outcome == SUMMARY:
            span.attributes["turnkeeper.purpose"] = SUMMARY
            if self._content and isinstance(next_event, events.HistoryCompacted):
                summary = self._content.output_messages(next_event.summary, "stop")
                span.attributes["gen_ai.output.messages"] = summary
        elif call.outcome == ABORTED:
            span.attributes["gen_ai.response.finish_reasons"] = [ABORTED]
        else:
            span.attributes["error.type"] = call.outcome
        return span

    # Tool calls

    def _tool(self, call: ToolCall) -> Span:
        span = self._span("", "execute_tool", name := call.legal_name(), "", "")
        span.attributes |= {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call.id[:128],
            "gen_ai.tool.type": "function",
        }
        if self._content:
            span.attributes["gen_ai.tool.call.arguments"] = self._content.text(call.arguments)
        return span

    def _follow_tool(self, event: events.Event) -> Span | None:
        if not (span := self._tools.get(getattr(event, "call", ""))):
            return None
        span.start = span.start or event.at
        match event:
            case events.ApprovalRequested():
                _mark(span, event, risk=event.risk)
            case events.ApprovalResolved():
                _mark(span, event, approved=event.approved, reason=event.reason)
            case events.ToolStarted():
                span.id = ids.tool_span_id(event.turn, event.seq)
                span.attributes["turnkeeper.node"] = self._node
            case events.ToolRequested():
                span.attributes["turnkeeper.run_by"] = "caller"
            case events.ToolFinished():
                self._finish_tool(self._tools.pop(event.call), event)
                return span
        return None

    def _finish_tool(self, span: Span, finished: events.ToolFinished) -> None:
        self._unread.append(finished)
        span.id, span.end = span.id or ids.tool_span_id(finished.turn, finished.seq), finished.at
        span.attributes["turnkeeper.status"] = finished.status
        if finished.status in _FAILED_TOOL:
            span.attributes["error.type"] = finished.status
        if finished.exit_code is not None:
            span.attributes["process.exit.code"] = finished.exit_code
        if self._content:
            span.attributes["gen_ai.tool.call.result"] = self._content.text(finished.output)


def _mark(span: Span, event: events.Event, **attributes: str | bool) -> None:
    if len(span.marks) < MAX_MARKS:
        span.marks.append(Mark(str(event.__struct_config__.tag), event.at, {**attributes}))


def _stamp(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds")


def _usage(usage: Usage) -> Attributes:
    attributes: Attributes = {
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_input,
        "gen_ai.usage.output_tokens": usage.output,
    }
    if usage.cost is not UNSET:
        attributes["turnkeeper.usage.cost"] = usage.cost
    if usage.estimated:
        attributes["turnkeeper.usage.estimated"] = True
    return attributes


@lru_cache(256)
def _server(base_url: str, model: str, api: str | None) -> Attributes:
    """The provider's name stands for the protocol that we spoke, as the conventions allow."""
    url = urlsplit(base_url)
    is_anthropics = (api or dialect_of(url.netloc, model).api) == "anthropic"
    return {
        "gen_ai.provider.name": "anthropic" if is_anthropics else "openai",
        "server.address": url.hostname or "",
        "server.port": url.port or (443 if url.scheme == "https" else 80),
    }
