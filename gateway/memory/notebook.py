"""One owner's notes, as one document: a change is atomic, and so is its check against the limits.

The document is JSON lines, a heading and then the notes from the newest down. So a turn decodes only
as many as it shows.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from weakref import WeakValueDictionary

import msgspec
import trio
from msgspec import Struct

from gateway.sessions.belongings import Owner, belonging
from persistence.documents import ABSENT, DocumentKey, Documents, read_value
from persistence.errors import Outdated

TOPIC = "memory"
MAX_NOTES = 5000
MAX_BYTES = 2**20
MAX_NOTE_CHARACTERS = 1000
T = TypeVar("T")


class MemoryFull(Exception):
    pass


class NoSuchNote(Exception):
    pass


class Note(Struct, frozen=True, gc=False):
    id: str
    text: str


class _Heading(Struct, frozen=True):
    owner: Owner
    count: int


_encoder = msgspec.json.Encoder()
_decode_notes = msgspec.json.Decoder(Note).decode_lines
_decode_heading = msgspec.json.Decoder(_Heading).decode
_writers = WeakValueDictionary[DocumentKey, trio.Lock]()
"""A node's writers take turns, or most of their tries would fail. The version guards against other nodes."""


def notes_in(stored: bytes) -> list[Note]:
    return _decode_notes(stored.partition(b"\n")[2])


def owner_in(stored: bytes) -> Owner:
    return _decode_heading(stored[: stored.index(b"\n")]).owner


def newest_in(stored: bytes, max_bytes: int) -> tuple[list[Note], int]:
    """Those that fit, and how many there are besides."""
    if not (start := stored.find(b"\n") + 1):
        return [], 0
    notes = _decode_notes(stored[start : stored.rfind(b"\n", 0, start + max_bytes)])
    return notes, _decode_heading(stored[:start]).count - len(notes)


def as_lines(notes: list[Note]) -> str:
    """As JSON, no note can pass for anything but a note."""
    return _encoder.encode_lines(notes).decode().rstrip()


class Notebook:
    def __init__(self, store: Documents, tenant: str, owner_digest: str) -> None:
        self._store = store
        self._key = belonging(tenant, owner_digest, TOPIC)

    async def read(self) -> bytes:
        return await read_value(self._store, self._key) or b""

    async def add(self, owner: Owner, text: str) -> str:
        """Gives its id. The same text again adds nothing, so a call may be repeated."""

        def add(notes: list[Note]) -> str:
            if same := next((note for note in notes if note.text == text), None):
                return same.id
            taken = {note.id for note in notes}
            while (new := secrets.token_hex(4)) in taken:
                pass
            notes.insert(0, Note(new, text))
            return new

        return await self._change(add, owner)

    async def replace(self, note: str, text: str) -> None:
        """It becomes the newest."""
        await self._change(lambda notes: notes.insert(0, Note(_take(notes, note).id, text)))

    async def remove(self, note: str) -> None:
        await self._change(lambda notes: _take(notes, note))

    async def clear(self) -> int:
        """Gives how many there were."""

        def clear(notes: list[Note]) -> int:
            count = len(notes)
            notes.clear()
            return count

        return await self._change(clear)

    async def _change(self, edit: Callable[[list[Note]], T], owner: Owner | None = None) -> T:
        """An edit that can make the first note must name the owner."""
        async with _writers.setdefault(self._key, trio.Lock()):
            while True:
                document = await self._store.read_document(self._key)
                stored, version = (document.value, document.version) if document else (b"", ABSENT)
                result = edit(notes := notes_in(stored))
                with suppress(Outdated):
                    if notes:
                        whose = owner or owner_in(stored)
                        await self._store.write_document(self._key, encode(whose, notes), version)
                    elif document:
                        await self._store.delete_document(self._key, version)
                    return result


def encode(owner: Owner, notes: list[Note]) -> bytes:
    lines = _encoder.encode_lines(notes)
    if len(notes) > MAX_NOTES or len(lines) > MAX_BYTES:
        raise MemoryFull
    return _encoder.encode_lines([_Heading(owner, len(notes))]) + lines


def _take(notes: list[Note], wanted: str) -> Note:
    for index, note in enumerate(notes):
        if note.id == wanted:
            return notes.pop(index)
    raise NoSuchNote
