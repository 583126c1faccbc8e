"""The store's role of keeping actors: their mailboxes, leases and commits.

Each actor has a mailbox that anyone may post to, and a log and a small state that only the holder
of its lease may write. An actor is *due* while it has unseen mail, once its wake time has come, and
when its lease has expired. Nodes claim what is due.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from msgspec import Struct, field

from persistence.address import Address

CLAIMED_MAIL = 32
"""A claim brings no more of a session's mail than this."""
MAX_MAILBOX_BYTES = 64 * 2**20
MAX_URGENT_CLAIMS = 128
RATE_WINDOW_MS = 60_000
SETTINGS = "settings"
"""The name of the record that comes with every `Inbox`."""


class Blob(bytes):
    """A value that belongs in the object store however small it is, such as an image."""


class Lease(Struct, frozen=True):
    """The right to write to one actor. Epochs come from a counter of the tenant's, and only rise."""

    address: Address
    epoch: int


class AccountRate(NamedTuple):
    account: str
    per_minute: int


class Post(Struct, frozen=True):
    payload: bytes
    id: str | None = None
    """Gives the mail a receipt, and makes a second post with this id add nothing."""
    agent: str | None = None
    """Creates the actor for this agent, or checks that it is this agent's. None: it must exist."""
    control: bool = False
    """Control mail does not make the actor busy, and has it claimed even by a node with no room."""
    only_if_idle: bool = False
    limit: int | None = None
    """Refuse when this many messages, or `MAX_MAILBOX_BYTES` of them, are already waiting."""
    per_minute: int | None = None
    """Refuse when the tenant has had this many posts with such a limit in the last minute."""
    account_rate: AccountRate | None = None
    """The same for one account of the tenant's. A post that either refuses counts for neither."""
    ephemeral: bool = False
    """Marks an actor that this post creates as one that nobody named."""
    records: Mapping[str, bytes] = {}
    body: bytes = b""
    """The bulk of large mail. It counts as waiting and goes with the mail, but is read only on request."""
    labels: Mapping[str, str] = {}
    """Each is set only if the actor lacks it."""
    only_for_owner: str | None = None
    """Raise `UnknownActor` if the actor exists, and does not have this owner."""
    only_if_new: bool = False
    dedup_keys: Sequence[str] = ()
    """A later post with any of these adds nothing, until a commit lets them expire. No `id` may equal one."""


class Mail(Struct, frozen=True):
    position: int
    payload: bytes


class Inbox(Struct, frozen=True):
    mail: Sequence[Mail]
    last_position: int
    agent: str
    settings: bytes | None


class Claim(Struct, frozen=True):
    """A claimed actor, with all that is needed to start work on it."""

    lease: Lease
    incarnation: int
    """Differs between an erased actor and one made anew under its name."""
    state: bytes | None
    inbox: Inbox
    has_slot: bool
    """False for a background actor, and for a session that was claimed for control mail or a deadline."""
    asked_at: float = -math.inf
    """On trio's clock: a time before the store was asked, from which the lease is to be counted."""


class Offer(NamedTuple):
    """A node's terms for claiming one session."""

    ttl_s: float
    slots: int | None
    """The tenant's limit."""


class Claimant(Protocol):
    """A node that claims an idle session in the step that posts to it, which saves a write to the disk."""

    def offer(self, tenant: str) -> Offer | None:
        """Sets room aside for a session, if there is some to spare."""

    def settle(self, claim: Claim | None) -> None:
        """Follows each offer, once."""


class Commit(Struct, frozen=True, kw_only=True):
    number: int
    """Rises with each commit under one lease, so that a repeat is recognised."""
    after_seq: int
    """The log's length before it. A store that has lost acknowledged writes refuses with `LeaseLost`."""
    after_number: int = 0
    """The last commit acknowledged under this lease. It does the same for an actor that has no log."""
    state: bytes
    busy: bool
    seen: int
    """The last mailbox position that the writer has read."""
    entries: Sequence[bytes] = ()
    consumed: Mapping[int, bytes] = {}
    """Mail to remove, by position, each with its receipt."""
    expired_keys: Sequence[str] = ()
    """The `dedup_keys` to forget."""
    defer_to_controls: bool = False
    """Raise `Outdated` if control mail lies beyond `seen`."""
    records: Mapping[str, bytes] = {}
    labels: Mapping[str, str] = {}
    sends: Sequence[tuple[Address, Post]] = ()
    """Posts to actors of the same tenant. One that is refused is left out. None spills to objects."""
    feed: Sequence[int] = ()
    """The `seq` of entries that also go into the tenant's feed."""
    day: int = 0
    counts: Mapping[str, int] = {}
    """Added to the tenant's counters for `day`."""
    shares: Mapping[str, Mapping[str, int]] = {}
    """Added to its accounts' counters for `day`. They come only with `counts`, by which the day is found."""
    month: int = 0
    month_counts: Mapping[str, int] = {}
    """Added to the tenant's counters for the day `month`, so that a month's sum is one counter."""
    release: bool = False
    wake_after_s: float | None = None
    """On release, when the actor is due again. Mail beyond `seen` makes it due at once."""
    deadline_after_s: float | None = None
    """On release, when a session is claimed like a background actor, if it has found no slot by then."""


class ActorSummary(Struct, frozen=True):
    name: str
    agent: str
    state: bytes | None
    busy: bool
    ephemeral: bool = field(name="scratch")
    pending: int
    last_seq: int
    created_ms: int
    updated_ms: int
    labels: Mapping[str, str] = {}
    """A few short texts by which it is listed and found."""
    recent_ms: int = 0
    """Its place in the catalog's order of recency."""


class Mailboxes(Protocol):
    """What anyone may do with an actor's mail."""

    async def post(self, address: Address, post: Post) -> int:
        """Adds mail durably, and returns the length of the actor's log at that moment.

        Checks, in this order and in one step: `only_if_new`, owner, duplicate, agent,
        `only_if_idle`, `limit`, `account_rate`, `per_minute`.
        """

    async def check_rate(
        self, tenant: str, per_minute: int | None, account_rate: AccountRate | None = None
    ) -> None:
        """Raises `RateLimited` if a post with these limits would. It counts nothing."""

    async def withdraw(self, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
        """Swaps waiting mail for the control mail `notice`. False if no such mail is waiting."""

    async def read_mail(self, address: Address) -> list[Mail]:
        """All that waits, oldest first."""

    async def read_body(self, address: Address, position: int) -> bytes | None:
        """None if that mail no longer waits, or has no body."""

    async def read_receipt(self, address: Address, mail_id: str) -> bytes | None:
        """None for mail that was never posted, and empty while it waits."""


class Leases(Protocol):
    """What a node does to run an actor."""

    async def claim(
        self, room: int, ttl_s: float, slots: Mapping[str, int], *, background: bool = True
    ) -> list[Claim]:
        """Leases up to `room` due sessions, tenant by tenant. Each takes a slot, which ends with the lease.

        `slots` limits them for some tenants. Sessions with control mail come on top, and so do background
        actors and sessions at their deadline, unless `background` is false.
        """

    def claiming_with_posts(self, claimant: Claimant) -> AbstractContextManager[None]:
        """A post claims its session if that is neither leased nor scheduled, and then gives no hint.

        Under a limit of slots it takes one only if none of the tenant's sessions is due.
        """

    async def take_slot(self, lease: Lease, limit: int) -> bool:
        """For a holder that has none. False if the tenant has `limit` already."""

    async def free_slot(self, lease: Lease) -> None: ...

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        """Extends leases. Gives each one's last mailbox position, or None if it is lost or out of reach."""

    async def read_inbox(self, lease: Lease, after: int) -> Inbox:
        """The mail beyond a position. Raises `LeaseLost`."""

    async def commit(self, lease: Lease, commit: Commit) -> int:
        """Applies all of a commit or none, and returns the last mailbox position. Safe to repeat.

        Raises `LeaseLost`, or `Outdated` if mail that it consumes has been withdrawn.
        """


class Actors(Mailboxes, Leases, Protocol):
    async def configure(
        self,
        address: Address,
        agent: str,
        settings: bytes,
        replacing: bytes | None,
        labels: Mapping[str, str] = {},
        only_for_owner: str | None = None,
    ) -> None:
        """Creates or changes an actor. Raises `Outdated` unless its settings are `replacing`."""

    async def relabel(self, address: Address, labels: Mapping[str, str | None]) -> None:
        """None removes a label. The actor keeps its time and its place."""

    async def erase(self, address: Address, if_unchanged_since_ms: int | None = None) -> None:
        """Removes the actor and all that it owns. Its lease is void at once.

        With a time, it raises `ActorBusy` if the actor has changed since, is leased, or will be due.
        """

    async def head(self, address: Address) -> ActorSummary: ...

    async def heads(self, tenant: str, kind: str, after: str, limit: int) -> list[ActorSummary]:
        """A tenant's actors in order of name."""

    async def count(self, tenant: str, kind: str) -> int:
        """How many actors of that kind the tenant has."""

    async def read_record(self, address: Address, name: str) -> bytes | None: ...

    async def tenants(self) -> list[str]:
        """Those that have, or have had, an actor."""

    async def kinds(self, tenant: str) -> list[str]:
        """Of the tenant's actors."""
