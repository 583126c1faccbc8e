import pytest
import trio

from actors.session.core.endings import Interrupt
from actors.session.core.state import Turn
from actors.session.watchdog_clocks import WatchdogClocks
from gateway.config.schema import WatchdogSettings
from gateway.runtime.watchdogs import Watchdog

LIVENESS, INACTIVITY = Interrupt("turn_liveness_watchdog"), Interrupt("gateway_inactivity_watchdog")


class WatchedTurn:
    state, unattended_s = Turn("t", "default", 1), None

    def __init__(self):
        self.clocks, self.reports, self.scope = WatchdogClocks(), [], trio.CancelScope()

    def submit(self, report):
        self.reports.append(
            (round(trio.current_time()), report if isinstance(report, Interrupt) else "warning")
        )
        if isinstance(report, Interrupt):
            self.scope.cancel()


@pytest.fixture
def observe():
    async def observe(work, liveness=600, inactivity=1800):
        turn = WatchedTurn()
        with turn.scope, Watchdog(WatchdogSettings(liveness=liveness, inactivity=inactivity), turn):
            await work(turn.clocks)
            await trio.sleep_forever()
        return turn.reports

    return observe


async def every(seconds, action, times=100):
    for _ in range(times):
        await trio.sleep(seconds)
        action()


async def test_silence_meets_the_liveness_watchdog(autojump_clock, observe):
    assert await observe(lambda clocks: trio.sleep_forever()) == [(600, LIVENESS)]


async def test_keep_alives_are_life_but_not_progress(autojump_clock, observe):
    assert await observe(lambda clocks: every(100, clocks.alive)) == [(900, "warning"), (1800, INACTIVITY)]


async def test_liveness_wins_a_tie(autojump_clock, observe):
    assert (await observe(lambda clocks: trio.sleep_forever(), 60, 60))[-1] == (60, LIVENESS)


async def test_slow_progress_is_left_alone_for_as_long_as_it_lasts(autojump_clock, observe):
    assert await observe(lambda clocks: every(500, clocks.progressed)) == [(50_600, LIVENESS)]


async def test_each_stall_gets_its_own_warning(autojump_clock, observe):
    reports = await observe(lambda clocks: every(60, clocks.progressed, 3), 1000, 100)
    assert reports == [
        (50, "warning"),
        (110, "warning"),
        (170, "warning"),
        (230, "warning"),
        (280, INACTIVITY),
    ]


async def test_a_tool_within_its_timeout_stops_both_clocks(autojump_clock, observe):
    async def work(clocks):
        with clocks.paused():
            await trio.sleep(10_000)

    assert await observe(work) == [(10_600, LIVENESS)]


async def test_waiting_to_retry_stops_only_the_liveness_clock(autojump_clock, observe):
    async def work(clocks):
        with clocks.backing_off():
            await trio.sleep_forever()

    assert (await observe(work))[-1] == (1800, INACTIVITY)
