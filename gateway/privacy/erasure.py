"""Erases a person. Each request is a background actor, so one node does it, and another if that one dies.

The time at which the store made the actor parts what goes from what the person makes afterwards. What the
search has found is stored before any of it is erased, since one thing is the only lead to another.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from secrets import token_hex
from weakref import WeakValueDictionary

import msgspec
import structlog
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.files.storage import FILE
from gateway.files.links import release_files
from gateway.leaf import Core
from gateway.privacy.search import PersonSearch
from gateway.runtime.background import BackgroundActor
from gateway.sessions.belongings import Owner
from gateway.sessions.holdings import Person
from gateway.tenants.usage import forget_sender_usage
from persistence.actors import Actors, ActorSummary, Post
from persistence.address import Address
from persistence.documents import DocumentKey, read_value
from persistence.errors import UnknownActor
from persistence.walk import all_heads

KIND = "erasure"
"""Such an actor is named DIGEST/RANDOM, so that neither its name nor a log line has the sender's id."""
KEEP_REPORT_S = 7 * 86_400
MAX_NAMED_SESSIONS = 1000


class ErasureReport(Struct, frozen=True):
    erased: bool
    """False while it is under way. The rest is then empty."""
    sessions: int = 0
    """How many were theirs."""
    left: list[str] = []
    """Other people's sessions, such as groups, which still have messages of theirs."""


async def begin_erasure(store: Actors, tenant: str, sender: str) -> None:
    """It takes the place of the reports of earlier ones."""
    finished = [head async for head in _erasures(store, tenant, sender) if _has_finished(head)]
    address = Address(tenant, _prefix(sender) + token_hex(8), KIND)
    await store.post(address, Post(sender.encode(), agent=KIND, control=True))
    for head in finished:
        with suppress(UnknownActor):
            await store.erase(Address(tenant, head.name, KIND))


async def read_report(store: Actors, tenant: str, sender: str) -> ErasureReport | None:
    """That of the latest erasure, once all have finished. None if there has been none of late."""
    heads = sorted(
        [head async for head in _erasures(store, tenant, sender)], key=lambda head: head.created_ms
    )
    if not all(map(_has_finished, heads)):
        return ErasureReport(erased=False)
    return _decode(heads[-1].state) if heads else None


class PersonEraser:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._store = core.store
        self._turns = WeakValueDictionary[str, trio.Lock]()
        """A node erases one person of a tenant at a time, since each search reads much."""

    async def work(self, actor: BackgroundActor) -> None:
        tenant, report = actor.address.tenant, _decode(actor.state)
        found = DocumentKey(tenant, KIND, actor.address.name)
        if report and report.erased:
            await self._store.erase(actor.address)
            return
        if not report:
            async with self._turns.setdefault(tenant, trio.Lock()):
                if stored := await read_value(self._store, found):
                    person = msgspec.json.decode(stored, type=Person)
                else:
                    person = await self._find_and_stop(actor)
                    await self._store.write_document(found, msgspec.json.encode(person))
                await self._erase(person)
            report = ErasureReport(
                False, len(person.sessions), sorted(person.visited_sessions)[:MAX_NAMED_SESSIONS]
            )
            await actor.commit(report, consumed=list(actor.mail))
        # After the mail, since only a deletion has SQLite empty its log, where the sender's id lingers.
        await self._store.delete_document(found)
        await actor.commit(replace(report, erased=True), release=True, wake_after_s=KEEP_REPORT_S)
        structlog.get_logger().info("sender.erased", sessions=report.sessions, left=len(report.left))

    async def _find_and_stop(self, actor: BackgroundActor) -> Person:
        """A turn that went on could leave a note, a job or a delivery behind the erasure of those."""
        [sender], asked_ms = actor.mail.values(), (await self._store.head(actor.address)).created_ms
        person = Person(tenant=actor.address.tenant, ids={sender.decode()}, until_ms=asked_ms)
        async for head in PersonSearch(self._store, self._core.services(), person).run():
            if head.name in person.sessions:
                with suppress(UnknownActor):
                    await self._core.eraser().stop(Address(person.tenant, head.name))
        return person

    async def _erase(self, person: Person) -> None:
        eraser = self._core.eraser()
        for service in self._core.services():
            if service.erase_person:
                await service.erase_person(person)
        for session in (Address(person.tenant, name) for name in sorted(person.sessions)):
            try:
                if (await self._store.head(session)).created_ms <= person.until_ms:
                    await eraser.erase(session)
            except UnknownActor:  # A crash may have come between the session and its files.
                await release_files(self._store, session)
        for file in sorted(person.files):
            with suppress(UnknownActor):
                await eraser.erase_file(Address(person.tenant, file, FILE))
        for sender in person.ids:  # After the sessions, whose last turns count too.
            await forget_sender_usage(self._store, person.tenant, sender)
        await self._store.scrub_feed(person.tenant)


def _prefix(sender: str) -> str:
    return f"{Owner('sender', sender).digest}/"


def _erasures(store: Actors, tenant: str, sender: str) -> AsyncIterator[ActorSummary]:
    return all_heads(store, tenant, KIND, _prefix(sender))


def _has_finished(head: ActorSummary) -> bool:
    return bool((report := _decode(head.state)) and report.erased)


def _decode(state: bytes | None) -> ErasureReport | None:
    return msgspec.json.decode(state, type=ErasureReport) if state else None
