import pytest
import trio

from actors.session.core.events import TurnRolledBack, TurnStarted
from actors.session.history import History
from actors.session.log import SessionLog
from persistence.address import Address


@pytest.mark.timeout(10)
async def test_a_turn_that_asks_for_its_events_just_after_its_rollback_is_cancelled(store):
    history = History(SessionLog(store, Address("acme", "s")))
    history.extend([TurnStarted("t", "a", "default", seq=1), TurnRolledBack("t", seq=2)])
    with trio.CancelScope() as turn:
        turn.cancel()
        await history.turn_events(first_seq=1)
    assert turn.cancelled_caught
