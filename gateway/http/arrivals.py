"""Tells when a client that is being answered sends something, or closes its connection.

A task that waits on each socket would cost more than all the rest of the HTTP server, and nearly always
only to be cancelled. So the sockets go into one selector, and one task waits on that.
"""

import selectors
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import trio


class Arrivals:
    def __init__(self, selector: selectors.DefaultSelector) -> None:
        self._selector = selector

    @contextmanager
    def expecting(self, socket: trio.socket.SocketType, on_arrival: Callable[[], None]) -> Iterator[None]:
        """Calls back at most once. The socket must stay open meanwhile, or its number could be used again."""
        if (descriptor := socket.fileno()) < 0:
            on_arrival()
        else:
            self._selector.register(descriptor, selectors.EVENT_READ, on_arrival)
        try:
            yield
        finally:
            with suppress(KeyError, ValueError):
                self._selector.unregister(descriptor)

    async def run(self) -> NoReturn:
        while True:
            await trio.lowlevel.wait_readable(self._selector)
            for key, _ in self._selector.select(0):
                self._selector.unregister(key.fd)
                key.data()
