"""A timer for limits that are set all the time and seldom reached.

A task that sleeps, or a cancel scope with a deadline, costs far more to set up and take down.
All alarms share one task. They are kept by the tick in which they ring, so setting one sorts nothing.
"""

import heapq
import math
from collections.abc import Callable
from typing import NoReturn

import trio

TICK_S = 0.01
_SPARE_TICKS = 1000


class Alarm:
    __slots__ = ("_tick", "_timetable", "ring")

    def __init__(self, ring: Callable[[], object]) -> None:
        """`ring` must not raise."""
        self.ring = ring
        self._timetable = _timetable()
        self._tick: int | None = None

    def set(self, after_s: float) -> None:
        """It rings once, at most a tick late. This replaces any earlier time."""
        self.clear()
        self._tick = self._timetable.add(self, after_s)

    def clear(self) -> None:
        if self._tick is not None:
            self._timetable.discard(self, self._tick)
            self._tick = None


class _Timetable:
    def __init__(self) -> None:
        self._by_tick: dict[int, set[Alarm]] = {}
        self._ticks: list[int] = []
        """A heap, which may hold some that have no alarm left."""
        self._latest_rung = -1
        self._now = trio.lowlevel.current_clock().current_time
        self._sleep = trio.CancelScope()

    def add(self, alarm: Alarm, after_s: float) -> int:
        tick = max(math.ceil((self._now() + after_s) / TICK_S), self._latest_rung + 1)
        if tick not in self._by_tick:
            if len(self._ticks) > 2 * len(self._by_tick) + _SPARE_TICKS:
                self._ticks = sorted(self._by_tick)
            self._by_tick[tick] = set()
            heapq.heappush(self._ticks, tick)
            if tick * TICK_S < self._sleep.deadline:
                self._sleep.deadline = tick * TICK_S
        self._by_tick[tick].add(alarm)
        return tick

    def discard(self, alarm: Alarm, tick: int) -> None:
        if (alarms := self._by_tick.get(tick)) is not None:
            alarms.discard(alarm)
            if not alarms:
                del self._by_tick[tick]

    async def run(self) -> NoReturn:
        while True:
            with self._sleep:
                await trio.sleep_forever()
            now = self._now()
            while self._ticks and (self._ticks[0] * TICK_S <= now or self._ticks[0] not in self._by_tick):
                self._ring(heapq.heappop(self._ticks))
            self._sleep = trio.CancelScope(deadline=self._ticks[0] * TICK_S if self._ticks else math.inf)

    def _ring(self, tick: int) -> None:
        while alarms := self._by_tick.get(tick):
            self._latest_rung = tick
            self.discard(alarm := alarms.pop(), tick)
            alarm.ring()


_TIMETABLE = trio.lowlevel.RunVar[_Timetable]("alarms")


def _timetable() -> _Timetable:
    try:
        return _TIMETABLE.get()
    except LookupError:
        _TIMETABLE.set(timetable := _Timetable())
        trio.lowlevel.spawn_system_task(timetable.run, name="alarms")
        return timetable
