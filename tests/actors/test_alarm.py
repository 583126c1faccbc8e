import tracemalloc

import pytest
import trio

from actors.alarm import TICK_S, Alarm


@pytest.fixture
def rung():
    return []


@pytest.fixture
def alarm(rung):
    return lambda name: Alarm(lambda: rung.append((name, round(trio.current_time(), 1))))


async def test_alarms_ring_once_at_their_times_in_whatever_order_they_were_set(autojump_clock, rung, alarm):
    for name, after_s in [("late", 30), ("early", 10), ("overdue", -5), ("also late", 30)]:
        alarm(name).set(after_s)
    await trio.sleep(100)
    assert sorted(rung) == [("also late", 30), ("early", 10), ("late", 30), ("overdue", 0)]


async def test_setting_replaces_the_time_and_clearing_removes_it(autojump_clock, rung, alarm):
    later, sooner, never = alarm("later"), alarm("sooner"), alarm("never")
    for one in (later, sooner, never):
        one.set(10)
    await trio.sleep(5)
    later.set(20)
    sooner.set(1)
    never.clear()
    await trio.sleep(100)
    assert rung == [("sooner", 6), ("later", 25)]


@pytest.mark.parametrize("after_s", [0.001, 0.07, 1 / 3, 600])
async def test_it_is_never_early_and_at_most_a_tick_late(autojump_clock, after_s):
    Alarm((rang := trio.Event()).set).set(after_s)
    await rang.wait()
    assert after_s <= trio.current_time() <= after_s + TICK_S + 1e-9


async def test_one_that_is_cleared_by_another_of_its_tick_does_not_ring(autojump_clock):
    rung = []
    first = Alarm(lambda: (rung.append("first"), second.clear()))
    second = Alarm(lambda: (rung.append("second"), first.clear()))
    first.set(1)
    second.set(1)
    await trio.sleep(2)
    assert len(rung) == 1


async def test_one_that_sets_itself_for_now_waits_for_the_next_tick(autojump_clock):
    times = []

    def again():
        times.append(trio.current_time())
        if len(times) < 3:
            repeating.set(0)

    (repeating := Alarm(again)).set(1)
    await trio.sleep(2)
    assert len(set(times)) == 3


async def test_times_that_were_replaced_take_no_room(autojump_clock, rung, alarm):
    moved = alarm("moved")
    tracemalloc.start()
    for second in range(1, 20_001):
        moved.set(second)
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    await trio.sleep(30_000)
    assert held_bytes < 100_000 and rung == [("moved", 20_000)]
