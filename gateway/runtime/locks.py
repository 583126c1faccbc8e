"""A lock that is taken without giving up the processor, if it is free."""

import trio


class EagerLock:
    """`async with trio.Lock()` yields to all other tasks with the lock held, so only one a round gets it.

    On a busy node, a lease's renewal would then wait for seconds behind the sessions that are starting.
    """

    def __init__(self) -> None:
        self._free = trio.Semaphore(1, max_value=1)

    def locked(self) -> bool:
        return not self._free.value

    async def __aenter__(self) -> None:
        try:
            self._free.acquire_nowait()
        except trio.WouldBlock:
            await self._free.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._free.release()
