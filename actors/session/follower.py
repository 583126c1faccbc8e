"""Following a session as it runs.

The holder publishes what it commits and what the model streams. A notice can be lost, so each says
where in the log it belongs. A follower that finds a gap reads the log, and asks for the draft again.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import msgspec
from msgspec import Struct

from actors.alarm import Alarm
from actors.session.core.events import CompletionDecided, Delta, Event, decode_event, public
from actors.session.log import PAGE_ENTRIES
from persistence.address import Address
from persistence.bus import BATCH_BYTES, Subscription
from persistence.errors import UnknownActor
from persistence.store import Store

POLL_INTERVAL_S = 5


class Notice(Struct, frozen=True, array_like=True):
    incarnation: int
    after: int
    """The log's length before `events`."""
    events: Sequence[Event] = ()
    deltas: Sequence[Delta] = ()


_decode_notice = msgspec.json.Decoder(Notice).decode


class SessionGone(Exception):
    """The log that the reader's position refers to has been erased."""


@asynccontextmanager
async def follow(
    store: Store, address: Address, after: int = 0, *, must_exist: bool = False
) -> AsyncIterator["Follower"]:
    async with store.subscribe(address) as subscription:
        yield Follower(store, address, subscription, after, must_exist=must_exist)


class Follower:
    def __init__(
        self,
        store: Store,
        address: Address,
        subscription: Subscription,
        after: int,
        *,
        must_exist: bool,
        gate_notice_as_delta: bool = True,
    ) -> None:
        self._store = store
        self._address = address
        self._subscription = subscription
        self._poll = Alarm(lambda: subscription.put(b""))
        self._seq = after
        self._must_exist = must_exist
        self._gate_notice_as_delta = gate_notice_as_delta
        self._incarnation: int | None = None
        self._behind = True
        self._missed_deltas = True
        self._call: tuple[str, int, int] | None = None
        self._lengths: dict[str, int] = {}

    @property
    def position(self) -> int:
        """The `seq` of the last event received."""
        return self._seq

    @property
    def is_behind(self) -> bool:
        """Whether the log is known to hold more."""
        return self._behind

    def start_after(self, seq: int) -> None:
        """Skips the past, for a caller that has learnt the log's length since it subscribed."""
        self._seq, self._behind, self._missed_deltas = seq, False, False

    async def receive(self) -> list[Event | Delta]:
        """The next events and deltas, in order. The list is empty if all was quiet for a while.

        The first call does not wait. After cancellation or `StoreUnavailable`, nothing is skipped.
        """
        if self._behind:
            return list(await self._read_log())
        self._poll.set(POLL_INTERVAL_S)
        try:
            notices = await self._subscription.receive()
        finally:
            self._poll.clear()
        items: list[Event | Delta] = []
        for data in notices:
            notice = _decode_notice(data) if data else None
            if not notice or notice.after > self._seq or self._incarnation not in (None, notice.incarnation):
                self._behind = True
                self._missed_deltas |= len(notices) > 1 or bool(notice)
                break
            items += self._take(notice)
        return items

    async def _read_log(self) -> list[Event]:
        try:
            page = await self._store.read_log(self._address, self._seq, PAGE_ENTRIES, BATCH_BYTES)
        except UnknownActor:
            if self._seq or self._must_exist:
                raise SessionGone from None
            self._behind = False
            return []
        is_another = self._incarnation not in (None, page.incarnation)
        if self._seq > page.last_seq or (is_another and (self._seq or self._must_exist)):
            raise SessionGone
        self._incarnation = page.incarnation
        self._seq += len(page.entries)
        self._behind = self._seq < page.last_seq
        self._missed_deltas |= bool(page.entries)
        if self._missed_deltas and not self._behind:
            self._missed_deltas = False
            self._store.ask_to_catch_up(self._address)
        return [public(decode_event(entry)) for entry in page.entries]

    def _take(self, notice: Notice) -> list[Event | Delta]:
        self._incarnation = notice.incarnation
        items: list[Event | Delta] = []
        for event in (event for event in notice.events if event.seq > self._seq):
            # The stored answer begins with this notice, but a stream can only have it at its end.
            if isinstance(event, CompletionDecided) and event.notice and self._gate_notice_as_delta:
                items.append(Delta("text.delta", event.turn, event.step, 1, 0, event.notice))
            items.append(event)
        if notice.after == self._seq:
            items += filter(None, map(self._unseen_part, notice.deltas))
        self._seq = max(self._seq, notice.after + len(notice.events))
        return items

    def _unseen_part(self, delta: Delta) -> Delta | None:
        if (call := (delta.turn, delta.step, delta.attempt)) != self._call:
            self._call, self._lengths = call, {}
        length = self._lengths.get(delta.type, 0)
        if delta.offset > length:
            self._store.ask_to_catch_up(self._address)
            return None
        if not (text := delta.text[length - delta.offset :]):
            return None
        self._lengths[delta.type] = length + len(text)
        return msgspec.structs.replace(delta, offset=length, text=text)
