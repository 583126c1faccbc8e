"""Which of Telegram's updates are new, which belong together, and how far they may be acknowledged."""

from collections import deque
from collections.abc import Sequence

from msgspec.structs import replace

from actors.conversation import Json
from gateway.channels.platform import ButtonPress, InboundMessage

ALBUMS_REMEMBERED = 256


class UpdateCursor:
    """An offset acknowledges all before it. So it stays at an update that is slow to store, such as
    one with a file, and those after it come again and are passed over."""

    def __init__(self) -> None:
        self._latest: list[int] = []
        self._storing: set[int] = set()

    @property
    def offset(self) -> int | None:
        """None after an empty poll, since ids can start anew."""
        return min(self._storing, default=self._latest[-1] + 1 if self._latest else None)

    def new_album_parts(self, updates: Sequence[Json]) -> int:
        return sum(1 for update in self._new(updates) if _album_of(update))

    def take(self, updates: Sequence[Json]) -> list[list[Json]]:
        """The new ones, each alone or with the rest of its album. They hold the offset until `stored`."""
        groups: dict[str | int, list[Json]] = {}
        for update in self._new(updates):
            groups.setdefault(_album_of(update) or update["update_id"], []).append(update)
            self._storing.add(update["update_id"])
        self._latest = [update["update_id"] for update in updates]
        return list(groups.values())

    def stored(self, group: Sequence[Json]) -> None:
        self._storing -= {update["update_id"] for update in group}

    def _new(self, updates: Sequence[Json]) -> list[Json]:
        return [update for update in updates if update["update_id"] not in self._latest]


class Albums:
    """Only one part of an album has the mention, and the others may come in a later poll."""

    def __init__(self) -> None:
        self._addressed: deque[str] = deque(maxlen=ALBUMS_REMEMBERED)

    def join(
        self, group: Sequence[Json], events: Sequence[InboundMessage | ButtonPress]
    ) -> InboundMessage | ButtonPress:
        if not (album := _album_of(group[0])):
            return events[0]
        parts = [event for event in events if isinstance(event, InboundMessage)]
        if any(part.addressed for part in parts):
            self._addressed.append(album)
        return replace(parts[-1], addressed=album in self._addressed, earlier_parts=parts[:-1])


def _album_of(update: Json) -> str | None:
    match update:
        case {"message": {"media_group_id": album, "chat": {"id": chat}}}:
            return f"{chat}:{album}"
    return None
