"""Puts on a turn's record which versions of a tenant's definitions it runs with."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from actors.context import Context
from actors.session.core.events import Event, TurnConfigured
from actors.session.core.inputs import Concluded, Noted
from actors.session.engine import Engine
from actors.session.running_turn import RunningTurn


@dataclass(frozen=True)
class Versioned:
    engine: Engine
    version: int
    versions: Mapping[str, int]

    @property
    def tool_names(self) -> Collection[str]:
        return self.engine.tool_names

    @property
    def summarises(self) -> bool:
        return self.engine.summarises

    async def run(self, turn: RunningTurn) -> Concluded:
        """A turn that was suspended or taken over may go on with newer ones."""
        earlier = [event.versions for event in await turn.events() if isinstance(event, TurnConfigured)]
        if earlier[-1:] != [self.versions]:
            await turn.report(Noted(TurnConfigured(turn.state.id, self.version, dict(self.versions))))
        return await self.engine.run(turn)

    async def rescore(self, turn_events: Sequence[Event], context: Context) -> dict[str, float] | None:
        return await self.engine.rescore(turn_events, context)
