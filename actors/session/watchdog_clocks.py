"""The two clocks that watchdogs read: one for signs of life, and one for progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import trio


class _Stopwatch:
    """It stands at zero within a `with` block."""

    __slots__ = ("_holds", "_now", "started_at")

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._holds = 0
        self.started_at = now()

    def read_s(self) -> float:
        return 0 if self._holds else self._now() - self.started_at

    def __enter__(self) -> None:
        self._holds += 1

    def __exit__(self, *_: object) -> None:
        self._holds -= 1
        self.started_at = self._now()


class WatchdogClocks:
    def __init__(self) -> None:
        self._now = trio.lowlevel.current_clock().current_time
        self._silence, self._stall = _Stopwatch(self._now), _Stopwatch(self._now)

    def alive(self) -> None:
        self._silence.started_at = self._now()

    def progressed(self) -> None:
        self._silence.started_at = self._stall.started_at = self._now()

    def silent_s(self) -> float:
        return self._silence.read_s()

    def stalled_s(self) -> float:
        return self._stall.read_s()

    def backing_off(self) -> AbstractContextManager[None]:
        """Waiting to retry, or for the store, is life, but not progress."""
        return self._silence

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops both clocks, for work that has a deadline of its own."""
        with self._silence, self._stall:
            yield
