"""Reading a session's log."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import TypeVar

import msgspec
import trio
from msgspec.structs import replace

from actors.conversation import AssistantMessage, Image, UserMessage
from actors.session.core import events
from actors.session.core.events import Event, decode_event
from actors.session.core.mail import CallerSetup
from persistence.actors import Blob
from persistence.address import Address
from persistence.store import Store

PAGE_ENTRIES = 1000
SLICE_BYTES = 256 * 2**10
END = 2**53
E = TypeVar("E", bound=Event)


def image_record(digest: str) -> str:
    return f"image:{digest}"


def image_records(images: Mapping[str, bytes]) -> dict[str, bytes]:
    return {image_record(digest): Blob(data) for digest, data in images.items()}


def setup_record(digest: str) -> str:
    return f"setup:{digest}"


def engine_record(name: str) -> str:
    return f"engine:{name}"


def index_record(event: Event) -> str | None:
    """For events that are looked up by an id: the record that holds their `seq`."""
    match event:
        case events.TurnEnded():
            return f"turn:{event.turn}"
        case events.ProcessEnded():
            return f"process:{event.process}"
        case events.ApprovalRequested():
            return f"approval:{event.approval}"
        case events.ToolRequested():
            return f"call:{event.call}"
    return None


class Visibility:
    """Applies edits, undo, rollback and terminated requests to a log that is read from its end."""

    def __init__(self) -> None:
        self._hidden_from = END
        self._undos = 0
        self._rolled_back: str | None = None
        self._refused_at: int | None = None
        """While in what a hook refused to send: the number of undos that were pending at its start."""

    def shown(self, event: Event) -> Event | None:
        if event.seq >= self._hidden_from:
            return None
        if self._rolled_back:
            if isinstance(event, events.TurnStarted) and event.turn == self._rolled_back:
                self._rolled_back = None
            return None
        if hides_its_input(event) and self._refused_at is None:
            self._refused_at = self._undos
        # All that was new since the model's last reply. A call keeps its result, but not its output.
        if self._refused_at == self._undos:
            match event:
                case events.MessageApplied() | events.HistoryCompacted():
                    return None
                case events.ToolFinished():
                    event = replace(event, output="[Withheld by a rule.]")
                case events.ModelResponded() | events.HistoryImported(item=AssistantMessage()):
                    self._refused_at = None
        match event:
            case events.TurnRolledBack(hidden_turn=turn):
                self._rolled_back = turn
            case events.HistoryRewound():
                self._hidden_from = event.hidden_from
            case events.HistoryUndone():
                self._undos += 1
            case _ if not self._undos:
                return event
            case events.MessageApplied(origin="user" | "job") | events.HistoryImported(
                UserMessage(), origin="user" | "job"
            ):
                self._undos -= 1
        return None


def hides_its_input(event: Event) -> bool:
    return (
        isinstance(event, events.TurnEnded)
        and event.termination is not None
        and event.termination.boundary == "request"
    )


async def _decoded(entries: Sequence[bytes]) -> list[Event]:
    """In slices, since a message's metadata can hold very many values."""
    found, slice_bytes = [], 0
    for entry in entries:
        if slice_bytes > SLICE_BYTES:
            await trio.lowlevel.checkpoint()
            slice_bytes = 0
        found.append(decode_event(entry))
        slice_bytes += len(entry)
    return found


class SessionLog:
    def __init__(self, store: Store, address: Address) -> None:
        self.store = store
        self._address = address

    async def after(self, seq: int, limit: int = PAGE_ENTRIES) -> list[Event]:
        page = await self.store.read_log(self._address, seq, min(limit, PAGE_ENTRIES))
        return await _decoded(page.entries)

    async def between(self, first: int, last: int) -> list[Event]:
        found: list[Event] = []
        while (seq := first - 1 + len(found)) < last and (page := await self.after(seq, last - seq)):
            found += page
        return found

    async def before(self, seq: int) -> AsyncGenerator[Event, None]:
        """Newest first."""
        limit = 64
        while seq > 1 and (page := await self.store.read_log_backwards(self._address, seq, limit)).entries:
            for event in await _decoded(page.entries):
                seq = event.seq
                yield event
            limit = min(4 * limit, PAGE_ENTRIES)

    async def visible_before(self, seq: int) -> AsyncGenerator[Event, None]:
        """What edits, undo and rollback have left of the present conversation, newest first."""
        visibility = Visibility()
        async with aclosing(self.before(seq)) as newest_first:
            async for event in newest_first:
                if isinstance(event, events.HistoryCleared):
                    return
                if shown := visibility.shown(event):
                    yield shown

    async def image(self, image: Image) -> bytes:
        data = await self.store.read_record(self._address, image_record(image.digest))
        assert data is not None, "an image is stored with the message that refers to it"
        return data

    async def at(self, seq: int, kind: type[E]) -> E:
        [event] = await self.after(seq - 1, 1)
        assert isinstance(event, kind)
        return event

    async def ending(self, turn: str) -> events.TurnEnded | None:
        return await self._look_up(f"turn:{turn}", events.TurnEnded)

    async def process_ending(self, process: str) -> events.ProcessEnded | None:
        return await self._look_up(f"process:{process}", events.ProcessEnded)

    async def approval_request(self, approval: str) -> events.ApprovalRequested | None:
        return await self._look_up(f"approval:{approval}", events.ApprovalRequested)

    async def tool_request(self, call: str) -> events.ToolRequested | None:
        return await self._look_up(f"call:{call}", events.ToolRequested)

    async def caller_setup(self, digest: str) -> CallerSetup:
        stored = await self.store.read_record(self._address, setup_record(digest))
        assert stored is not None, "a setup is stored with the first mail that refers to it"
        return msgspec.json.decode(stored, type=CallerSetup)

    async def _look_up(self, record: str, kind: type[E]) -> E | None:
        seq = await self.store.read_record(self._address, record)
        return await self.at(int(seq), kind) if seq else None
