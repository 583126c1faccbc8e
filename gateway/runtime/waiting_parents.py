"""The turns that this node has suspended for a delegate. It holds none of them, yet a drain finishes them."""

from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import trio

from actors.session.core.mail import Wake
from actors.session.core.state import Turn, decode_state
from actors.session.core.suspended_calls import waits_until
from persistence.actors import Actors, Claim, Post
from persistence.address import Address
from persistence.errors import StoreUnavailable, UnknownActor

CHECKS_AT_ONCE = 32


class WaitingParents:
    def __init__(self, store: Actors) -> None:
        self._store = store
        self._turns: dict[Address, Turn] = {}

    def __bool__(self) -> bool:
        return bool(self._turns)

    def __contains__(self, address: Address) -> bool:
        return address in self._turns

    def note(self, address: Address, turn: Turn | None) -> None:
        """How this node has left a turn that it ran."""
        if turn and turn.awaits_delegate:
            self._turns[address] = turn
        else:
            self._turns.pop(address, None)

    def includes(self, claim: Claim) -> bool:
        return _still_waits(self._turns.get(claim.lease.address), decode_state(claim.state).turn)

    async def check(self, *, wake: bool) -> None:
        """Forgets those that have gone on without it. `wake` has the ones claimed whose wait is over."""
        places = trio.Semaphore(CHECKS_AT_ONCE)

        async def check_one(address: Address, noted: Turn) -> None:
            with suppress(StoreUnavailable, UnknownActor):
                await self._check(address, noted, wake=wake)
            places.release()

        async with trio.open_nursery() as checks:
            for address, noted in list(self._turns.items()):
                await places.acquire()
                checks.start_soon(check_one, address, noted)

    async def _check(self, address: Address, noted: Turn, *, wake: bool) -> None:
        turn = None
        with suppress(UnknownActor):
            turn = decode_state((await self._store.head(address)).state).turn
        if self._turns.get(address) is not noted:
            return  # It has run here meanwhile.
        if not _still_waits(noted, turn):
            del self._turns[address]
        elif wake and not ((until := waits_until(turn)) and until > datetime.now(UTC)):
            await self._store.post(address, Post(msgspec.json.encode(Wake()), control=True))


def _still_waits(noted: Turn | None, stored: Turn | None) -> bool:
    return bool(noted and stored and stored.id == noted.id and stored.awaits_delegate)
