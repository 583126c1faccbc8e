"""Takes a lock without giving up the processor."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def holding(lock: trio.Lock) -> AsyncIterator[None]:
    """`async with lock` yields to all other tasks with the lock held, so only one a round would get it.

    On a busy node, a lease's renewal would then wait for seconds behind the sessions that are starting.
    """
    try:
        lock.acquire_nowait()
    except trio.WouldBlock:
        await lock.acquire()
    try:
        yield
    finally:
        lock.release()
