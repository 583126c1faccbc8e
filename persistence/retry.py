"""Waits out an outage of the store."""

import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
import trio

from persistence.errors import ObjectLost, ObjectsUnavailable, StoreUnavailable

T = TypeVar("T")
RETRY_INTERVAL_S = 0.2
OBJECTS_PATIENCE_S = 30


async def retry_store(call: Callable[[], Awaitable[T]]) -> T:
    """Repeats a call until it gets through. For a lease's holder, the lease's deadline bounds the wait.

    A lease outlasts an outage of the object store, so there `OBJECTS_PATIENCE_S` does.
    """
    failing_since = math.inf
    while True:
        try:
            return await call()
        except StoreUnavailable as error:
            patience_s = OBJECTS_PATIENCE_S if isinstance(error, ObjectsUnavailable) else math.inf
            if isinstance(error, ObjectLost) or trio.current_time() - failing_since > patience_s:
                raise
            if failing_since == math.inf:
                structlog.get_logger().warning("store.unavailable", cause=str(error))
                failing_since = trio.current_time()
            await trio.sleep(RETRY_INTERVAL_S)
