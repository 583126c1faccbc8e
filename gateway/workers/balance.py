"""Which worker takes the next connection.

All accept from one queue, so no connection is bound to a worker that turns out to be dead. Left to the
kernel, the quickest would take a whole burst. So each shows its load in shared memory, and leaves a
connection to a sibling that has less, but only for a moment: that sibling may be stuck.
"""

import math
import mmap
import select

import trio

UNAVAILABLE = 2**30
"""The load of a worker that is starting, draining or gone. It accepts once all others are, too."""
PATIENCE_S, PATIENCE_IF_UNAVAILABLE_S = 0.1, 1
STUCK_S = 1
"""For how long a sibling is passed over that has let patience run out, unless its load changes."""
LOOK_INTERVAL_S = 0.001


class Loads:
    """Made before the workers are forked. They are numbered from 1."""

    def __init__(self, workers: int) -> None:
        self._loads = memoryview(mmap.mmap(-1, 4 * workers)).cast("i")
        for index in range(workers):
            self._loads[index] = UNAVAILABLE

    def set(self, worker: int, load: int) -> None:
        self._loads[worker - 1] = load

    def is_available(self, worker: int) -> bool:
        return self._loads[worker - 1] != UNAVAILABLE

    def least(self) -> int:
        return min(self._loads)

    def has_more_than_its_share(self, worker: int) -> bool:
        return self._loads[worker - 1] > (least := self.least()) + least // 8


class BalancedListener(trio.abc.Listener[trio.SocketStream]):
    def __init__(self, listener: trio.SocketListener, loads: Loads, worker: int) -> None:
        self._listener = listener
        self._loads = loads
        self._worker = worker
        self._queue = select.poll()
        self._queue.register(listener.socket, select.POLLIN)
        self._least = UNAVAILABLE
        self._stuck_until = -math.inf

    async def accept(self) -> trio.SocketStream:
        while True:
            await trio.lowlevel.wait_readable(self._listener.socket)
            if await self._is_ours():
                with trio.move_on_after(LOOK_INTERVAL_S):  # A sibling may have been quicker.
                    return await self._listener.accept()

    async def aclose(self) -> None:
        await self._listener.aclose()

    async def _is_ours(self) -> bool:
        waiting_since = trio.current_time()
        while self._queue.poll(0):
            now = trio.current_time()
            if (least := self._loads.least()) != self._least:  # That sibling is at work.
                self._least, waiting_since, self._stuck_until = least, now, -math.inf
            if now < self._stuck_until or not self._loads.has_more_than_its_share(self._worker):
                return True
            is_available = self._loads.is_available(self._worker)
            if now - waiting_since > (PATIENCE_S if is_available else PATIENCE_IF_UNAVAILABLE_S):
                self._stuck_until = now + STUCK_S
                return True
            await trio.sleep(LOOK_INTERVAL_S)
        return False
