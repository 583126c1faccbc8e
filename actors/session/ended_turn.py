"""What a node tells its observers of a turn whose end it has committed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from actors.session.core.events import Event
from actors.session.core.state import Turn
from actors.session.log import SessionLog
from persistence.address import Address
from persistence.store import Store


@dataclass(frozen=True)
class EndedTurn:
    address: Address
    turn: Turn
    at_hand: Sequence[Event]
    """Those of its events that the node had in memory. The last is `turn.ended`."""

    async def events(self, store: Store) -> Sequence[Event]:
        """All of them, from every node that has run it."""
        first, last = self.turn.first_seq, self.at_hand[-1].seq
        if (self.at_hand[0].seq, len(self.at_hand)) == (first, last - first + 1):
            return self.at_hand
        return await SessionLog(store, self.address).between(first, last)


TurnObserver = Callable[[EndedTurn], None]
"""It runs in the session's actor, so it must be quick, and must not raise."""
