"""Calls an operator's Python function where it cannot hold up the daemon.

Each call gets a thread, and an async function its own trio loop in it. So a function that blocks,
or ignores cancellation, is simply left behind.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

MAX_CALLS_AT_ONCE = 64


class UserCodeFailed(Exception):
    pass


class UserCode:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # An abandoned call keeps its place until it returns, which bounds what one tenant can leak.
        self._threads = defaultdict[str, trio.CapacityLimiter](
            lambda: trio.CapacityLimiter(MAX_CALLS_AT_ONCE)
        )

    async def __call__(self, tenant: str, /, *arguments: object, **keywords: object) -> Any:
        """Raises `UserCodeFailed`. Cancellation returns at once, and is passed on to an async function."""
        scope = trio.CancelScope()
        loops: list[trio.lowlevel.TrioToken] = []
        abandoned = False

        async def await_in_own_loop(awaitable: Any) -> Any:
            loops.append(trio.lowlevel.current_trio_token())
            with scope:
                if abandoned:
                    scope.cancel()
                return await awaitable

        def in_thread() -> Any:
            try:
                result = self._function(*arguments, **keywords)
                return trio.run(await_in_own_loop, result) if inspect.isawaitable(result) else result
            except BaseException as error:  # SystemExit too: it is not the daemon that should exit.
                raise UserCodeFailed(f"{type(error).__name__}: {error}") from error

        try:
            return await trio.to_thread.run_sync(
                in_thread, abandon_on_cancel=True, limiter=self._threads[tenant]
            )
        finally:
            abandoned = True
            for loop in loops:
                with suppress(trio.RunFinishedError):
                    loop.run_sync_soon(scope.cancel)
