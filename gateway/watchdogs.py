"""Ends turns that have gone silent or make no progress, each in its own name."""

import trio

from actors.session.endings import Interrupt
from actors.session.inputs import Stalling
from actors.session.running import RunningTurn
from gateway.config.schema import Watchdogs

SECOND_LOOK_S = 0.02
TIE_S = 0.25
"""Limits that are reached this close together are a tie, which liveness wins."""


async def watch(limits: Watchdogs, turn: RunningTurn) -> None:
    """Runs beside a turn, until that is cancelled."""
    vitals, warning_s = turn.vitals, limits.inactivity / 2
    warned = False
    while True:
        stall_limit_s = limits.inactivity if warned else warning_s
        until_due_s = min(limits.liveness - vitals.silent_s(), stall_limit_s - vitals.stalled_s(), warning_s)
        # The extra moment lets bytes that came while this process was held up be read first.
        await trio.sleep(max(0, until_due_s))
        await trio.sleep(SECOND_LOOK_S)
        if vitals.stalled_s() >= limits.inactivity and limits.liveness - vitals.silent_s() <= TIE_S:
            await trio.sleep(TIE_S)
        if vitals.silent_s() >= limits.liveness:
            await turn.report(Interrupt("turn_liveness_watchdog"))
        elif vitals.stalled_s() >= limits.inactivity:
            await turn.report(Interrupt("gateway_inactivity_watchdog"))
        elif vitals.stalled_s() < warning_s:
            warned = False
        elif not warned:
            warned = True
            await turn.report(Stalling("gateway_inactivity_watchdog"))
