"""Holds a turn's answer to its schema. It is told the turn's events, so a takeover changes nothing."""

from typing import Self

import msgspec
from msgspec.structs import replace

from actors.conversation import Json, Reply
from actors.engines.common.turn_hooks import TurnHooks
from actors.prompt import asking_for
from actors.session.core.endings import Answer, Error, Failure, TurnEvaluation
from actors.session.core.events import Event, MessageApplied, ModelResponded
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
        self.answer_is_due = False
        """Only the form of the last answer was at fault."""
        self._corrections = 0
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
            if self._corrections < MAX_CORRECTIONS:
                return Responded(withheld, nudge=f"{_CORRECTION}{problem}.\n{asking_for(self.schema)}")
            concluded = await self._hooks.on_failure(Failure("invalid_output", Error(problem)))
            return Responded(withheld, concluded.evaluation, failure=concluded.failure)
        responded = await self._hooks.on_answer(replace(reply, message=message.with_text(bare)))
        if responded.nudge:
            return replace(responded, reply=withheld)
        if responded.held:
            return replace(responded, reply=replace(responded.reply, withheld=True))
        return replace(responded, evaluation=replace(responded.evaluation or TurnEvaluation(), output=value))

    async def settle_held_answer(self) -> None:
        """Returns only if there is none, or it has gone back to the model."""
        state = self._turn.state
        if not state.holds_answer:
            return
        reply = (await self._turn.events())[state.latest_reply - state.first_seq]
        assert isinstance(reply, ModelResponded)
        settled = await self._hooks.settle(Answer(reply.text, reply.finish, reply.removed))
        if self.schema is not None and settled.nudge:
            settled = replace(settled, nudge=f"{settled.nudge}\n{asking_for(self.schema)}")
        elif self.schema is not None:
            output = msgspec.json.decode(reply.text)
            settled = replace(settled, evaluation=replace(settled.evaluation, output=output))
        await self._turn.report(settled)

    def _observe(self, event: Event) -> None:
        if not isinstance(event, MessageApplied):
            return
        if event.schema is not None:
            self.schema, self._corrections, self.answer_is_due = event.schema, 0, False
        elif event.origin == "policy":
            self.answer_is_due = event.text.startswith(_CORRECTION)
            self._corrections += self.answer_is_due
