"""Folds a session's events and deltas into the parts of one turn. There is no I/O here."""

from collections.abc import Iterable

from msgspec import UNSET

from actors.conversation import Finish, Usage
from actors.session.core import events
from actors.session.core.events import Delta, DropReason, Event
from actors.session.view.parts import (
    BlockEnd,
    CallerPart,
    Change,
    EndingPart,
    Part,
    ReasoningChunk,
    TextChunk,
)


class NeverApplied(Exception):
    """The message was dropped, so no turn answers it."""

    def __init__(self, reason: DropReason | None) -> None:
        super().__init__(f"the message was dropped ({reason})")


class TurnFold:
    """Given a message, it yields what that message's turn does from the moment it is applied."""

    def __init__(self, *, turn: str | None = None, message: str | None = None) -> None:
        self.ending: EndingPart | None = None
        self._turn = turn
        self._message = message
        self._text = _OpenBlock()
        self._reasoning = _OpenBlock()
        self._unseen_calls: set[str] = set()
        self._started_calls: set[str] = set()
        self._open_calls: dict[str, events.ToolRequested | None] = {}
        self._usage = Usage()
        self._saw_message = False
        self._finish: Finish = "stop"
        self._withheld_step: int | None = None
        self._completion: events.CompletionDecided | None = None

    def take(self, items: Iterable[Event | Delta]) -> list[Part]:
        """Deltas must be as a `Follower` gives them: each attempt's from its start, with no gap."""
        parts: list[Part] = []
        for item in items:
            if self._turn is None:
                self._look_for_message(item)
            elif getattr(item, "turn", None) != self._turn:
                pass
            elif isinstance(item, Delta):
                parts += self._take_delta(item)
            else:
                parts += self._take_event(item)
                parts += self._follow_calls(item)
        return parts

    def abort_text(self) -> list[Part]:
        """What a failed attempt streamed is not in the log, so a later reader would never see it."""
        return self._close_text(self._text.step, "", "aborted")

    def _look_for_message(self, item: Event | Delta) -> None:
        match item:
            case events.MessageApplied(message=self._message):
                self._turn, self._saw_message = item.turn, True
            case events.MessageDropped(message=self._message):
                raise NeverApplied(item.reason)

    def _take_delta(self, delta: Delta) -> list[Part]:
        if delta.type == "text.delta":
            news = self._text.write(delta.step, delta.offset, delta.text)
            return [TextChunk(delta.step, *news)] if news else []
        news = self._reasoning.write(delta.step, delta.offset, delta.text)
        return [ReasoningChunk(delta.step, *news)] if news else []

    def _take_event(self, event: Event) -> list[Part]:
        match event:
            case events.ModelResponded(finish="aborted"):
                self._finish = "stop"
                return self._close_text(event.step, event.text, "aborted")
            case events.ModelResponded():
                self._finish = event.finish
                self._unseen_calls |= {call.id for call in event.calls}
                self._started_calls -= self._unseen_calls
                self._withheld_step = event.step if event.withheld else None
                text = "" if event.withheld else event.text
                ends_as: BlockEnd = "remark" if event.calls else "interim" if event.interim else "answer"
                return self._close_text(event.step, text, ends_as)
            case events.TurnEnded():
                return self._end(event)
            case events.CompletionDecided():
                self._completion = event
            case events.ToolStarted() if event.call not in self._started_calls:
                self._started_calls.add(event.call)
                self._unseen_calls.discard(event.call)
                return [event]
            case events.ApprovalRequested():
                self._unseen_calls.discard(event.call)
                return [event]
            case events.ToolFinished() if event.call not in self._unseen_calls:
                return [event]
            case events.WatchdogWarned() | events.FileSent():
                return [event]
        return []

    def _follow_calls(self, event: Event) -> list[Part]:
        match event:
            case events.ModelResponded():
                self._open_calls = dict.fromkeys(call.id for call in event.calls)
                self._usage += event.usage
            case events.ToolFinished():
                self._open_calls.pop(event.call, None)
            case events.ToolRequested() if event.call in self._open_calls:
                self._open_calls[event.call] = event
                if all(self._open_calls.values()):
                    return [CallerPart(tuple(filter(None, self._open_calls.values())), self._usage)]
        return []

    def _end(self, ended: events.TurnEnded) -> list[Part]:
        parts = self.abort_text()
        if self._withheld_step and ended.output is not UNSET:  # It was held for a check, and has now passed.
            parts += self._close_text(self._withheld_step, ended.text, "answer")
        if (completion := self._completion) and completion.notice and ended.output is UNSET:
            parts.append(TextChunk(completion.step, "begins", completion.notice, "gate_notice"))
        self.ending = EndingPart(
            ended, ended.usage if self._saw_message else self._usage, self._finish, completion
        )
        return [*parts, self.ending]

    def _close_text(self, step: int, stored: str, ends_as: BlockEnd) -> list[Part]:
        news = self._text.close(step, stored)
        return [TextChunk(step, *news, ends_as)] if news else []


class _OpenBlock:
    """What the reader has of the latest step's text, or of its reasoning."""

    def __init__(self) -> None:
        self.step = 0
        self._pieces: list[str] = []
        self._length = 0

    def write(self, step: int, offset: int, text: str) -> tuple[Change, str] | None:
        """What is new in this. A retry that says the same has nothing new until it gets further."""
        if step != self.step:
            self.step = step
            self._hold("")
        if offset < self._length:
            held = self._hold("".join(self._pieces))
            overlap = held[offset : offset + len(text)]
            if not text.startswith(overlap):
                return "replaces", self._hold(held[:offset] + text)
            text = text[len(overlap) :]
        if not text:
            return None
        change: Change = "continues" if self._length else "begins"
        self._pieces.append(text)
        self._length += len(text)
        return change, text

    def close(self, step: int, stored: str) -> tuple[Change, str] | None:
        """The last change, after which the block is `stored`. None if there never was a block."""
        news = self.write(step, 0, stored)
        if not news and self._length:
            news = ("shortens", stored) if self._length > len(stored) else ("continues", "")
        self._hold("")
        return news

    def _hold(self, text: str) -> str:
        self._pieces, self._length = [text], len(text)
        return text
