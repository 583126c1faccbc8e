"""The store's role of giving up actors whole and taking them in, for backups."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from persistence.actors import ActorSummary
from persistence.address import Address
from persistence.logs import FeedEntry


class StoredMail(Struct, frozen=True, omit_defaults=True):
    position: int
    id: str | None
    control: bool
    payload: bytes
    body: bytes = b""


class Snapshot(Struct, frozen=True):
    """One actor at one moment, less its log and its records' values, which can be large."""

    head: ActorSummary
    last_position: int
    due_ms: int | None
    mail: Sequence[StoredMail]
    receipts: Mapping[str, bytes]
    records: Sequence[str]


class Transfer(Protocol):
    async def snapshot(self, address: Address) -> Snapshot: ...

    async def load_actor(self, address: Address, snapshot: Snapshot) -> None:
        """Creates an actor from a backup. Its log and records follow through `load_parts`."""

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None:
        """It needs no lease and posts no mail, so a file's bytes come in this way too."""

    async def load_tenant(
        self, tenant: str, counts: Mapping[int, Mapping[str, int]], feed: Sequence[FeedEntry], feed_end: int
    ) -> None:
        """Adds counters and feed entries from a backup, after the actors that these refer to."""
