"""Keeps calls as far apart as a platform asks. A *lane* is whatever it counts by, such as a chat."""

from collections.abc import Iterable, Mapping

import trio

from gateway.channels.channel import ChannelError

EVERYTHING = "*"
LONGEST_WAIT_S = 5
_FEWEST_TO_PRUNE = 1000


class Pacer:
    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}
        self._prune_at = _FEWEST_TO_PRUNE

    def delay_s(self, lanes: Iterable[str]) -> float:
        now = trio.current_time()
        return max([0, *(self._free_at.get(lane, now) - now for lane in lanes)])

    async def take(self, lanes: Mapping[str, float]) -> None:
        """Raises `ChannelError` in place of a long wait, which is better spent without a lease."""
        while delay_s := self.delay_s(lanes):
            if delay_s > LONGEST_WAIT_S:
                raise ChannelError(
                    "the platform has asked for a pause", throttled=True, retry_after_s=delay_s
                )
            await trio.sleep(delay_s)
        for lane, seconds in lanes.items():
            self.hold(lane, seconds)

    def hold(self, lane: str, seconds: float) -> None:
        now = trio.current_time()
        self._free_at[lane] = now + max(seconds, self.delay_s([lane]))
        if len(self._free_at) >= self._prune_at:
            self._free_at = {busy: free_at for busy, free_at in self._free_at.items() if free_at > now}
            self._prune_at = max(_FEWEST_TO_PRUNE, 2 * len(self._free_at))
