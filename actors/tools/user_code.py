"""Calls an operator's Python function where it cannot hold up the daemon.

Each call gets a thread. An async function then runs in a trio loop of its own in that thread, or on the
shared asyncio loop while the thread waits. So a function that ignores cancellation is simply left behind.
"""

import asyncio
import inspect
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import trio

from actors.tools.async_library import async_library
from actors.tools.asyncio_loop import shared_loop

MAX_CALLS_AT_ONCE = 64


class UserCodeFailed(Exception):
    pass


class UserCode:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._finish = _on_trio if async_library(function) == "trio" else _on_asyncio
        # An abandoned call keeps its place until it returns, which bounds what one tenant can leak.
        self._threads = defaultdict[str, trio.CapacityLimiter](
            lambda: trio.CapacityLimiter(MAX_CALLS_AT_ONCE)
        )

    async def __call__(self, tenant: str, /, *arguments: object, **keywords: object) -> Any:
        """Raises `UserCodeFailed`. Cancellation returns at once, and is passed on to an async function."""
        abandoned = Future[None]()

        def in_thread() -> Any:
            try:
                result = self._function(*arguments, **keywords)
                return self._finish(result, abandoned) if inspect.isawaitable(result) else result
            except BaseException as error:  # SystemExit too: it is not the daemon that should exit.
                raise UserCodeFailed(f"{type(error).__name__}: {error}") from error

        try:
            return await trio.to_thread.run_sync(
                in_thread, abandon_on_cancel=True, limiter=self._threads[tenant]
            )
        except trio.Cancelled:
            abandoned.set_result(None)
            raise


def _on_trio(awaitable: Awaitable[Any], abandoned: Future[None]) -> Any:
    async def main() -> Any:
        loop = trio.lowlevel.current_trio_token()

        def cancel(_: object) -> None:
            with suppress(trio.RunFinishedError):
                loop.run_sync_soon(scope.cancel)

        with trio.CancelScope() as scope:
            abandoned.add_done_callback(cancel)
            return await awaitable

    return trio.run(main)


def _on_asyncio(awaitable: Awaitable[Any], abandoned: Future[None]) -> Any:
    async def main() -> Any:
        task = asyncio.current_task()
        assert task

        def cancel(_: object) -> None:
            with suppress(RuntimeError):  # The loop is closed.
                task.get_loop().call_soon_threadsafe(task.cancel)

        if abandoned.done():  # While it waited for the loop. It must not begin now.
            if inspect.iscoroutine(awaitable):
                awaitable.close()
            return None
        abandoned.add_done_callback(cancel)
        return await awaitable

    return shared_loop.run(main())
