"""Work that waits until the event loop has run all tasks that are ready, to be done once for them all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio


class _AfterEachRound(trio.abc.Instrument):
    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work

    def before_io_wait(self, timeout: float) -> None:
        self._work()


@contextmanager
def after_each_round(work: Callable[[], None]) -> Iterator[None]:
    """Unlike `run_sync_soon`, it costs no system call and no further round. `work` must not wake a task."""
    trio.lowlevel.add_instrument(instrument := _AfterEachRound(work))
    try:
        yield
    finally:
        trio.lowlevel.remove_instrument(instrument)
