"""The one asyncio loop of an operator's code. Clients and pools belong to a loop, so it outlives calls."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import structlog

BLOCKED_S = 5
"""A call that the loop has not begun after this long gets a loop of its own."""


class SharedLoop:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    def make_current(self) -> None:
        """For an import. The loop does not run before the first call, so a module may run it meanwhile."""
        with self._lock:
            asyncio.set_event_loop(self._open())

    def run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Blocks the calling thread until the coroutine has ended."""
        outcome, begun = Future[Any](), threading.Event()

        async def begin() -> None:
            if outcome.set_running_or_notify_cancel():
                begun.set()
                await _settle(outcome, coroutine)

        asyncio.run_coroutine_threadsafe(begin(), self._running())
        if not begun.wait(BLOCKED_S) and outcome.cancel():
            structlog.get_logger().warning("asyncio.blocked", seconds=BLOCKED_S)
            return asyncio.run(coroutine)
        return outcome.result()

    def _open(self) -> asyncio.AbstractEventLoop:
        if not self._loop or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
            self._loop.set_default_executor(_DaemonThreads())
        return self._loop

    def _running(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            loop = self._open()
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=_run_forever, args=[loop], name="asyncio", daemon=True)
                self._thread.start()
            return loop


class _DaemonThreads(ThreadPoolExecutor):
    """Python waits for a pool's threads at exit, so one stuck `to_thread` would keep the daemon alive."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        outcome = Future[Any]()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function(*arguments, **keywords))
                except BaseException as error:
                    outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return outcome


async def _settle(outcome: Future[Any], coroutine: Coroutine[Any, Any, Any]) -> None:
    try:
        outcome.set_result(await coroutine)
    except BaseException as error:
        outcome.set_exception(error)


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    asyncio.set_event_loop(loop)
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # A task that raises these stops its loop.
            loop.run_forever()


shared_loop = SharedLoop()
