"""A conversation as messages and their replies. It is folded as a stream is, so the two always agree."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field

import msgspec

from actors.conversation import Json, UserMessage
from actors.offload import TimeSlice
from actors.session.core import events
from actors.session.core.mail import Message, decode_item
from actors.session.core.state import decode_state
from actors.session.log import END, SessionLog
from actors.session.transcript import EntryFold
from gateway.http.call import Call
from gateway.http.shapes import Transcript
from gateway.protocols.pages.fold import ReplyFold
from gateway.protocols.pages.parts import (
    Called,
    Opening,
    Part,
    Returned,
    SentFile,
    Text,
    UsersMessage,
    reply_id,
)
from persistence.address import Address
from persistence.logs import MAX_PAGE_BYTES
from persistence.store import Store


@dataclass
class MessageAndReply:
    """A user's message, the reply to it, or both."""

    reply: str
    seq: int
    said: UsersMessage | None
    parts: list[Part] = field(default_factory=list)
    is_open: bool = False


Encode = Callable[[SessionLog, MessageAndReply], Awaitable[list[Json]]]


async def read_transcript(encode: Encode, call: Call, before: int, limit: int) -> Transcript:
    """The newest page ends in the messages that wait, whose replies a resumed stream brings."""
    pending = await pending_messages(call.store, call.session) if before == END else []
    head, log = await call.store.head(call.session), SessionLog(call.store, call.session)
    waiting: list[Json] = []
    for message in pending:
        before = message.replaces_from or before
        said = UsersMessage(message.known_as or message.id, message.content, message.files)
        waiting += await encode(log, MessageAndReply(reply_id(message.id), END, said))
    turn = decode_state(head.state).turn
    page = await read_page(log, encode, min(before, head.last_seq + 1), limit, turn.id if turn else None)
    applied = {message["id"] for message in page.messages}
    page.messages += [message for message in waiting if message["id"] not in applied]
    return page


async def pending_messages(store: Store, address: Address) -> list[Message]:
    items = (decode_item(mail.payload) for mail in await store.read_mail(address))
    return [item for item in items if isinstance(item, Message) and _is_answered(item)]


def _is_answered(message: Message) -> bool:
    return message.origin in ("user", "job") and not message.already_said


async def read_page(
    log: SessionLog, encode: Encode, before: int, limit: int, open_turn: str | None = None
) -> Transcript:
    """It holds whole turns."""
    messages: list[Json] = []
    size, time_slice = 0, TimeSlice()
    async with aclosing(newest_turns(log, before, open_turn)) as turns:
        async for exchanges in turns:
            await time_slice.checkpoint()
            if len(messages) >= limit or size >= MAX_PAGE_BYTES:
                return Transcript(messages, before)
            earlier = [message for exchange in exchanges for message in await encode(log, exchange)]
            size += len(msgspec.json.encode(earlier))
            messages[:0], before = earlier, exchanges[0].seq
    return Transcript(messages, None)


async def newest_turns(
    log: SessionLog, before: int, open_turn: str | None = None
) -> AsyncGenerator[list[MessageAndReply], None]:
    """The exchanges of each turn. What a fork has brought counts as one turn for each user's message."""
    gathered: list[events.Event] = []
    async with aclosing(log.visible_before(before)) as visible:
        async for event in visible:
            gathered.append(event)
            if _begins_turn(event):
                if exchanges := await _exchanges(gathered[::-1], open_turn):
                    yield exchanges
                gathered.clear()
    if exchanges := await _exchanges(gathered[::-1], open_turn):
        yield exchanges


def _begins_turn(event: events.Event) -> bool:
    if isinstance(event, events.HistoryImported):
        return UsersMessage.of(EntryFold().take(event)) is not None
    return isinstance(event, events.TurnStarted)


async def _exchanges(turn: Iterable[events.Event], open_turn: str | None) -> list[MessageAndReply]:
    exchanges: list[MessageAndReply] = []
    fold, is_open, time_slice = ReplyFold(), False, TimeSlice()
    for event in turn:
        is_open |= isinstance(event, events.TurnStarted) and event.turn == open_turn
        if isinstance(event, events.HistoryImported):
            goes_on = bool(exchanges) and not fold.position
            parts: Iterable[Part] = _imported(event, goes_on)
        else:
            parts = fold.take([event])
        for part in parts:
            await time_slice.checkpoint()
            if isinstance(part, Opening):
                exchanges.append(MessageAndReply(part.reply, part.seq, part.said))
            else:
                exchanges[-1].parts.append(part)
    if is_open and exchanges:
        exchanges[-1].is_open = True
        exchanges[-1].parts += filter(None, [fold.waiting()])
    return exchanges


def _imported(event: events.HistoryImported, goes_on: bool) -> Iterator[Part]:
    entry = EntryFold().take(event)
    assert entry
    if isinstance(step := entry.item, UserMessage):
        if said := UsersMessage.of(entry):
            yield Opening(reply_id(entry.id), event.seq, said)
        return
    if not goes_on:
        yield Opening(reply_id(entry.id), event.seq, None)
    if step.text:
        yield Text("text", entry.id, "begins", step.text, is_last=True)
    yield from (Called(entry.id, call.id, call.name, call.legal_arguments()) for call in step.calls)
    yield from map(SentFile, entry.files)
    yield from (Returned(entry.id, result) for result in step.results)
