"""Ends a turn in which a tool keeps failing in the same way."""

from typing import Self

from actors.policies.streak import LIMIT, Streak
from actors.session.core import events
from actors.session.core.endings import Error, Failure
from actors.session.running_turn import RunningTurn


class FailureStreak:
    def __init__(self) -> None:
        self._streak = Streak()
        self._started: dict[str, events.ToolStarted] = {}

    @classmethod
    async def take_up(cls, turn: RunningTurn) -> Self:
        await turn.observe((streak := cls())._observe)
        return streak

    @property
    def failure(self) -> Failure | None:
        if self._streak.length < LIMIT:
            return None
        return Failure("repeated_tool_failure", Error(f"it failed in the same way {LIMIT} times in a row"))

    def _observe(self, event: events.Event) -> None:
        if isinstance(event, events.ToolStarted):
            self._started[event.call] = event
        elif isinstance(event, events.ToolFinished) and (call := self._started.pop(event.call, None)):
            read = repr(call.arguments) if call.fact.kind == "read" else ""
            self._streak = self._streak.after(call.name, event.status, event.exit_code, event.output, read)
