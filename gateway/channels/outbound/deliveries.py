"""What an outbox stores. There is one outbox for each destination.

Its deliveries are numbered, and kept in a ring of records. So it writes only the one that changed,
however long its backlog, and its history has a bound.
"""

import base64
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from actors.session.core.mail import Destination
from gateway.channels.channel import DeliveryState
from gateway.sessions.outbox_mail import OUTBOX, DeliveryRequest, ViaLink, outbox_address, to_outbox
from gateway.tenants.problems import Problem
from persistence.actors import Actors
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.walk import all_heads

RING_SIZE = 10_000
UNSENT, UNKNOWN = "", "unknown"
ERASED_SESSION = "(erased)"
"""No session can have this name."""
MAX_JOBS_NAMED = 20


class Retry(Struct, frozen=True, tag="retry"):
    number: int


class Forget(Struct, frozen=True, tag="forget"):
    """These deliveries are of a person who is erased."""

    numbers: list[int]


class Watch(Struct, frozen=True, tag="watch", omit_defaults=True):
    """To a chat's outbox: the turn is at work from this event on, and can be shown as it goes."""

    session: str
    turn: str
    after: int
    via_link: ViaLink = None


class Delivery(Struct, omit_defaults=True):
    number: int
    key: str
    """Stays the same through all attempts, so that the receiver can tell a repeat."""
    request: DeliveryRequest = field(name="parcel")
    queued_at: str
    state: DeliveryState = "pending"
    attempts: int = 0
    receipts: list[str] = field(default_factory=list)
    """For each part: the receiver's id for it, `UNSENT` or `UNKNOWN`."""
    doubted_at: float | None = None
    """Set from just before a part is sent until its outcome is known."""
    error: str | None = None
    retried: bool = False
    """It cannot be queued again: it has been, under a new number, or its words were not kept."""
    again: int | None = None
    """That new number."""
    last_unsent: int | None = None
    """Once it is settled: the latest one before it that was given up, or 0. So failures are found at once."""

    def forget(self) -> None:
        """One that is pending then fails as any does whose session has gone."""
        self.request = replace(self.request, session=ERASED_SESSION, notice=None, reply=None, echo=None)
        self.retried = True


class PreviewMessage(Struct):
    """The message in which a chat sees an answer grow."""

    turn: str
    posted_at: float
    message: str | None = None


class OutboxState(Struct, omit_defaults=True):
    queued: int = 0
    settled: int = 0
    not_before: float = 0
    watch: Watch | None = None
    draft: PreviewMessage | None = None
    questions: dict[str, str] = field(default_factory=dict)
    """The messages that still have buttons, by approval."""
    last_unsent: int | None = None
    jobs: tuple[str, ...] = ()
    """Those that have had output queued since the outbox was last empty."""
    problem: Problem | None = None
    """As last reported."""

    @property
    def latest_unsent(self) -> int:
        """Any delivery that format 1 settled may be one."""
        return self.settled if self.last_unsent is None else self.last_unsent

    def settle(self, delivery: Delivery) -> None:
        delivery.last_unsent = self.latest_unsent
        self.last_unsent = delivery.last_unsent if delivery.state == "sent" else delivery.number
        self.settled += 1
        if self.settled == self.queued:
            self.jobs = ()

    def queue(self, key: str, request: DeliveryRequest) -> Delivery:
        self.queued += 1
        if request.run and request.run.job not in self.jobs:
            self.jobs = (*self.jobs, request.run.job)[:MAX_JOBS_NAMED]
        return Delivery(self.queued, key, request, datetime.now(UTC).isoformat(timespec="milliseconds"))


async def queue(store: Actors, tenant: str, to: Destination, request: DeliveryRequest, key: str) -> None:
    """Once for each key."""
    await store.post(*to_outbox(tenant, to, request, key))


async def mark(store: Actors, tenant: str, to: Destination, key: str) -> None:
    """Makes `is_queued` true for the key, and sends nothing: no delivery has the number 0."""
    await store.post(*to_outbox(tenant, to, Retry(0), key))


async def is_queued(store: Actors, tenant: str, to: Destination, key: str) -> bool:
    with suppress(UnknownActor):
        return await store.read_receipt(outbox_address(tenant, to), key) is not None
    return False


def record_name(number: int) -> str:
    return f"delivery:{number % RING_SIZE}"


def decode_outbox(stored: bytes | None) -> OutboxState:
    return msgspec.json.decode(stored or b"{}", type=OutboxState)


async def read_delivery(store: Actors, outbox: Address, number: int) -> Delivery | None:
    stored = await store.read_record(outbox, record_name(number))
    delivery = msgspec.json.decode(stored, type=Delivery) if stored else None
    return delivery if delivery and delivery.number == number else None


def public_id(outbox: str, number: int) -> str:
    return f"{base64.urlsafe_b64encode(outbox.encode()).decode().rstrip('=')}.{number}"


def parse_id(delivery_id: str) -> tuple[str, int]:
    """Raises `ValueError`."""
    outbox, _, number = delivery_id.partition(".")
    return base64.urlsafe_b64decode(outbox + "==").decode(), int(number)


async def sessions_with_unsent_output(store: Actors, tenant: str, among: Collection[str]) -> set[str]:
    sessions = set()
    async for head in all_heads(store, tenant, OUTBOX):
        state = decode_outbox(head.state)
        for number in range(state.settled + 1, state.queued + 1):
            delivery = await read_delivery(store, Address(tenant, head.name, OUTBOX), number)
            if delivery and delivery.request.session:
                sessions.add(delivery.request.session)
    return sessions.intersection(among)
