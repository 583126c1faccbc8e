"""A session's place among the turns that a node runs at once."""

from collections.abc import Callable
from contextlib import suppress

import trio


class Slot:
    def __init__(self, places: trio.CapacityLimiter, on_release: Callable[[], None]) -> None:
        self.held = False
        self._places = places
        self._on_release = on_release

    def take_if_free(self) -> None:
        with suppress(trio.WouldBlock):
            self._places.acquire_on_behalf_of_nowait(self)
            self.held = True

    async def take(self) -> None:
        if not self.held:
            await self._places.acquire_on_behalf_of(self)
            self.held = True

    def release(self) -> None:
        if self.held:
            self.held = False
            self._places.release_on_behalf_of(self)
            self._on_release()
