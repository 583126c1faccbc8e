"""Waits out an outage of the store."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
import trio

from persistence.errors import StoreUnavailable

T = TypeVar("T")
RETRY_INTERVAL_S = 0.2


async def retry_store(call: Callable[[], Awaitable[T]]) -> T:
    """Repeats a call until it gets through. For a lease's holder, the lease's deadline bounds the wait."""
    warned = False
    while True:
        try:
            return await call()
        except StoreUnavailable as error:
            if not warned:
                structlog.get_logger().warning("store.unavailable", cause=str(error))
                warned = True
            await trio.sleep(RETRY_INTERVAL_S)
