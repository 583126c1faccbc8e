"""Reading a session's log."""

from collections.abc import AsyncGenerator

from actors.models.conversation import Image, UserMessage
from actors.session import events
from actors.session.events import Event, decode_event
from persistence.store import Address, Store

PAGE_ENTRIES = 1000
END = 2**53


def image_record(digest: str) -> str:
    return f"image:{digest}"


def ending_record(turn: str) -> str:
    """Holds the `seq` of the turn's `turn.ended`."""
    return f"turn:{turn}"


class Visibility:
    """Applies undo and rollback to a log that is read from its end."""

    def __init__(self) -> None:
        self._undos = 0
        self._rolled_back: str | None = None

    def admits(self, event: Event) -> bool:
        if self._rolled_back:
            if isinstance(event, events.TurnStarted) and event.turn == self._rolled_back:
                self._rolled_back = None
            return False
        match event:
            case events.TurnRolledBack(hidden_turn=turn):
                self._rolled_back = turn
            case events.HistoryUndone():
                self._undos += 1
            case _ if not self._undos:
                return True
            case events.MessageApplied(origin="user" | "job") | events.HistoryImported(item=UserMessage()):
                self._undos -= 1
        return False


class SessionLog:
    def __init__(self, store: Store, address: Address) -> None:
        self._store = store
        self._address = address

    async def after(self, seq: int, limit: int = PAGE_ENTRIES) -> list[Event]:
        page = await self._store.read_log(self._address, seq, limit)
        return [decode_event(entry) for entry in page.entries]

    async def visible_before(self, seq: int) -> AsyncGenerator[Event, None]:
        """What undo and rollback have left, newest first."""
        visibility, limit = Visibility(), 64
        while seq > 1 and (page := await self._store.read_log_backwards(self._address, seq, limit)).entries:
            for event in map(decode_event, page.entries):
                seq = event.seq
                if visibility.admits(event):
                    yield event
            limit = min(4 * limit, PAGE_ENTRIES)

    async def image(self, image: Image) -> bytes:
        data = await self._store.read_record(self._address, image_record(image.digest))
        assert data is not None, "an image is stored with the message that refers to it"
        return data

    async def ending(self, turn: str) -> events.TurnEnded | None:
        if not (seq := await self._store.read_record(self._address, ending_record(turn))):
            return None
        [event] = await self.after(int(seq) - 1, 1)
        assert isinstance(event, events.TurnEnded)
        return event
