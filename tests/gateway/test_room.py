from types import SimpleNamespace

import pytest
import trio

from gateway.runtime.room import MAX_LAG_S, Room
from persistence.errors import StoreUnavailable

POLL_S = 0.2


async def fill(room, due=0):
    """Gives the room that the store was asked to fill."""
    asked = []

    async def claim(places):
        asked.append(places)
        return [SimpleNamespace(has_slot=True)] * min(due, places)

    await room.fill(claim)
    return asked[0]


async def test_a_place_goes_to_a_post_or_to_a_claim_and_never_to_both(mock_clock):
    room = Room(3, POLL_S)
    await fill(room)
    assert room.offer() and await fill(room) == 2

    async def claim(places):
        assert not room.offer()
        return []

    await room.fill(claim)
    assert [room.offer() for _ in range(3)] == [True, True, False]


async def test_a_post_overtakes_no_session_that_may_be_waiting_for_room(mock_clock):
    room = Room(3, POLL_S)
    assert not room.offer()
    await fill(room, due=4)
    assert not room.offer()
    await fill(room, due=1)
    assert room.offer()


async def test_a_node_that_lags_takes_nothing(mock_clock):
    room = Room(3, POLL_S)
    await fill(room)
    mock_clock.jump(POLL_S + MAX_LAG_S)
    assert not room.offer()

    class Lag(trio.abc.Instrument):
        def after_task_step(self, task):
            mock_clock.jump(2 * MAX_LAG_S)

    trio.lowlevel.add_instrument(Lag())
    assert await fill(room) == 0 and not room.offer()


async def test_nothing_is_offered_while_the_store_is_away(mock_clock):
    async def fail(places):
        raise StoreUnavailable

    room = Room(3, POLL_S)
    await fill(room)
    with pytest.raises(StoreUnavailable):
        await room.fill(fail)
    assert not room.offer() and await fill(room) == 3


@pytest.mark.parametrize(("places", "is_wanted"), [(1, True), (2000, False)])
async def test_a_place_that_comes_free_during_a_claim_matters_if_room_limits_that(
    mock_clock, places, is_wanted
):
    async def claim(_):
        room.places.release_on_behalf_of("a turn")
        assert room.is_wanted == is_wanted
        return []

    room = Room(places, POLL_S)
    await fill(room)
    room.places.acquire_on_behalf_of_nowait("a turn")
    await room.fill(claim)
