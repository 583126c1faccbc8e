"""Ends turns that have gone silent, make no progress or run out of time, each in its own name."""

from datetime import UTC, datetime

import trio

from actors.session.core.endings import Interrupt, Source
from actors.session.core.inputs import Stalling
from actors.session.running_turn import RunningTurn
from gateway.config.schema import WatchdogSettings

SECOND_LOOK_S = 0.02
TIE_S = 0.25
"""Limits that are reached this close together are a tie, which liveness wins."""


async def watch(limits: WatchdogSettings, turn: RunningTurn) -> None:
    """Runs beside a turn, until that is cancelled."""
    deadline = turn.state.deadline
    with (
        trio.move_on_after(max(0, (deadline - datetime.now(UTC)).total_seconds()))
        if deadline
        else trio.CancelScope()
    ):
        if turn.unattended_s is None:
            await _watch_clocks(turn, limits.liveness, limits.inactivity, "gateway_inactivity_watchdog")
        else:
            await _watch_clocks(turn, limits.liveness, limits.cron_inactivity, "cron_inactivity_watchdog")
    await turn.report(Interrupt("cron_timeout"))


async def _watch_clocks(
    turn: RunningTurn, liveness_s: float, inactivity_s: float, inactivity: Source
) -> None:
    clocks, warning_s = turn.clocks, inactivity_s / 2
    warned = False
    while True:
        stall_limit_s = inactivity_s if warned else warning_s
        await trio.sleep(
            max(0, min(liveness_s - clocks.silent_s(), stall_limit_s - clocks.stalled_s(), warning_s))
        )
        # The extra moment lets bytes that came while this process was held up be read first.
        await trio.sleep(SECOND_LOOK_S)
        if clocks.stalled_s() >= inactivity_s and liveness_s - clocks.silent_s() <= TIE_S:
            await trio.sleep(TIE_S)
        if clocks.silent_s() >= liveness_s:
            await turn.report(Interrupt("turn_liveness_watchdog"))
        elif clocks.stalled_s() >= inactivity_s:
            await turn.report(Interrupt(inactivity))
        elif clocks.stalled_s() < warning_s:
            warned = False
        elif not warned:
            warned = True
            await turn.report(Stalling(inactivity))
