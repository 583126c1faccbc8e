"""The store's role of reading what commits wrote: actors' logs, and each tenant's feed and counters."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec import Struct

from persistence.address import Address

MAX_PAGE_BYTES = 4 * 2**20
FEED_RETENTION_MS = 48 * 3600 * 1000


class LogPage(Struct, frozen=True):
    incarnation: int
    last_seq: int
    entries: Sequence[bytes]


class FeedEntry(Struct, frozen=True):
    position: int
    at_ms: int
    kind: str
    name: str
    seq: int
    entry: bytes


class FeedPage(Struct, frozen=True):
    entries: Sequence[FeedEntry]
    """Those of erased actors are left out."""
    read_to: int
    trimmed_to: int
    last_position: int


def page_of(entries: Iterable[bytes], max_bytes: int, size_of: Callable[[bytes], int] = len) -> list[bytes]:
    """The first entries, until they pass `max_bytes`."""
    page, size = [], 0
    for entry in entries:
        page.append(entry)
        if (size := size + size_of(entry)) >= max_bytes:
            break
    return page


class Logs(Protocol):
    async def read_log(
        self, address: Address, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> LogPage:
        """Entries beyond `after`, oldest first. A page ends once it passes `max_bytes`."""

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        """Entries before `before`, newest first. A page may end early, but only the last is empty."""

    async def read_feed(
        self, tenant: str, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> FeedPage: ...

    async def read_counts(self, tenant: str, first_day: int, last_day: int) -> dict[int, dict[str, int]]: ...
