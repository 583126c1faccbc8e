"""What every back end implements: all of the store's roles. A caller takes only the role that it needs.

Payloads are opaque: a back end moves bytes and compares integers. Its own clock judges expiry.
Any call may raise `StoreUnavailable`. A write that fails so, or is cancelled, may have landed.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from persistence.actors import Actors
from persistence.bus import Bus
from persistence.catalog import Catalog
from persistence.documents import Documents
from persistence.ledger import Ledger
from persistence.logs import Logs
from persistence.shares import Shares
from persistence.transfer import Transfer

Chore = Callable[[str], Awaitable[bool]]
"""Does a batch of a tenant's housekeeping. True if there may be more."""


class Store(Actors, Catalog, Logs, Shares, Documents, Bus, Transfer, Protocol):
    format: int
    """Older than `FORMAT_VERSION` only if it was opened without migrating, and then it is only to be read."""
    warnings: Sequence[str]
    """Settings of the back end that put acknowledged writes at risk."""

    @property
    def chores(self) -> Sequence[Chore]:
        """For `keep_house`."""

    async def untidy_tenants(self) -> list[str]:
        """Some that may have chores, if there are any. A later call gives the others."""

    async def ping(self) -> None:
        """Returns if the store takes writes."""

    async def erase_tenant(self, tenant: str) -> None:
        """Removes what is left of a tenant once its actors are gone: its documents, counters and feed."""

    async def scrub_feed(self, tenant: str) -> None:
        """Takes the names of erased actors out of what the feed stores. No reader sees a change."""


class BackEnd(Store, Ledger, Protocol):
    """A store whose values may be references to objects."""
