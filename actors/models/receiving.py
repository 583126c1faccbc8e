"""Reads a model's response from its connection, and hands the frames to a protocol."""

import json
from collections.abc import Callable, Iterable
from http.client import responses

import msgspec
import trio

from actors.alarm import Alarm
from actors.http.reader import HttpHead, Reader
from actors.json_values import MAX_VALUES, TOO_MANY_VALUES, has_too_many_values, json_or_text
from actors.models.errors import ModelError, classify
from actors.models.event_stream import EventStream
from actors.models.exchange import ModelExchange
from actors.models.model import Listener
from actors.throttle import Throttle

_WAIT_FOR_USAGE_S = 2
_WAIT_FOR_CLOSE_S = 0.1
READS_PER_ROUND = 128
_reads = Throttle(READS_PER_ROUND)
"""A node that falls behind reads less often, and so passes on more text at a time."""


class Patience:
    """How long to wait for the next bytes. Keep-alives count only until the reply is finished."""

    def __init__(self, stall_timeout_s: float, listener: Listener) -> None:
        self.scope = trio.CancelScope()
        self._stall_timeout_s: float | None = stall_timeout_s
        self._listener = listener
        self.alarm = Alarm(self.scope.cancel)
        self.alarm.set(stall_timeout_s)

    def heard(self) -> None:
        self._listener.on_bytes()
        if self._stall_timeout_s:
            self.alarm.set(self._stall_timeout_s)

    def wait_only(self, seconds: float) -> None:
        self._stall_timeout_s = None
        self.alarm.set(seconds)


async def read_stream(
    reader: Reader, events: EventStream, exchange: ModelExchange, patience: Patience
) -> None:
    """Reads on to the body's end, so that the connection can be used again."""
    while reader.in_body:
        chunk = await reader.body()
        patience.heard()
        if not (exchange.reply.finish or exchange.reply.closed):  # The rest is waited for only briefly.
            await _reads.admit()
        # Some servers leave their last frame unterminated.
        has_frames = _read_frames(exchange, events.feed(chunk if reader.in_body else chunk + b"\n\n"))
        if has_frames and reader.in_body and (exchange.reply.finish or exchange.reply.closed):
            patience.wait_only(_WAIT_FOR_CLOSE_S if exchange.reply.closed else _WAIT_FOR_USAGE_S)


def _read_frames(exchange: ModelExchange, events: Iterable[tuple[bytes, str]]) -> bool:
    """Whether there were any but keep-alives. Text that has come together is passed on together."""
    has_frames, text = False, ""
    for name, data in events:
        if not (name or exchange.reply.closed) and (piece := exchange.text_alone(data)):
            has_frames = True
            text += piece
            continue
        if text:
            exchange.read_text(text)
            text = ""
        if name == b"error":
            raise classify(json_or_text(data))
        if not data or exchange.reply.closed or name == b"ping":
            continue
        has_frames = True
        if data == "[DONE]":
            exchange.reply.closed = True
        else:
            read_frame(exchange, data)
    if text:
        exchange.read_text(text)
    return has_frames


async def read_whole(
    head: HttpHead, reader: Reader, max_bytes: int, on_bytes: Callable[[], None] = lambda: None
) -> str:
    body = bytearray()
    while reader.in_body and len(body) <= max_bytes:
        body += await reader.body()
        on_bytes()
    text = body.decode(errors="replace").strip()
    if head.status >= 300:
        raise classify(
            json_or_text(text) or responses.get(head.status, "no reason given"), head.status, head.headers
        )
    return text


def read_frame(exchange: ModelExchange, data: str) -> None:
    if len(data) > MAX_VALUES and has_too_many_values(data):
        raise ModelError(f"the model sent a frame of {TOO_MANY_VALUES}", retryable=False)
    try:
        try:
            frame = msgspec.json.decode(data)
        except msgspec.DecodeError:  # It is much quicker, but refuses the half of a surrogate pair.
            frame = json.loads(data)
        exchange.read(frame or {})
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise ModelError(f"the model sent something that is not of its protocol: {data[:200]!r}") from None
