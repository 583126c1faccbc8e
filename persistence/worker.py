"""A thread for a blocking client. It takes the calls that are waiting as one batch."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

import trio
from prometheus_client import Histogram

from persistence.errors import StoreUnavailable
from persistence.rounds import after_each_round

Request = TypeVar("Request")
MAX_UNAWAITED = 10_000
MAX_BATCH = 64
"""So that an urgent call never waits long for the batch before it, though a busy loop slows this thread."""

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

    def result(self) -> Any:
        if not isinstance(self.outcome, Exception):
            return self.outcome
        try:
            raise self.outcome
        finally:
            self.outcome = None  # Or its traceback makes a cycle, which keeps the callers' payloads alive.


class Worker(Generic[Request]):
    def __init__(self, name: str, perform: Callable[[Sequence[Request]], Sequence[Any]]) -> None:
        """`perform` gives a result or an exception for each request. If it raises, all of them fail."""
        self._latency = _LATENCY.labels(name)
        self._perform = perform
        self._calls: deque[_Call[Request]] = deque()
        self._bell: SimpleQueue[bool] = SimpleQueue()
        """True for more calls, and False to stop."""
        self._has_news = False

    async def call(self, request: Request, *, urgent: bool = False) -> Any:
        """A cancelled call is still carried out. An urgent one goes ahead of those that wait."""
        (self._calls.appendleft if urgent else self._calls.append)(call := _Call(request, trio.Event()))
        await self._wait_for(call, at_once=urgent)
        return call.result()

    async def call_each(self, requests: Sequence[Request]) -> list[Any]:
        """Gives a result or an exception for each of one or more requests."""
        calls = [_Call(request, None) for request in requests]
        calls[-1].done = trio.Event()
        self._calls.extend(calls)
        await self._wait_for(calls[-1], at_once=True)
        return [call.outcome for call in calls]

    def send(self, request: Request) -> None:
        """For what may be lost: nobody learns the outcome, and it is dropped if too much is waiting."""
        if len(self._calls) < MAX_UNAWAITED:
            self._calls.append(_Call(request, None))
            self._bell.put(True)

    @contextmanager
    def running(self) -> Iterator["Worker[Request]"]:
        """Leaving blocks until the calls made so far are done."""
        self._token = trio.lowlevel.current_trio_token()
        (thread := Thread(target=self._run, name="store")).start()
        try:
            with after_each_round(self._ring):
                yield self
        finally:
            self._ring()
            self._bell.put(False)
            thread.join()

    def _ring(self) -> None:
        """Mostly at the end of a round. Woken earlier, the thread vies for the GIL, for smaller batches."""
        if self._has_news:
            self._has_news = False
            self._bell.put(True)

    async def _wait_for(self, call: _Call[Request], *, at_once: bool) -> None:
        asked_at, done = time.monotonic(), call.done
        assert done is not None
        self._has_news = True
        if at_once:
            self._ring()
        await done.wait()
        self._latency.observe(time.monotonic() - asked_at)

    def _run(self) -> None:
        while self._bell.get():
            while waiting := len(self._calls):
                batch = [self._calls.popleft() for _ in range(min(waiting, MAX_BATCH))]
                try:
                    outcomes = self._perform([call.request for call in batch])
                except Exception as error:
                    # The rest fail with it, or each batch would wait out a timeout of its own.
                    batch += [self._calls.popleft() for _ in range(waiting - len(batch))]
                    outcomes = [StoreUnavailable(str(error) or type(error).__name__) for _ in batch]
                for call, outcome in zip(batch, outcomes, strict=True):
                    call.outcome = outcome
                if awaited := [call.done for call in batch if call.done is not None]:
                    self._token.run_sync_soon(_wake, awaited)


def _wake(events: list[trio.Event]) -> None:
    for event in events:
        event.set()
