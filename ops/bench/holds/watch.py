"""`turnkeeper`, which also writes each hold of its event loop to the file named by the first argument.

Holds are counted in CPU time, so that other work on the machine does not lengthen them. So a call
that blocks the loop without using the CPU, such as `time.sleep`, is not seen.
"""

import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import FrameType
from typing import Any

import trio

from gateway.cli.main import main

SHORTEST_S = 0.005
SAMPLE_INTERVAL_S = 0.002
ROOT = f"{Path(__file__).parents[3]}/"
PACKAGES = tuple(f"{ROOT}{name}/" for name in ("gateway", "actors", "persistence"))


class Watch(trio.abc.Instrument):
    def __init__(self, report: Path) -> None:
        self._report = report
        self._began_s = 0.0
        self._places: list[tuple[str, float]] = []

    def before_run(self) -> None:
        self._began_s = time.thread_time()
        threading.Thread(target=self._sample, args=[threading.get_ident()], daemon=True).start()

    def after_io_wait(self, timeout: float) -> None:
        self._places, self._began_s = [], time.thread_time()

    def before_io_wait(self, timeout: float) -> None:
        """Ends a pass, in which every task that was ready ran once."""
        if (held_s := time.thread_time() - self._began_s) > SHORTEST_S:
            spent: Counter[str] = Counter()
            for place, seconds in self._places:
                spent[place] += round(seconds * 1e6)
            self._write(held_s, f"mostly at {max(spent, key=spent.__getitem__, default='?')}")

    def _sample(self, loop: int) -> None:
        """Notes where the loop is. When this thread cannot get the GIL from another, neither can the loop."""
        schedule = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        loop_clock = time.pthread_getcpuclockid(loop)

        def read_clocks() -> tuple[float, float, float]:
            waited_for_a_core_s = int(os.pread(schedule, 100, 0).split()[1]) / 1e9
            of_loop_s = time.clock_gettime(loop_clock)
            return time.monotonic() - waited_for_a_core_s, of_loop_s, time.process_time() - of_loop_s

        before = read_clocks()
        while True:
            time.sleep(SAMPLE_INTERVAL_S)
            places = {thread: _place(frame) for thread, frame in sys._current_frames().items()}
            now = read_clocks()
            asleep_s, of_loop_s, of_threads_s = (
                late - early for late, early in zip(now, before, strict=True)
            )
            self._places.append((places.pop(loop, "?"), of_loop_s))
            if (held_s := min(asleep_s, of_threads_s)) > SHORTEST_S + sys.getswitchinterval():
                self._write(held_s, f"by a thread, at {' or '.join(set(places.values()) - {'?'}) or '?'}")
            before = now

    def _write(self, held_s: float, where: str) -> None:
        with self._report.open("a") as report:
            print(f"{held_s * 1000:.0f}", where, file=report)


def _place(frame: FrameType | None) -> str:
    while frame and not frame.f_code.co_filename.startswith(PACKAGES):
        frame = frame.f_back
    return f"{frame.f_code.co_filename.removeprefix(ROOT)}:{frame.f_lineno}" if frame else "?"


def _watch_first_loop(report: Path) -> None:
    """That is the node's. The loops that it runs in threads hold up nobody."""
    run = trio.run

    def run_watched(*arguments: Any, **options: Any) -> Any:
        trio.run = run
        return run(*arguments, **options, instruments=[Watch(report)])

    trio.run = run_watched


if __name__ == "__main__":
    _watch_first_loop(Path(sys.argv.pop(1)))
    main()
