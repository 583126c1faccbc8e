"""The store's role of keeping shares: counters for one day of one *account* of a tenant, such as a sender.

A tenant can have very many accounts, so no call reads them all.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple, Protocol

MAX_COUNT = 2**63 - 1
"""A counter that reaches it stays there."""
WHOLE_TENANT = ""
"""In an account's place, to read the tenant's own counters."""
LAST_DAY = 2**31
PAGE = 250


class Share(NamedTuple):
    day: int
    account: str


class Shares(Protocol):
    async def read_shares(self, tenant: str, shares: Sequence[Share]) -> list[dict[str, int]]:
        """The counters of each, as of one moment."""

    async def list_accounts(self, tenant: str, day: int, after: str, limit: int) -> list[str]:
        """Those that have counters for that day, in order."""

    async def load_shares(self, tenant: str, day: int, shares: Mapping[str, Mapping[str, int]]) -> None:
        """Adds counters from a backup, by account."""

    async def erase_shares(self, tenant: str, shares: Sequence[Share]) -> None:
        """The times of those accounts' recent posts go too. The tenant's own counters stay."""


async def all_shares(store: Shares, tenant: str, day: int) -> AsyncIterator[list[Share]]:
    """In pages. Erasing them on the way is safe."""
    after = ""
    while accounts := await store.list_accounts(tenant, day, after, PAGE):
        yield [Share(day, account) for account in accounts]
        after = accounts[-1]
