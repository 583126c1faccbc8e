from collections import Counter
from types import SimpleNamespace

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from actors.conversation import UserMessage
from actors.models.chat_completions import ChatCompletions
from actors.models.dialect import Dialect
from actors.models.event_stream import EventStream
from actors.models.receiving import READS_PER_ROUND, Patience, read_stream
from actors.models.reply import ReplyBuilder
from actors.prompt import Prompt
from actors.throttle import Throttle


class Rounds(trio.abc.Instrument):
    count = 0

    def after_io_wait(self, timeout):
        self.count += 1


@pytest.fixture
async def rounds():
    trio.lowlevel.add_instrument(rounds := Rounds())
    return rounds


async def test_a_burst_is_spread_over_rounds_and_nobody_is_overtaken(rounds):
    throttle, came, admitted = Throttle(10), [], {}

    async def work(name):
        came.append(name)
        await throttle.admit()
        admitted[name] = rounds.count

    async with trio.open_nursery() as tasks:
        for wave in range(5):
            for number in range(35):
                tasks.start_soon(work, (wave, number))
            await trio.lowlevel.checkpoint()
    in_order_of_coming = [admitted[name] for name in came]
    assert in_order_of_coming == sorted(in_order_of_coming)
    assert max(Counter(admitted.values()).values()) == 10


async def test_on_a_quiet_loop_few_wait_and_none_for_long(rounds):
    throttle, began = Throttle(10), rounds.count
    for _ in range(100):
        await throttle.admit()
    assert 0 < rounds.count - began <= 2 * 10


async def test_those_that_give_up_hold_nobody_back():
    throttle = Throttle(1)
    async with trio.open_nursery() as tasks:
        for _ in range(50):
            tasks.start_soon(throttle.admit)
        tasks.cancel_scope.cancel()
    await wait_all_tasks_blocked()
    with trio.testing.assert_no_checkpoints():
        await throttle.admit()


class Body:
    def __init__(self, *choices):
        self.chunks = [b'data: {"choices": [%s]}\n\n' % choice for choice in choices]

    @property
    def in_body(self):
        return bool(self.chunks)

    async def body(self):
        return self.chunks.pop(0)


async def read(body, on_text=lambda _: None):
    listener = SimpleNamespace(on_bytes=lambda: None, on_text=on_text)
    prompt = Prompt(system="", items=[UserMessage(("hi",))], tokens=1)
    exchange = ChatCompletions("m", Dialect(), prompt, ReplyBuilder(listener))
    await read_stream(body, EventStream(1000), exchange, Patience(60, listener))


async def test_what_follows_the_finish_does_not_wait_since_it_is_given_little_time():
    body = Body(b'{"delta": {}, "finish_reason": "stop"}', *[b""] * 2 * READS_PER_ROUND)
    with trio.testing.assert_no_checkpoints():
        await read(body)
    assert not body.chunks


async def test_answers_that_arrive_at_once_are_read_over_several_rounds(rounds):
    read_in = Counter()
    async with trio.open_nursery() as tasks:
        for _ in range(4 * READS_PER_ROUND):
            body = Body(b'{"delta": {"content": "Hello"}}')
            tasks.start_soon(read, body, lambda _: read_in.update([rounds.count]))
    assert list(read_in.values()) == [READS_PER_ROUND] * 4
