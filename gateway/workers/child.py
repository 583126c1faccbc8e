"""A worker as its supervisor sees it. Nothing here waits, so one that is stuck holds up no other."""

import socket
import time
from contextlib import suppress

from gateway.workers import messages


class Child:
    def __init__(self, number: int, pid: int, link: socket.socket) -> None:
        self.number = number
        self.pid = pid
        self.link = link
        self.started_at = time.monotonic()
        self.is_ready = False
        self.owes_metrics = False
        self.failure: str | None = None
        self.unsent = bytearray()
        self.has_hung_up = False
        self._received = bytearray()

    def send(self, order: messages.Order) -> None:
        self.unsent += messages.frame(order)

    def flush(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while self.unsent:
                del self.unsent[: self.link.send(self.unsent)]

    def receive(self) -> list[object]:
        with suppress(BlockingIOError):
            with suppress(ConnectionError):
                while data := self.link.recv(2**16):
                    self._received += data
            self.has_hung_up = True
        return [*messages.take_messages(self._received)]
