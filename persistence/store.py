"""The protocol that every back end implements.

The store keeps *actors*. Each has a mailbox that anyone may post to, and a log and a small state
that only the holder of its lease may write. An actor is *due* while it has unseen mail, once its
wake time has come, and when its lease has expired. Nodes claim what is due.

Payloads are opaque: a back end moves bytes and compares integers. Its own clock judges expiry.
Any call may raise `StoreUnavailable`. A write that fails so, or is cancelled, may have landed.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Literal, Protocol

from msgspec import Struct, field

from persistence.bus import Subscription

FORMAT_VERSION = 1
MAX_MAILBOX_BYTES = 64 * 2**20
MAX_PAGE_BYTES = 4 * 2**20
MAX_URGENT_CLAIMS = 128
FEED_RETENTION_MS = 48 * 3600 * 1000
RATE_WINDOW_MS = 60_000
SYSTEM_TENANT = "_system"
SESSION = "session"
"""The one kind of actor that needs a slot. The others are chores, which are claimed as soon as due."""
NODE = "node"
"""The kind of a running daemon's report of itself. Backups pass it over."""
SETTINGS = "settings"
"""The name of the record that comes with every `Inbox`."""


class StoreUnavailable(Exception):
    """The store cannot be reached or written. The message names the cause."""


class IncompatibleStore(Exception):
    """What is stored is not ours, or has a newer format."""


class Refusal(Exception):
    """The store understood a call, and changed nothing."""


class UnknownActor(Refusal):
    pass


class ActorBusy(Refusal):
    pass


class MailboxFull(Refusal):
    pass


class RateLimited(Refusal):
    def __init__(self, retry_after_s: float) -> None:
        super().__init__(retry_after_s)
        self.retry_after_s = retry_after_s


class LeaseLost(Refusal):
    pass


class Outdated(Refusal):
    """What the write was based on has changed. Read it again, and decide again."""


class OtherAgent(Refusal):
    """The actor belongs to `agent`, which is not the one that the post named."""

    def __init__(self, agent: str) -> None:
        super().__init__(agent)
        self.agent = agent


class Address(Struct, frozen=True):
    tenant: str
    name: str
    kind: str = SESSION


class Lease(Struct, frozen=True):
    """The right to write to one actor. Epochs come from a counter of the tenant's, and only rise."""

    address: Address
    epoch: int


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
    ephemeral: bool = False
    """Marks an actor that this post creates as one that nobody named."""
    records: Mapping[str, bytes] = {}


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
    """False for a chore, and for a session that was claimed for its control mail alone."""


class Commit(Struct, frozen=True, kw_only=True):
    number: int
    """Rises with each commit under one lease, so that a repeat is recognised."""
    after_seq: int
    """The log's length before it. A store that has lost acknowledged writes refuses with `LeaseLost`."""
    state: bytes
    busy: bool
    seen: int
    """The last mailbox position that the writer has read."""
    entries: Sequence[bytes] = ()
    consumed: Mapping[int, bytes] = {}
    """Mail to remove, by position, each with its receipt."""
    defer_to_controls: bool = False
    """Raise `Outdated` if control mail lies beyond `seen`."""
    records: Mapping[str, bytes] = {}
    sends: Sequence[tuple[Address, Post]] = ()
    """Posts to actors of the same tenant. One that is refused is left out."""
    feed: Sequence[int] = ()
    """The `seq` of entries that also go into the tenant's feed."""
    day: int = 0
    counts: Mapping[str, int] = {}
    """Added to the tenant's counters for `day`."""
    release: bool = False
    wake_after_s: float | None = None
    """On release, when the actor is due again. Mail beyond `seen` makes it due at once."""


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


class StoredMail(Struct, frozen=True):
    position: int
    id: str | None
    control: bool
    payload: bytes


class Snapshot(Struct, frozen=True):
    """One actor at one moment, less its log and its records' values, which can be large."""

    head: ActorSummary
    last_position: int
    due_ms: int | None
    mail: Sequence[StoredMail]
    receipts: Mapping[str, bytes]
    records: Sequence[str]


Hint = Literal["mail", "catch_up"]
"""`mail`: the actor has new mail, or is due. `catch_up`: a subscriber has missed live output."""


def require_known_format(version: int, where: object) -> None:
    if version > FORMAT_VERSION:
        raise IncompatibleStore(
            f"{where} has format version {version}, which is newer than this release's {FORMAT_VERSION}."
            " Upgrade Turnkeeper."
        )


class Store(Protocol):
    warnings: Sequence[str]
    """Settings of the back end that put acknowledged writes at risk."""

    async def ping(self) -> None:
        """Returns if the store takes writes."""

    async def post(self, address: Address, post: Post) -> int:
        """Adds mail durably, and returns the length of the actor's log at that moment.

        Checks, in this order and in one step: duplicate, agent, `only_if_idle`, `limit`, `per_minute`.
        """

    async def check_rate(self, tenant: str, per_minute: int) -> None:
        """Raises `RateLimited` if a post with this `per_minute` would. It counts nothing."""

    async def withdraw(self, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
        """Swaps waiting mail for the control mail `notice`. False if no such mail is waiting."""

    async def configure(self, address: Address, agent: str, settings: bytes, replacing: bytes | None) -> None:
        """Creates or changes an actor. Raises `Outdated` unless its settings are `replacing`."""

    async def erase(self, address: Address, if_unchanged_since_ms: int | None = None) -> None:
        """Removes the actor and all that it owns. Its lease is void at once.

        With a time, it raises `ActorBusy` if the actor has changed since, is leased, or will be due.
        """

    async def erase_tenant(self, tenant: str) -> None:
        """Removes what is left of a tenant once its actors are gone: its counters and its feed."""

    async def claim(self, room: int, ttl_s: float, slots: Mapping[str, int]) -> list[Claim]:
        """Leases up to `room` due sessions, tenant by tenant, then chores and sessions with control mail.

        The first kind each take a slot, which ends with the lease. `slots` limits them for some tenants.
        """

    async def take_slot(self, lease: Lease, limit: int) -> bool:
        """For a holder that has none. False if the tenant has `limit` already."""

    async def free_slot(self, lease: Lease) -> None: ...

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        """Extends leases. Gives each one's last mailbox position, or None if it is lost."""

    async def read_inbox(self, lease: Lease, after: int) -> Inbox:
        """The mail beyond a position. Raises `LeaseLost`."""

    async def commit(self, lease: Lease, commit: Commit) -> int:
        """Applies all of a commit or none, and returns the last mailbox position. Safe to repeat.

        Raises `LeaseLost`, or `Outdated` if mail that it consumes has been withdrawn.
        """

    async def head(self, address: Address) -> ActorSummary: ...

    async def heads(self, tenant: str, kind: str, after: str, limit: int) -> list[ActorSummary]:
        """A tenant's actors in order of name."""

    async def count(self, tenant: str, kind: str) -> int:
        """How many actors of that kind the tenant has."""

    async def read_log(
        self, address: Address, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> LogPage:
        """Entries beyond `after`, oldest first. A page ends once it passes `max_bytes`."""

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        """Entries before `before`, newest first."""

    async def read_mail(self, address: Address) -> list[Mail]:
        """All that waits, oldest first."""

    async def read_record(self, address: Address, name: str) -> bytes | None: ...

    async def read_receipt(self, address: Address, mail_id: str) -> bytes | None:
        """None for mail that was never posted, and empty while it waits."""

    async def read_feed(
        self, tenant: str, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> FeedPage: ...

    async def read_counts(self, tenant: str, first_day: int, last_day: int) -> dict[int, dict[str, int]]: ...

    async def tenants(self) -> list[str]:
        """Those that have, or have had, an actor."""

    async def kinds(self, tenant: str) -> list[str]:
        """Of the tenant's actors."""

    async def snapshot(self, address: Address) -> Snapshot: ...

    async def load_actor(self, address: Address, snapshot: Snapshot) -> None:
        """Creates an actor from a backup. Its log and records follow through `load_parts`."""

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None: ...

    async def load_tenant(
        self, tenant: str, counts: Mapping[int, Mapping[str, int]], feed: Sequence[FeedEntry], feed_end: int
    ) -> None:
        """Adds counters and feed entries from a backup, after the actors that these refer to."""

    def listen(self, on_hint: Callable[[Address, Hint], None]) -> AbstractContextManager[None]:
        """Calls back with hints. They can be lost, so there must be a poll behind them."""

    def ask_to_catch_up(self, address: Address) -> None:
        """Sends the hint `catch_up` to the actor's holder."""

    def publish(self, address: Address, notice: bytes) -> None:
        """Hands a notice to the actor's subscribers, without waiting for any of them."""

    def subscribe(self, address: Address) -> AbstractAsyncContextManager[Subscription]:
        """Notices from now on. They can be lost. An empty one says: look at the store."""
