"""Keeps work that grows with its input from holding the event loop."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import trio

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
SLICE_S = 0.01
# Each one more would take its turn at the GIL before the loop does.
_threads = trio.CapacityLimiter(2)


async def offload(function: Callable[[*Arguments], T], *arguments: *Arguments, when: bool = True) -> T:
    """Calls it in a thread, or in place unless `when`. Other tasks get a turn either way.

    A thread helps only with Python code. One call of `re`, `json` or msgspec keeps the GIL to its end.
    """
    if when:
        return await trio.to_thread.run_sync(function, *arguments, limiter=_threads)
    await trio.lowlevel.checkpoint()
    return function(*arguments)


class TimeSlice:
    """For a loop of many steps that are mostly short. A checkpoint at each would make it wait too often."""

    def __init__(self) -> None:
        self._began_at = trio.current_time()

    async def checkpoint(self) -> None:
        """Gives other tasks a turn, if the slice is used up."""
        if trio.current_time() - self._began_at > SLICE_S:
            await trio.lowlevel.checkpoint()
            self._began_at = trio.current_time()
