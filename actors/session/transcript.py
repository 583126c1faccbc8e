"""The conversation as a person reads it: whole, less what is hidden, and with an id for each message."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

import msgspec
from msgspec import Struct

from actors.conversation import AssistantMessage, Attachment, Item, Json, ToolResult, UserMessage
from actors.session.core import events
from actors.session.log import END, SessionLog
from persistence.logs import MAX_PAGE_BYTES


class Entry(Struct, frozen=True):
    """A message, or a reply with the results that its calls have so far."""

    id: str
    item: Item
    event: events.MessageApplied | events.ModelResponded | events.HistoryImported
    origin: events.Origin = "user"
    sender: str | None = None
    files: tuple[Attachment, ...] = ()
    """Those that came with the message, or that the reply's calls have sent."""

    @property
    def is_users(self) -> bool:
        """A job's prompt counts, and a notice from the gateway does not."""
        return isinstance(self.item, UserMessage) and self.origin in ("user", "job")


class EntryFold:
    """Takes a log's visible events, newest first."""

    def __init__(self) -> None:
        self._results: dict[str, ToolResult] = {}
        self._sent: dict[str, Attachment] = {}

    @property
    def awaits_call(self) -> bool:
        """An external agent may have said more between a call and its result."""
        return bool(self._results or self._sent)

    def take(self, event: events.Event) -> Entry | None:
        match event:
            case events.MessageApplied() if event.said or event.files:
                name, said = event.known_as or event.message, UserMessage(event.said)
                return Entry(name, said, event, event.origin, event.sender, event.files)
            case events.ModelResponded() if event.text or event.calls:
                results = tuple(
                    self._results.pop(call.id) for call in event.calls if call.id in self._results
                )
                reply = AssistantMessage(event.text, event.calls, results, event.replay)
                sent = tuple(self._sent.pop(call.id) for call in event.calls if call.id in self._sent)
                return Entry(f"{event.turn}-{event.step}", reply, event, files=sent)
            case events.HistoryImported():
                name = event.id or f"imported-{event.seq}"
                return Entry(name, event.item, event, event.origin, event.sender, event.files)
            case events.FileSent():
                self._sent[event.call] = event.attachment
            case events.ToolFinished():
                self._results[event.call] = event.result
        return None


async def newest_entries(log: SessionLog) -> AsyncGenerator[Entry, None]:
    fold = EntryFold()
    async with aclosing(log.visible_before(END)) as visible:
        async for event in visible:
            if entry := fold.take(event):
                yield entry


async def users_message(log: SessionLog, message: str | None = None) -> Entry | None:
    """The one with this id, or else the last."""
    async with aclosing(newest_entries(log)) as entries:
        async for entry in entries:
            if entry.is_users and message in (None, entry.id):
                return entry
    return None


async def read_page(
    log: SessionLog, before: int, limit: int, encode: Callable[[Entry], Awaitable[list[Json]]]
) -> tuple[list[Json], int | None]:
    """About `limit` messages, and where the earlier ones end. A page never parts a call from its result."""
    newest_first: list[Json] = []
    fold, size, is_full = EntryFold(), 0, False
    async with aclosing(log.visible_before(before)) as visible:
        async for event in visible:
            if not (entry := fold.take(event)):
                continue
            if is_full:
                return newest_first[::-1], before
            newest_first += reversed(messages := await encode(entry))
            size += len(msgspec.json.encode(messages))
            is_full = (len(newest_first) >= limit or size >= MAX_PAGE_BYTES) and not fold.awaits_call
            before = event.seq
    return newest_first[::-1], None
