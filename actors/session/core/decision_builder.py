"""A decision while it is being made: the state so far, and what has been written down on the way."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from actors.conversation import Usage
from actors.session.core.events import Event, TurnEnded
from actors.session.core.inputs import DecisionContext, Effect, Send
from actors.session.core.mail import Message, Mode, Outcome
from actors.session.core.state import OpenCall, SessionState, Turn


class DecisionBuilder:
    def __init__(self, state: SessionState, context: DecisionContext) -> None:
        self.state = state
        self.context = context
        self.mail = dict(context.mail)
        self.model_call = context.model_call
        self.events: list[Event] = []
        self.consumed: dict[int, Outcome] = {}
        self.sends: list[Send] = []
        self.records: dict[str, bytes] = {}
        self.ended: tuple[Turn, TurnEnded] | None = None
        """The turn that this decision ends, if any, and its last event."""
        self.spent: list[tuple[str, Usage]] = []
        self.effects: list[Effect] = []

    @property
    def turn(self) -> Turn:
        assert self.state.turn, "only an open turn reports"
        return self.state.turn

    @property
    def running(self) -> bool:
        return self.state.turn is not None and self.state.turn.paused_by is None

    def change(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def change_turn(self, **changes: Any) -> None:
        self.state = replace(self.state, turn=replace(self.turn, **changes))

    def call(self, call_id: str) -> OpenCall:
        return next(call for call in self.turn.calls if call.id == call_id)

    def is_open(self, call_id: str) -> bool:
        return any(call.id == call_id for call in self.turn.calls)

    def change_call(self, call_id: str, **changes: Any) -> None:
        calls = (replace(call, **changes) if call.id == call_id else call for call in self.turn.calls)
        self.change_turn(calls=tuple(calls))

    def emit(self, event: Event) -> None:
        at = self.state.at if self.events else self.context.now.isoformat(timespec="milliseconds")
        self.state = replace(self.state, seq=self.state.seq + 1, at=at)
        self.events.append(replace(event, seq=self.state.seq, at=at))

    def spend(self, model: str, usage: Usage) -> None:
        self.spent.append((model, usage))
        self.change_turn(usage=self.turn.usage + usage)

    def waiting(self, modes: Collection[Mode] | None = None) -> list[tuple[int, Message]]:
        return [
            (position, item)
            for position, item in self.mail.items()
            if isinstance(item, Message) and (modes is None or item.mode in modes)
        ]

    def consume(self, position: int, outcome: Outcome) -> None:
        del self.mail[position]
        self.consumed[position] = outcome


Notifier = Callable[[DecisionBuilder], None]
"""Adds mail for other actors to a finished decision, so that it is posted in the same commit. It is pure."""
