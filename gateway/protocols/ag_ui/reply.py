"""Replies as the events of one run."""

from collections.abc import Iterator

from msgspec import UNSET

from actors.conversation import Json, text_of
from actors.session.core.events import ApprovalRequested
from actors.session.log import SessionLog
from actors.session.view.parts import EndingPart
from gateway.http.call import sse
from gateway.http.errors import ApiError
from gateway.protocols.ag_ui.messages import activity_of, arguments_of, result_id
from gateway.protocols.ag_ui.request import RunInput
from gateway.protocols.ag_ui.snapshots import PagesThread
from gateway.protocols.errors import error_of
from gateway.protocols.pages.chat import Plan
from gateway.protocols.pages.parts import (
    Called,
    LastPart,
    Notice,
    Opening,
    Part,
    Returned,
    SentFile,
    Steer,
    Text,
    Waiting,
)

_VERDICT = {"type": "object", "properties": {"approved": {"type": "boolean"}}, "required": ["approved"]}


class Run:
    def __init__(self, log: SessionLog, given: RunInput, plan: Plan) -> None:
        self._ids = {"threadId": given.thread_id, "runId": given.run_id}
        self._thread = PagesThread(log, given.messages)
        self._goes_on = plan.last_call is not None
        self._rewinds = bool(plan.submission and plan.submission.replaces_from)
        self._text, self._reasoning = _Block(), _Block()

    def first_frames(self) -> bytes:
        return sse({"type": "RUN_STARTED", **self._ids})

    async def frames(self, parts: list[Part], position: int) -> bytes:
        events: list[Json] = []
        for part in parts:
            if not isinstance(part, Opening):
                events += self._events(part)
            elif not self._goes_on:
                events += await self._bring_up_to(part.seq)
        if self._text.is_wrong or self._reasoning.is_wrong:
            events.append(await self._thread.snapshot(position, self._unstored()))
        return b"".join(map(sse, events))

    async def whole(self, position: int) -> bytes:
        """For a run that has no reply to follow."""
        events = await self._bring_up_to(position) if position else []
        return b"".join([self.first_frames(), *map(sse, events), self.last_frames(None)])

    def last_frames(self, last: LastPart | None) -> bytes:
        if isinstance(last, EndingPart) and (error := error_of(last.turn)):
            return self.error_frames(error)
        return sse({"type": "RUN_FINISHED", **self._ids, **_outcome(last)})

    def error_frames(self, error: ApiError) -> bytes:
        return sse({"type": "RUN_ERROR", "message": error.body.error.message, "code": error.body.error.code})

    async def _bring_up_to(self, position: int) -> list[Json]:
        events = await self._thread.corrections(position)
        # CopilotKit's runtime rebuilds a thread from its events, so one must show what an edit has hidden.
        return [await self._thread.snapshot(position)] if self._rewinds and not events else events

    def _events(self, part: Part) -> Iterator[Json]:
        if isinstance(part, Text):
            yield from self._write_text(part) if part.kind == "text" else self._write_reasoning(part)
            return
        yield from self._end_reasoning()
        match part:
            case Called(step, call, name):
                yield {
                    "type": "TOOL_CALL_START",
                    "toolCallId": call,
                    "toolCallName": name,
                    "parentMessageId": step,
                }
                yield {"type": "TOOL_CALL_ARGS", "toolCallId": call, "delta": arguments_of(part)}
                yield {"type": "TOOL_CALL_END", "toolCallId": call}
            case Returned(result=result) if not (self._goes_on and result.call in self._thread.results):
                about = {"messageId": result_id(part), "toolCallId": result.call}
                yield {"type": "TOOL_CALL_RESULT", **about, "content": result.output}
            case Steer(said):
                yield {"type": "TEXT_MESSAGE_START", "messageId": said.id, "role": "user"}
                yield {
                    "type": "TEXT_MESSAGE_CONTENT",
                    "messageId": said.id,
                    "delta": text_of(said.content),
                }
                yield {"type": "TEXT_MESSAGE_END", "messageId": said.id}
            case Notice(kind="warning"):
                yield {"type": "CUSTOM", "name": "notice", "value": part.as_json}
            case SentFile() | Notice():
                name, activity = activity_of(part)
                yield {"type": "ACTIVITY_SNAPSHOT", "messageId": name, **activity}
            case Waiting():
                yield from self._end_text()

    def _write_text(self, text: Text) -> Iterator[Json]:
        yield from self._end_reasoning()
        if not self._text.is_open:
            self._text.open(text.step)
            yield {"type": "TEXT_MESSAGE_START", "messageId": text.step, "role": "assistant"}
        if self._text.write(text):
            yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": text.step, "delta": text.text}
        if text.is_last:
            yield from self._end_text()

    def _end_text(self) -> Iterator[Json]:
        if self._text.is_open:
            self._text.is_open, self._text.pieces = False, []
            yield {"type": "TEXT_MESSAGE_END", "messageId": self._text.id}

    def _write_reasoning(self, text: Text) -> Iterator[Json]:
        if (name := f"{text.step}-reasoning") != self._reasoning.id:
            yield from self._end_reasoning()
            self._reasoning.is_wrong |= name in self._thread.reasoning  # It would be added to what is there.
        if not self._reasoning.is_open:
            self._reasoning.open(name)
            yield {"type": "REASONING_START", "messageId": name}
            yield {"type": "REASONING_MESSAGE_START", "messageId": name, "role": "reasoning"}
        if self._reasoning.write(text):
            yield {"type": "REASONING_MESSAGE_CONTENT", "messageId": name, "delta": text.text}

    def _end_reasoning(self) -> Iterator[Json]:
        if self._reasoning.is_open:
            self._reasoning.is_open = False
            yield {"type": "REASONING_MESSAGE_END", "messageId": self._reasoning.id}
            yield {"type": "REASONING_END", "messageId": self._reasoning.id}

    def _unstored(self) -> Iterator[Json]:
        """A snapshot that has any reasoning removes all the rest of it, so it has some only if it must."""
        if self._reasoning.is_wrong:
            yield self._reasoning.as_message("reasoning")
        if self._text.is_open:
            yield self._text.as_message("assistant")
        self._text.is_wrong = self._reasoning.is_wrong = False


class _Block:
    """The latest message of text, or of reasoning."""

    def __init__(self) -> None:
        self.id = ""
        self.pieces: list[str] = []
        self.is_open = False
        self.is_wrong = False
        """The page has other text, until the next snapshot."""

    def open(self, name: str) -> None:
        if name != self.id:
            self.id, self.pieces = name, []
        self.is_open = True

    def write(self, text: Text) -> bool:
        """Whether to send it."""
        if text.takes_back:
            self.pieces, self.is_wrong = [], True
        self.pieces.append(text.text)
        return bool(text.text) and not text.takes_back

    def as_message(self, role: str) -> Json:
        return {"id": self.id, "role": role, "content": "".join(self.pieces)}


def _outcome(last: LastPart | None) -> Json:
    match last:
        case Waiting(calls, ()):
            return {"outcome": {"type": "success", "pendingToolCallIds": [call.call for call in calls]}}
        case Waiting(_, approvals):
            return {"outcome": {"type": "interrupt", "interrupts": list(map(_interrupt, approvals))}}
        case EndingPart(ended) if ended.source:
            return {"outcome": {"type": "cancelled"}}
        case EndingPart(ended) if ended.output not in (UNSET, None):
            return {"result": ended.output}
    return {}


def _interrupt(asked: ApprovalRequested) -> Json:
    return {
        "id": asked.approval,
        "reason": "tool_call",
        "message": f"Allow the agent to use {asked.name}?",
        "toolCallId": asked.call,
        "responseSchema": _VERDICT,
        "metadata": {"name": asked.name, "arguments": asked.arguments, "risk": asked.risk},
    }
