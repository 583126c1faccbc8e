import threading
from contextlib import suppress

import trio
from trio.testing import wait_all_tasks_blocked

from persistence.errors import StoreUnavailable
from persistence.worker import MAX_BATCH, Worker


async def batches_behind_a_slow_call(perform):
    """Queues three batches' worth, and then an urgent call, while the thread is held up."""
    batches, entered, go_on = [], threading.Event(), threading.Event()

    def held_up(requests):
        entered.set()
        go_on.wait()
        batches.append(requests)
        return perform(requests)

    async def call(request, urgent=False):
        with suppress(StoreUnavailable):
            await worker.call(request, urgent=urgent)

    with Worker("test", held_up).running() as worker:
        async with trio.open_nursery() as calls:
            calls.start_soon(call, "slow")
            await trio.to_thread.run_sync(entered.wait)
            for number in range(3 * MAX_BATCH):
                calls.start_soon(call, number)
            await wait_all_tasks_blocked()
            calls.start_soon(call, "urgent", True)
            await wait_all_tasks_blocked()
            go_on.set()
    return batches


async def test_an_urgent_call_is_first_in_the_next_batch():
    batches = await batches_behind_a_slow_call(lambda requests: requests)
    assert batches[1][0] == "urgent" and list(map(len, batches)) == [1, MAX_BATCH, MAX_BATCH, MAX_BATCH, 1]


async def test_calls_that_wait_for_a_store_that_hangs_fail_together():
    def time_out(requests):
        raise TimeoutError

    assert len(await batches_behind_a_slow_call(time_out)) == 2
