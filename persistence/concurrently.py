"""Several calls at once, failing as one call would."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import trio

T = TypeVar("T")
R = TypeVar("R")
AT_ONCE = 16


async def map_concurrently(call: Callable[[T], Awaitable[R]], items: Sequence[T]) -> list[R]:
    """The first failure cancels the rest, and is raised as it is."""
    results: dict[int, R] = {}
    remaining = enumerate(items)

    async def work() -> None:
        for index, item in remaining:
            results[index] = await call(item)

    try:
        async with trio.open_nursery() as workers:
            for _ in items[:AT_ONCE]:
                workers.start_soon(work)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [results[index] for index in range(len(items))]
