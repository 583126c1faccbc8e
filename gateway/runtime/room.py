"""How many more turns this node may take."""

import math
from collections.abc import Awaitable, Callable

import trio

from persistence.actors import MAX_URGENT_CLAIMS, Claim

MAX_CLAIMS_AT_ONCE = MAX_URGENT_CLAIMS
MAX_LAG_S = 0.25


class Room:
    def __init__(self, max_running_turns: int, poll_interval_s: float) -> None:
        self.places = trio.CapacityLimiter(max_running_turns)
        self.offered = 0
        """Places that are set aside for posts."""
        self._asked_for = 0
        """Those that are set aside for the claim that is under way."""
        self._spare_for_s = poll_interval_s + MAX_LAG_S
        self._spare_until = -math.inf

    @property
    def is_wanted(self) -> bool:
        """Whether a session may be waiting for a place that has come free. It errs towards yes."""
        return not self._is_spare or self.places.available_tokens - self.offered <= MAX_CLAIMS_AT_ONCE

    async def fill(self, claim: Callable[[int], Awaitable[list[Claim]]]) -> list[Claim]:
        """A node that is short of CPU has none. More turns would cost it the leases of those that it has."""
        yielded_at = trio.current_time()
        await trio.lowlevel.checkpoint()
        keeps_up = trio.current_time() - yielded_at <= MAX_LAG_S
        self._asked_for = room = min(self._free, MAX_CLAIMS_AT_ONCE) if keeps_up else 0
        has_spare = False
        try:
            claims = await claim(room)
            has_spare = sum(one.has_slot for one in claims) < room
            return claims
        finally:
            self._asked_for = 0
            self._spare_until = trio.current_time() + self._spare_for_s if has_spare else -math.inf

    def offer(self) -> bool:
        """Sets a place aside, if that passes nobody over."""
        can_offer = self._is_spare and self._free > 0 and self.offered < MAX_CLAIMS_AT_ONCE
        self.offered += can_offer
        return can_offer

    @property
    def _is_spare(self) -> bool:
        """Whether a recent claim has left room over."""
        return trio.current_time() < self._spare_until

    @property
    def _free(self) -> int:
        return max(0, int(self.places.available_tokens) - self._asked_for - self.offered)
