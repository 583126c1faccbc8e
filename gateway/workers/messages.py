"""What a supervisor and a worker tell each other, over a socket pair."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from gateway.workers.totals import Snapshot

_HEAD_BYTES = 4


class _Message(Struct, frozen=True, tag=True):
    pass


class Stop(_Message, frozen=True):
    hurry: bool


class Reload(_Message, frozen=True):
    number: int
    text: str
    """The file as the supervisor read it, so that all workers get the same."""


class Measure(_Message, frozen=True):
    pass


class Scraped(_Message, frozen=True):
    number: int
    text: str


class Ready(_Message, frozen=True):
    pass


class Failed(_Message, frozen=True):
    cause: str


class Reloaded(_Message, frozen=True):
    number: int
    accepted: bool


class Measured(_Message, frozen=True):
    snapshot: Snapshot


class Scrape(_Message, frozen=True):
    number: int


Order = Stop | Reload | Measure | Scraped
Report = Ready | Failed | Reloaded | Measured | Scrape
_DECODER: msgspec.msgpack.Decoder[Any] = msgspec.msgpack.Decoder(Order | Report)


def frame(message: Order | Report) -> bytes:
    body = msgspec.msgpack.encode(message)
    return len(body).to_bytes(_HEAD_BYTES) + body


def take_messages(received: bytearray) -> Iterator[Order | Report]:
    """Removes those that are whole."""
    while len(received) >= (end := _HEAD_BYTES + int.from_bytes(received[:_HEAD_BYTES])):
        message = _DECODER.decode(received[_HEAD_BYTES:end])
        del received[:end]
        yield message
