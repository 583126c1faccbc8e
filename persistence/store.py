"""What every back end implements: all of the store's roles. A caller takes only the role that it needs.

Payloads are opaque: a back end moves bytes and compares integers. Its own clock judges expiry.
Any call may raise `StoreUnavailable`. A write that fails so, or is cancelled, may have landed.
"""

from collections.abc import Sequence
from typing import Protocol

from persistence.actors import (
    MAX_MAILBOX_BYTES,
    MAX_URGENT_CLAIMS,
    RATE_WINDOW_MS,
    SETTINGS,
    Actors,
    ActorSummary,
    Claim,
    Commit,
    Inbox,
    Lease,
    Mail,
    Post,
)
from persistence.address import SESSION, SYSTEM_TENANT, Address
from persistence.bus import Bus, Hint
from persistence.documents import Documents
from persistence.errors import (
    ActorBusy,
    IncompatibleStore,
    LeaseLost,
    MailboxFull,
    OtherAgent,
    Outdated,
    RateLimited,
    Refusal,
    StoreUnavailable,
    UnknownActor,
)
from persistence.logs import FEED_RETENTION_MS, MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage, Logs
from persistence.transfer import Snapshot, StoredMail, Transfer

__all__ = [
    "FEED_RETENTION_MS",
    "MAX_MAILBOX_BYTES",
    "MAX_PAGE_BYTES",
    "MAX_URGENT_CLAIMS",
    "RATE_WINDOW_MS",
    "SESSION",
    "SETTINGS",
    "SYSTEM_TENANT",
    "ActorBusy",
    "ActorSummary",
    "Address",
    "Claim",
    "Commit",
    "FeedEntry",
    "FeedPage",
    "Hint",
    "Inbox",
    "IncompatibleStore",
    "Lease",
    "LeaseLost",
    "LogPage",
    "Mail",
    "MailboxFull",
    "OtherAgent",
    "Outdated",
    "Post",
    "RateLimited",
    "Refusal",
    "Snapshot",
    "Store",
    "StoreUnavailable",
    "StoredMail",
    "UnknownActor",
]


class Store(Actors, Logs, Documents, Bus, Transfer, Protocol):
    format: int
    """Older than `FORMAT_VERSION` only if it was opened without migrating, and then it is only to be read."""
    warnings: Sequence[str]
    """Settings of the back end that put acknowledged writes at risk."""

    async def ping(self) -> None:
        """Returns if the store takes writes."""

    async def erase_tenant(self, tenant: str) -> None:
        """Removes what is left of a tenant once its actors are gone: its documents, counters and feed."""
