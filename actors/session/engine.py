"""The seam between a session and whatever does the work of its turns."""

from collections.abc import Collection, Sequence
from typing import Protocol

from actors.context import Context
from actors.session.core.events import Event
from actors.session.core.inputs import Concluded
from actors.session.running_turn import RunningTurn


class Engine(Protocol):
    @property
    def tool_names(self) -> Collection[str]:
        """Of its own tools, as far as they are known before a turn."""

    @property
    def summarises(self) -> bool:
        """Whether it obeys a request to compact the history."""

    async def run(self, turn: RunningTurn) -> Concluded:
        """Carries the turn on from its stored state, and reports through `turn` all that happens.

        It returns only with a failure. A report that ends or suspends the turn cancels it, and so may a
        stop, a redirect or a lost lease at any await. It is then run anew, on this node or another, so it
        must keep nothing that matters outside the log and `turn.remember`.
        """

    async def rescore(self, turn_events: Sequence[Event], context: Context) -> dict[str, float] | None:
        """New scores for a turn that has ended. None if the agent has no scorers."""
