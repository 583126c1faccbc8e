"""Keeps one tenant's requests from taking the event loop from everyone else."""

import time
from collections.abc import Callable
from typing import TypeVar

import trio

from actors.offload import offload

T = TypeVar("T")
SHARE_OF_LOOP = 0.2
BURST_S = 0.02


class DecodingBudget:
    """A leaky bucket of time. While it has room, it costs no checkpoint."""

    def __init__(self) -> None:
        self._repaid_at = trio.current_time()
        self._queue = trio.Lock()

    async def spend(self, decode: Callable[[], T], *, in_thread: bool = False) -> T:
        """Waits for room, calls it, and charges the time."""
        if in_thread or self._queue.locked() or self._wait_s() > 0:
            async with self._queue:
                await trio.sleep(max(0, self._wait_s()))
                if in_thread:
                    return await offload(self._charged, decode, trio.current_time(), time.thread_time)
        return self._charged(decode, trio.current_time(), trio.current_time)

    def _charged(self, decode: Callable[[], T], began_at: float, clock: Callable[[], float]) -> T:
        before_s = clock()
        try:
            return decode()
        finally:
            self._repaid_at = max(self._repaid_at, began_at) + (clock() - before_s) / SHARE_OF_LOOP

    def _wait_s(self) -> float:
        return self._repaid_at - BURST_S / SHARE_OF_LOOP - trio.current_time()
