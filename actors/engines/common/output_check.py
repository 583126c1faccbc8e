"""Holds a turn's answer to its schema. It is told the turn's events, so a takeover changes nothing."""

from typing import Self

from msgspec.structs import replace

from actors.conversation import Json, Reply
from actors.engines.common.turn_hooks import TurnHooks
from actors.prompt import asking_for
from actors.session.core.endings import Error, Failure, TurnEvaluation
from actors.session.core.events import Event, MessageApplied
from actors.session.core.inputs import Responded
from actors.session.running_turn import RunningTurn

MAX_CORRECTIONS = 2
_CORRECTION = "Your answer was not accepted: "


class HoldBack:
    """A filter for a draft, which shows none of its text."""

    def feed(self, text: str) -> str:
        return ""

    def finish(self) -> str:
        return ""

    def break_off(self) -> str:
        return ""


class OutputCheck:
    def __init__(self, turn: RunningTurn, hooks: TurnHooks) -> None:
        self.schema: Json | None = None
        self.corrections = 0
        self._turn = turn
        self._hooks = hooks

    @classmethod
    async def take_up(cls, turn: RunningTurn, hooks: TurnHooks) -> Self:
        check = cls(turn, hooks)
        await turn.observe(check._observe)
        return check

    async def respond(self, reply: Reply) -> Responded:
        """What is validated is what the hooks have left of the reply."""
        from actors.structured_output.answer import InvalidAnswer, read_answer

        assert self.schema is not None
        message = await self._hooks.review(reply.message)
        withheld = replace(reply, message=message, withheld=True)
        if message.calls:
            return Responded(withheld)
        try:
            with self._turn.clocks.paused():
                bare, value = await read_answer(message.text, self.schema)
        except InvalidAnswer as invalid:
            problem = "it was cut off at the output limit" if reply.finish == "length" else str(invalid)
            if self.corrections < MAX_CORRECTIONS:
                return Responded(withheld, nudge=f"{_CORRECTION}{problem}.\n{asking_for(self.schema)}")
            concluded = await self._hooks.on_failure(Failure("invalid_output", Error(problem)))
            return Responded(withheld, concluded.evaluation, failure=concluded.failure)
        responded = await self._hooks.on_answer(replace(reply, message=message.with_text(bare)))
        if responded.nudge:
            return replace(responded, reply=withheld)
        return replace(responded, evaluation=replace(responded.evaluation or TurnEvaluation(), output=value))

    def _observe(self, event: Event) -> None:
        if not isinstance(event, MessageApplied):
            return
        if event.schema is not None:
            self.schema, self.corrections = event.schema, 0
        elif event.origin == "policy" and event.text.startswith(_CORRECTION):
            self.corrections += 1
