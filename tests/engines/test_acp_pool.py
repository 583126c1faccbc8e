"""The bounds on an agent's processes, by the mock clock."""

from contextlib import asynccontextmanager

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from actors.engines.acp.pool import ProcessPool


class Deaf:
    """A connection to an agent that never says a word."""

    def __init__(self):
        self.notified, self.was_hung_up = [], False

    def request(self, method, params):
        return 1

    def notify(self, method, params):
        self.notified.append(method)

    async def receive(self, *_):
        await trio.sleep_forever()

    turn_down = receive

    async def hang_up(self):
        self.was_hung_up = True


class Sessions:
    def __init__(self, tasks):
        self.pool, self.alive, self.started = ProcessPool(tasks, 2, 900), set(), []

    async def turn(self, name, seconds=0, prompts=False):
        @asynccontextmanager
        async def launch():
            self.started.append(name)
            self.alive.add(name)
            assert len(self.alive) <= 2
            try:
                yield Deaf()
            finally:
                self.alive.remove(name)

        async with self.pool.borrow(name, lambda _: True, launch) as process:
            process.session = name
            if prompts:
                process.prompt([])
            await trio.sleep(seconds)
        await wait_all_tasks_blocked()
        return process.connection


@pytest.fixture
def sessions(nursery):
    return Sessions(nursery)


async def test_turns_wait_for_room_in_the_order_of_their_coming(sessions, autojump_clock):
    async with trio.open_nursery() as turns:
        for name in "abcdef":
            turns.start_soon(sessions.turn, name, 100)
            await trio.sleep(1)
    assert sessions.started == list("abcdef") and trio.current_time() == 301


async def test_the_one_that_was_used_longest_ago_makes_room(sessions, autojump_clock):
    connections = {name: await sessions.turn(name) for name in "abac"}
    assert sessions.started == list("abc") and sessions.alive == {"a", "c"} and connections["b"].was_hung_up


async def test_an_idle_one_ends(sessions, autojump_clock):
    await sessions.turn("a")
    await trio.sleep(899)
    assert sessions.alive
    await trio.sleep(2)
    assert not sessions.alive


async def test_one_that_ignores_a_cancel_is_killed_after_five_seconds_and_replaced(sessions, autojump_clock):
    connection = await sessions.turn("a", prompts=True)
    assert connection.notified == ["session/cancel"]
    assert await sessions.turn("a") is not connection
    assert trio.current_time() == 5 and not connection.was_hung_up
