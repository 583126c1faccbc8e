import socket
from contextlib import ExitStack, closing

import trio

from gateway.http.server import Port
from gateway.workers.balance import BalancedListener, Loads


async def test_a_burst_of_connections_is_shared_out_evenly(autojump_clock):
    loads, taken = Loads(2), {1: [], 2: []}
    everyone = trio.Event()

    async def accept(worker, port, pause_s):
        async with BalancedListener(port.listeners()[0], loads, worker) as listener:
            while True:
                taken[worker].append(stack.enter_context((await listener.accept()).socket))
                loads.set(worker, len(taken[worker]))
                if len(taken[1]) + len(taken[2]) == 12:
                    everyone.set()
                await trio.sleep(pause_s)

    with ExitStack() as stack:
        port = stack.enter_context(closing(Port("127.0.0.1", 0)))
        for _ in range(12):
            stack.enter_context(socket.create_connection(("127.0.0.1", int(port.url.rpartition(":")[2]))))
        async with trio.open_nursery() as workers:
            for worker, pause_s in ((1, 0), (2, 0.05)):
                loads.set(worker, 0)
                workers.start_soon(accept, worker, port, pause_s)
            await everyone.wait()
            workers.cancel_scope.cancel()
    assert abs(len(taken[1]) - len(taken[2])) <= 2
