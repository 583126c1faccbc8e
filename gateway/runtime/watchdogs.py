"""Ends turns that have gone silent, make no progress or run out of time, each in its own name."""

from collections.abc import Iterator
from datetime import UTC, datetime

from actors.alarm import Alarm
from actors.session.core.endings import Interrupt, Source
from actors.session.core.inputs import Stalling
from actors.session.running_turn import RunningTurn
from gateway.config.schema import WatchdogSettings

SECOND_LOOK_S = 0.02
TIE_S = 0.25
"""Limits that are reached this close together are a tie, which liveness wins."""


class Watchdog:
    """Watches a turn for as long as its `with` block lasts."""

    def __init__(self, limits: WatchdogSettings, turn: RunningTurn) -> None:
        self._turn = turn
        self._pauses = (
            _watch_clocks(turn, limits.liveness, limits.inactivity, "gateway_inactivity_watchdog")
            if turn.unattended_s is None
            else _watch_clocks(turn, limits.liveness, limits.cron_inactivity, "cron_inactivity_watchdog")
        )

    def __enter__(self) -> None:
        self._next_look, self._timeout = Alarm(self._look), Alarm(self._time_out)
        self._look()
        if deadline := self._turn.state.deadline:
            self._timeout.set((deadline - datetime.now(UTC)).total_seconds())

    def __exit__(self, *_: object) -> None:
        self._next_look.clear()
        self._timeout.clear()
        del self._next_look, self._timeout  # They refer back here, which would keep the turn in memory.

    def _look(self) -> None:
        if (pause_s := next(self._pauses, None)) is not None:
            self._next_look.set(pause_s)

    def _time_out(self) -> None:
        self._turn.submit(Interrupt("cron_timeout"))


def _watch_clocks(
    turn: RunningTurn, liveness_s: float, inactivity_s: float, inactivity: Source
) -> Iterator[float]:
    """Yields how long to wait before it looks again, until it has interrupted the turn."""
    clocks, warning_s = turn.clocks, inactivity_s / 2
    warned = False
    while True:
        stall_limit_s = inactivity_s if warned else warning_s
        yield min(liveness_s - clocks.silent_s(), stall_limit_s - clocks.stalled_s(), warning_s)
        yield SECOND_LOOK_S  # So that bytes which came while this process was held up are read first.
        if clocks.stalled_s() >= inactivity_s and liveness_s - clocks.silent_s() <= TIE_S:
            yield TIE_S
        if clocks.silent_s() >= liveness_s:
            turn.submit(Interrupt("turn_liveness_watchdog"))
            return
        if clocks.stalled_s() >= inactivity_s:
            turn.submit(Interrupt(inactivity))
            return
        if clocks.stalled_s() < warning_s:
            warned = False
        elif not warned:
            warned = True
            turn.submit(Stalling(inactivity))
