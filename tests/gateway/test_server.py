"""The HTTP server on real sockets: slow readers, and clients that leave."""

import os
import random
import socket

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from actors.http.reader import Reader
from gateway.http.server import KEEP_ALIVE_S, HttpServer

GET = b"GET / HTTP/1.1\r\n\r\n"
LARGE = random.Random(1).randbytes(8 * 2**20)


@pytest.fixture
def connect(nursery):
    """Gives a connection to a server with this handler, which is started at its first use."""
    servers = {}

    async def connect(handler, request=GET):
        if handler not in servers:
            servers[handler] = await HttpServer.listen("127.0.0.1", 0)
            nursery.start_soon(servers[handler].serve, handler)
        stream = await trio.open_tcp_stream("127.0.0.1", int(servers[handler].url.rpartition(":")[2]))
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        await stream.send_all(request)
        return stream

    return connect


async def read_body(stream):
    reader, body = Reader(stream, of_requests=False), bytearray()
    await reader.head()
    while reader.in_body:
        body += await reader.body()
    return body


async def test_a_large_write_to_a_slow_reader_is_neither_cut_short_nor_overtaken(connect):
    is_stuck = trio.Event()

    async def handle(exchange):
        await exchange.read()
        await exchange.start_stream({}, b"")
        async with trio.open_nursery() as writers:
            for data in (LARGE, b"second", b"third"):
                writers.start_soon(exchange.write, data)
                await wait_all_tasks_blocked()
            assert len(writers.child_tasks) == 3
            writers.cancel_scope.cancel()
            is_stuck.set()
        await exchange.write(b"last", last=True)

    async with await connect(handle) as client:
        await is_stuck.wait()
        assert await read_body(client) == LARGE + b"secondthirdlast"


async def test_a_write_waits_for_an_earlier_one_even_if_the_socket_has_room_again(connect):
    given, received = trio.open_memory_channel(1), bytearray()

    async def handle(exchange):
        given[0].send_nowait(exchange)
        await trio.sleep_forever()

    async def read_the_rest():
        while len(received) < len(LARGE) or b"second" not in received:
            received.extend(await client.receive_some())

    async with await connect(handle, b"GET / HTTP/1.0\r\n\r\n") as client, trio.open_nursery() as tasks:
        exchange = await given[1].receive()
        await exchange.start_stream({}, b"")
        tasks.start_soon(exchange.write, LARGE)
        await wait_all_tasks_blocked()
        while client.socket.is_readable():  # No other task runs meanwhile.
            received.extend(os.read(client.socket.fileno(), 2**20))
        tasks.start_soon(read_the_rest)
        await exchange.write(b"second")
    assert received.find(b"second") == received.find(LARGE[:99]) + len(LARGE)


async def test_a_write_that_is_stuck_ends_when_its_client_leaves(connect):
    is_writing, has_returned = trio.Event(), trio.Event()

    async def handle(exchange):
        await exchange.read()
        is_writing.set()
        await exchange.respond(200, {}, LARGE)
        assert not exchange.keep_alive
        has_returned.set()

    async with await connect(handle):
        await is_writing.wait()
        await wait_all_tasks_blocked()
        assert not has_returned.is_set()
    await has_returned.wait()


@pytest.mark.parametrize("sent", [GET, GET + GET], ids=["alone", "with the next request"])
async def test_each_client_that_leaves_is_noticed_and_no_other(connect, sent):
    """Later connections get the descriptors of earlier ones."""
    begun, ended = trio.open_memory_channel(9), trio.open_memory_channel(9)

    async def handle(exchange):
        await exchange.read()
        await exchange.start_stream({}, b" ")
        async with trio.open_nursery() as tasks:
            with exchange.cancelling_on_disconnect(tasks):
                begun[0].send_nowait(exchange)
                while True:
                    await trio.sleep(0.01)
                    await exchange.write(b" ")
        ended[0].send_nowait(exchange)

    async with await connect(handle):
        staying = await begun[1].receive()
        for _ in range(3):
            async with await connect(handle, sent):
                leaving = await begun[1].receive()
            assert await ended[1].receive() is leaving
            assert leaving.hung_up
        assert not staying.hung_up


async def test_a_connection_that_asks_nothing_is_closed_but_not_one_that_waits_for_its_answer(
    connect, mock_clock
):
    is_asked = trio.Event()

    async def handle(exchange):
        is_asked.set()
        await trio.sleep(2 * KEEP_ALIVE_S)
        await exchange.respond(200, {}, b"late")

    async with await connect(handle, b"GET / HT") as silent, await connect(handle) as waiting:
        await is_asked.wait()
        await wait_all_tasks_blocked()
        mock_clock.jump(KEEP_ALIVE_S + 1)
        assert await silent.receive_some() == b""
        mock_clock.jump(KEEP_ALIVE_S)
        assert await read_body(waiting) == b"late"
