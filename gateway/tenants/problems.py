"""What can be wrong with a tenant, and how a background actor says that it is.

A tenant may have too many jobs and outboxes to look at each. So one that begins or ceases to fail sends a
`Report`, in the commit that records it. The tenant's health actor files that as a document.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from persistence.actors import Post
from persistence.address import Address
from persistence.documents import DocumentKey, Documents, read_value
from persistence.errors import Outdated, UnknownActor
from persistence.store import Store

HEALTH = "health"
"""The kind of that actor."""
COLLECTION = "problem"
MAX_REPORTS_READ = 100
MAX_CAUSE_CHARACTERS = 300
OVER_AFTER = timedelta(hours=24)
"""How long to show a failure that will not be tried again."""

Severity = Literal["failing", "warning", "waiting"]
"""The worst first: it does not work; it did not, or soon will not; a person must decide."""
_FILED: tuple[Severity, ...] = ("failing", "warning")


class Problem(Struct, frozen=True, omit_defaults=True):
    severity: Severity
    kind: str
    name: str
    cause: str
    """It holds no secret, and none of a conversation's words."""
    since: datetime | None = None
    until: datetime | None = None
    """When it ends by itself."""
    to: str | None = None
    """The chat that is affected."""
    jobs: tuple[str, ...] = ()
    """Those that are affected."""

    @property
    def rank(self) -> int:
        return get_args(Severity).index(self.severity)


class Report(Struct, frozen=True):
    reporter: Address
    problem: Problem | None


def call_for_examination(tenant: str, report: Report | None = None) -> tuple[Address, Post]:
    return Address(tenant, HEALTH, HEALTH), Post(msgspec.json.encode(report), agent=HEALTH)


def report_change(reporter: Address, was: Problem | None, now: Problem | None) -> list[tuple[Address, Post]]:
    """Mail for the reporter's commit."""
    return [] if was == now else [call_for_examination(reporter.tenant, Report(reporter, now))]


async def file_report(store: Store, report: Report) -> None:
    """Safe to repeat."""
    reporter, problem = report.reporter, report.problem
    if problem:
        key = _key(reporter, problem.severity)
        since = _decode(earlier).since if (earlier := await read_value(store, key)) else datetime.now(UTC)
        await store.write_document(key, msgspec.json.encode(replace(problem, since=since)))
        with suppress(UnknownActor):
            await store.head(reporter)  # It may have been erased while its report waited.
            return await _withdraw(store, reporter, but=problem.severity)
    return await _withdraw(store, reporter)


async def read_reports(store: Documents, tenant: str) -> list[Problem]:
    """The worst first. Those that have run out are deleted on the way."""
    problems, now = [], datetime.now(UTC)
    for document in await store.list_documents(tenant, COLLECTION, "", "", MAX_REPORTS_READ):
        problem = _decode(document.value)
        if problem.until and problem.until <= now:
            with suppress(Outdated):
                await store.delete_document(document.key, document.version)
        else:
            problems.append(problem)
    return problems


async def first_failure(store: Documents, tenant: str, kind: str, prefix: str) -> Problem | None:
    """Among the reporters of that kind whose names begin so."""
    found = await store.list_documents(tenant, COLLECTION, _key(Address(tenant, prefix, kind)).name, "", 1)
    return _decode(found[0].value) if found else None


async def erase_reporter(store: Store, reporter: Address) -> None:
    """Its report goes first, lest a crash leave it, and again after, lest it was filed meanwhile."""
    await _withdraw(store, reporter)
    await store.erase(reporter)
    await _withdraw(store, reporter)


async def _withdraw(store: Documents, reporter: Address, but: Severity | None = None) -> None:
    for key in (_key(reporter, severity) for severity in _FILED if severity != but):
        if await store.read_document(key):
            await store.delete_document(key)


def _key(reporter: Address, severity: Severity = "failing") -> DocumentKey:
    return DocumentKey(reporter.tenant, COLLECTION, f"{severity}/{reporter.kind}/{reporter.name}")


def _decode(stored: bytes) -> Problem:
    return msgspec.json.decode(stored, type=Problem)
