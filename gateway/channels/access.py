"""Who may talk to a channel: those on its allow list, and those whose pairing code the operator approved."""

import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import Struct, field

from persistence.documents import DocumentKey, Documents, change_document, read_value

COLLECTION = "access"
PAIRING_LIFETIME = timedelta(minutes=15)
MAX_PAIRINGS = 100
CODE_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"


class Pairing(Struct, frozen=True):
    code: str
    sender: str
    name: str
    chat: str
    expires_at: datetime


class Guests(Struct):
    senders: dict[str, str] = field(default_factory=dict)
    """The names of those who were approved, by id."""
    pairings: list[Pairing] = field(default_factory=list)
    approved_at: dict[str, float] = field(default_factory=dict)

    def pairing_of(self, sender: str) -> Pairing | None:
        return next((pairing for pairing in self.pairings if pairing.sender == sender), None)


class Access:
    def __init__(self, store: Documents, tenant: str, channel: str) -> None:
        self._store = store
        self._key = DocumentKey(tenant, COLLECTION, channel)

    async def read(self) -> Guests:
        return _decode(await read_value(self._store, self._key))

    async def offer_pairing(self, sender: str, name: str, chat: str) -> Pairing | None:
        """The sender keeps one code while it lasts. None if too many wait already."""
        code = "".join(secrets.choice(CODE_ALPHABET) for _ in range(8))
        new = Pairing(code, sender, name, chat, datetime.now(UTC) + PAIRING_LIFETIME)

        def has_room(guests: Guests) -> bool:
            return not guests.pairing_of(sender) and len(guests.pairings) < MAX_PAIRINGS

        if has_room(await self.read()):
            await self._change(lambda guests: guests.pairings.append(new) if has_room(guests) else None)
        return (await self.read()).pairing_of(sender)

    async def approve(self, code: str) -> Pairing | None:
        def admit(guests: Guests) -> None:
            guests.senders[pairing.sender] = pairing.name
            guests.approved_at[pairing.sender] = time.time()
            guests.pairings = [other for other in guests.pairings if other.sender != pairing.sender]

        for pairing in (await self.read()).pairings:
            if pairing.code == code.strip().upper():
                await self._change(admit)
                return pairing
        return None

    async def revoke(self, sender: str) -> bool:
        def forget(guests: Guests) -> None:
            guests.senders.pop(sender, None)
            guests.approved_at.pop(sender, None)

        if known := sender in (await self.read()).senders:
            await self._change(forget)
        return known

    async def erase(self, sender: str) -> None:
        """Also a code that waits, or has expired and is still stored."""

        def forget(guests: Guests) -> None:
            guests.senders.pop(sender, None)
            guests.approved_at.pop(sender, None)
            guests.pairings = [other for other in guests.pairings if other.sender != sender]

        if await self._store.read_document(self._key):
            await self._change(forget)

    async def _change(self, edit: Callable[[Guests], object]) -> None:
        def encode(stored: bytes | None) -> bytes:
            edit(guests := _decode(stored))
            return msgspec.json.encode(guests)

        await change_document(self._store, self._key, encode)


def _decode(stored: bytes | None) -> Guests:
    guests = msgspec.json.decode(stored or b"{}", type=Guests)
    guests.pairings = [pairing for pairing in guests.pairings if pairing.expires_at > datetime.now(UTC)]
    return guests
