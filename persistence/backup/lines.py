"""What the lines of a backup hold."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from persistence.address import Address
from persistence.documents import DocumentKey
from persistence.logs import FeedEntry
from persistence.transfer import Snapshot

Progress = Callable[[int], None]
"""Is told the number of actors and documents done."""


class HeaderLine(Struct, tag="turnkeeper-backup"):
    format: int


class ActorLine(Struct, tag="actor"):
    address: Address
    snapshot: Snapshot


class PartsLine(Struct, tag="parts"):
    address: Address
    entries: Sequence[bytes] = ()
    records: dict[str, bytes] = {}


class LabelsLine(Struct, tag="labels"):
    """Only a migration makes it."""

    address: Address
    labels: dict[str, str]


class ErasedLine(Struct, tag="erased"):
    """The actor was erased while it was being saved."""

    address: Address


class DocumentLine(Struct, tag="document"):
    key: DocumentKey
    value: bytes


class TenantLine(Struct, tag="tenant"):
    name: str
    counts: dict[int, dict[str, int]]
    feed: Sequence[FeedEntry]
    feed_end: int


class SharesLine(Struct, tag="shares"):
    tenant: str
    day: int
    by_account: dict[str, dict[str, int]]


class EndLine(Struct, tag="end"):
    pass


Line = (
    HeaderLine
    | ActorLine
    | PartsLine
    | LabelsLine
    | ErasedLine
    | DocumentLine
    | TenantLine
    | SharesLine
    | EndLine
)
