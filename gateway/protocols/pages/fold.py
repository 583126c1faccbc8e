"""Cuts the turn view into replies, for streams and transcripts alike. There is no I/O here."""

from collections.abc import Collection, Iterable, Iterator

from actors.session.core import events
from actors.session.core.events import Delta, Event
from actors.session.transcript import EntryFold
from actors.session.view import parts as view
from actors.session.view.fold import NeverApplied, TurnFold
from gateway.protocols.errors import error_of
from gateway.protocols.pages.parts import (
    Called,
    Notice,
    Opening,
    Part,
    Returned,
    SentFile,
    Steer,
    Superseded,
    Text,
    UsersMessage,
    Waiting,
    reply_id,
)


class ReplyFold:
    def __init__(self, messages: Collection[str] | None = None) -> None:
        """It gives the replies to these messages, or else all."""
        self.position = 0
        """The `seq` of the last event that it has taken."""
        self._wanted = None if messages is None else set(messages)
        self._reply: _Reply | None = None
        self._has_replied = False
        self._turn = ""

    @property
    def is_over(self) -> bool:
        return self._wanted == set() and not self._reply

    def take(self, items: Iterable[Event | Delta]) -> list[Part]:
        """Raises `NeverApplied` if all of its messages are dropped."""
        parts: list[Part] = []
        for item in items:
            if self.is_over:
                break
            if not isinstance(item, Delta):
                self.position = item.seq
            parts += self._take(item)
        return parts

    def waiting(self, answered: Collection[str] = ()) -> Waiting | None:
        """True of the present only once the whole log is taken. `answered` may not have reached that yet."""
        return self._reply.waiting(answered) if self._reply else None

    def _take(self, item: Event | Delta) -> Iterator[Part]:
        match item:
            case events.MessageApplied():
                yield from self._take_message(item)
            case events.MessageDropped() if self._wanted:
                self._wanted.discard(item.message)
                if not (self._wanted or self._has_replied):
                    raise NeverApplied(item.reason)
            case events.TurnEnded() if self._wanted is None and item.turn != self._turn:
                yield Opening(reply_id(item.turn), item.seq, None)  # A hook has hidden its message.
                yield from _Reply(item.turn).take(item)
            case _ if self._reply:
                yield from self._reply.take(item)
                if isinstance(item, events.TurnEnded):
                    self._reply = None

    def _take_message(self, message: events.MessageApplied) -> Iterator[Part]:
        said = UsersMessage.of(EntryFold().take(message))
        if self._reply and said:
            yield from self._reply.break_off()
            if message.known_as:
                self._reply = None
                yield Superseded()
            else:
                yield Steer(said)
        if not self._reply and (self._wanted is None or message.message in self._wanted):
            self._reply, self._turn, self._has_replied = _Reply(message.turn), message.turn, True
            yield Opening(reply_id(message.message), message.seq, said)
        if self._wanted:
            self._wanted.discard(message.message)


class _Reply:
    def __init__(self, turn: str) -> None:
        self._turn = turn
        self._view = TurnFold(turn=turn)
        self._steps: dict[str, int] = {}
        """Of the open calls."""
        self._shown: set[str] = set()
        self._requested: dict[str, events.ToolRequested] = {}
        self._approvals: dict[str, events.ApprovalRequested] = {}
        self._denials: dict[str, str] = {}

    def take(self, item: Event | Delta) -> Iterator[Part]:
        match item:
            case events.ModelResponded():
                self._steps |= dict.fromkeys((call.id for call in item.calls), item.step)
            case events.ApprovalResolved():
                self._approvals.pop(item.call, None)
                if not item.approved and item.reason != "closed":
                    self._denials[item.call] = item.approval
        return self._translate(self._view.take([item]))

    def break_off(self) -> Iterator[Part]:
        return self._translate(self._view.abort_text())

    def waiting(self, answered: Collection[str]) -> Waiting | None:
        calls = tuple(call for call in self._requested.values() if call.call not in answered)
        approvals = tuple(asked for asked in self._approvals.values() if asked.approval not in answered)
        return Waiting(calls, approvals) if calls or approvals else None

    def _translate(self, parts: Iterable[view.Part]) -> Iterator[Part]:
        for part in parts:
            match part:
                case view.TextChunk():
                    yield Text("text", self._id(part.step), part.change, part.text, bool(part.ends_as))
                case view.ReasoningChunk():
                    yield Text("reasoning", self._id(part.step), part.change, part.text)
                case events.ToolStarted() | events.ApprovalRequested() if part.call in self._steps:
                    yield from self._show_call(part)
                case events.ToolFinished() if part.call in self._shown:
                    yield self._close_call(part)
                case events.FileSent():
                    yield SentFile(part.attachment)
                case view.CallerPart():
                    self._requested = {call.call: call for call in part.calls}
                case events.WatchdogWarned():
                    text = f"The agent has made no progress for a while, and may be stopped ({part.source})."
                    yield Notice(self._id("warning"), "warning", text)
                case view.EndingPart():
                    yield from self._end(part)

    def _show_call(self, call: events.ToolStarted | events.ApprovalRequested) -> Iterator[Part]:
        if isinstance(call, events.ApprovalRequested):
            self._approvals[call.call] = call
        if call.call not in self._shown:
            self._shown.add(call.call)
            yield Called(self._id(self._steps[call.call]), call.call, call.name, call.arguments)

    def _close_call(self, finished: events.ToolFinished) -> Returned:
        self._shown.remove(call := finished.call)
        self._requested.pop(call, None)
        denial = self._denials.pop(call, None)
        step = self._id(self._steps.pop(call))
        return Returned(step, finished.result, denial if finished.status == "denied" else None)

    def _end(self, ending: view.EndingPart) -> Iterator[Part]:
        ended, name = ending.turn, self._id("notice")
        if error_of(ended):
            yield Notice(name, "error", ended.notice or "")
        elif ended.source:
            yield Notice(name, "stop", ended.notice or "")
        elif ended.notice:  # Such as a hook's verdict. Neither protocol has a word for it, and text shows.
            yield Text("text", name, "begins", ended.notice, is_last=True)
        yield ending

    def _id(self, step: int | str) -> str:
        return f"{self._turn}-{step}"
