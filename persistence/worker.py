"""A thread for a blocking client. It takes all the calls that are waiting as one batch."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

import trio
from prometheus_client import Histogram

from persistence.store import StoreUnavailable

Request = TypeVar("Request")
MAX_UNAWAITED = 10_000

_LATENCY = Histogram(
    "turnkeeper_store_seconds",
    "From a call to the store until its caller has the result.",
    ["lane"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 1, 5),
)


@dataclass(slots=True)
class _Call(Generic[Request]):
    request: Request
    done: trio.Event | None
    outcome: Any = None


class Worker(Generic[Request]):
    def __init__(self, name: str, perform: Callable[[Sequence[Request]], Sequence[Any]]) -> None:
        """`perform` gives a result or an exception for each request. If it raises, all of them fail."""
        self._latency = _LATENCY.labels(name)
        self._perform = perform
        self._calls: SimpleQueue[_Call[Request] | None] = SimpleQueue()

    async def call(self, request: Request) -> Any:
        """A cancelled call is still carried out."""
        return (await self.call_all([request]))[0]

    async def call_all(self, requests: Sequence[Request]) -> list[Any]:
        calls = [_Call(request, None) for request in requests]
        if calls:
            calls[-1].done = done = trio.Event()
            asked_at = time.monotonic()
            for call in calls:
                self._calls.put(call)
            await done.wait()
            self._latency.observe(time.monotonic() - asked_at)
        for call in calls:
            if isinstance(call.outcome, Exception):
                raise call.outcome
        return [call.outcome for call in calls]

    def send(self, request: Request) -> None:
        """For what may be lost: nobody learns the outcome, and it is dropped if too much is waiting."""
        if self._calls.qsize() < MAX_UNAWAITED:
            self._calls.put(_Call(request, None))

    @contextmanager
    def running(self) -> Iterator["Worker[Request]"]:
        """Leaving blocks until the calls made so far are done."""
        thread = Thread(target=self._run, args=[trio.lowlevel.current_trio_token()], name="store")
        thread.start()
        try:
            yield self
        finally:
            self._calls.put(None)
            thread.join()

    def _run(self, token: trio.lowlevel.TrioToken) -> None:
        while True:
            waiting = [self._calls.get()]
            waiting += [self._calls.get() for _ in range(self._calls.qsize())]
            batch = [call for call in waiting if call]
            try:
                outcomes = self._perform([call.request for call in batch]) if batch else ()
            except Exception as error:
                outcomes = [StoreUnavailable(str(error) or type(error).__name__) for _ in batch]
            for call, outcome in zip(batch, outcomes, strict=True):
                call.outcome = outcome
            if awaited := [call.done for call in batch if call.done is not None]:
                token.run_sync_soon(_wake, awaited)
            if len(batch) < len(waiting):
                return


def _wake(events: list[trio.Event]) -> None:
    for event in events:
        event.set()
