"""Keeps one tenant's requests from taking the event loop from everyone else."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

SHARE_OF_LOOP = 0.2
BURST_S = 0.02


class DecodingBudget:
    """A leaky bucket of time. While it has room, it costs no checkpoint."""

    def __init__(self) -> None:
        self._repaid_at = trio.current_time()
        self._queue = trio.Lock()

    @asynccontextmanager
    async def spend(self) -> AsyncIterator[None]:
        """Waits for room, and charges the block's time. The block must not await."""
        if self._queue.locked() or self._wait_s() > 0:
            async with self._queue:
                await trio.sleep(max(0, self._wait_s()))
        began_at = trio.current_time()
        try:
            yield
        finally:
            spent_s = trio.current_time() - began_at
            self._repaid_at = max(self._repaid_at, began_at) + spent_s / SHARE_OF_LOOP

    def _wait_s(self) -> float:
        return self._repaid_at - BURST_S / SHARE_OF_LOOP - trio.current_time()
