"""The two clocks that watchdogs read: one for signs of life, and one for progress."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio


class WatchdogClocks:
    def __init__(self) -> None:
        self._last_life = self._last_progress = trio.current_time()
        self._backing_off = 0
        self._paused = 0

    def alive(self) -> None:
        self._last_life = trio.current_time()

    def progressed(self) -> None:
        self._last_life = self._last_progress = trio.current_time()

    def silent_s(self) -> float:
        return 0 if self._paused or self._backing_off else trio.current_time() - self._last_life

    def stalled_s(self) -> float:
        return 0 if self._paused else trio.current_time() - self._last_progress

    @contextmanager
    def backing_off(self) -> Iterator[None]:
        """Waiting to retry, or for the store, is life, but not progress."""
        self._backing_off += 1
        try:
            yield
        finally:
            self._backing_off -= 1
            self.alive()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops both clocks, for work that has a deadline of its own."""
        self._paused += 1
        try:
            yield
        finally:
            self._paused -= 1
            self.progressed()
