"""Examines a tenant, from what the store holds, and keeps the list of the tenants that have a problem.

The list lets the admin see who is affected without examining them all. Only a tenant's health actor writes
its entry: when it gets mail, and again for as long as something is wrong, ever less often.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import partial
from typing import NoReturn

import msgspec
import trio
from msgspec import Struct

from actors.session.core.endings import Status
from actors.session.core.events import TurnEnded
from actors.session.ended_turn import EndedTurn
from actors.session.tenant_limits import Budget, read_budgets
from gateway.runtime.background import BackgroundActor
from gateway.tenants.budget_warnings import is_mostly_used
from gateway.tenants.directory import Directory
from gateway.tenants.problems import (
    OVER_AFTER,
    Problem,
    Report,
    Severity,
    call_for_examination,
    file_report,
    read_reports,
)
from persistence.actors import ActorSummary
from persistence.address import SYSTEM_TENANT
from persistence.catalog import SOURCE, STATUS, Selection
from persistence.concurrently import map_concurrently
from persistence.documents import DocumentKey, Documents, read_value
from persistence.errors import StoreUnavailable
from persistence.retry import retry_store
from persistence.store import Store

AFFECTED = "affected"
"""The collection that is the list."""
ENDINGS_ALARM_FOR = timedelta(hours=1)
MAX_ENDINGS = 20
"""Of each status."""
CALL_INTERVAL_S = 1
SOONEST_AGAIN_S, LATEST_AGAIN_S = 15, 3600
_BAD_ENDINGS: tuple[Status, ...] = ("failed", "interrupted", "terminated")
_NO_FAULT = ("user_stop", "user_message", "caller_gone")

FindProblems = Callable[[str], Awaitable[Sequence[Problem]]]
"""Given a tenant. It reads state, in a few calls to the store, and so gives the same on any node."""


class AffectedTenant(Struct, frozen=True):
    """It has no name but the tenant's, so there is nothing in it to erase with a person."""

    tenant: str
    severity: Severity
    problems: dict[str, int]
    """How many, by kind."""
    changed_at: datetime


class Examination(Struct, frozen=True):
    tenant: str
    problems: list[Problem]
    """The worst first."""
    endings: list[ActorSummary]
    """The sessions whose last turn did not complete, the latest first."""
    budgets: list[Budget]

    def entry(self, listed: AffectedTenant | None) -> AffectedTenant | None:
        """What the list should have: `listed` itself, if that is still true."""
        if not (faults := [problem for problem in self.problems if problem.severity != "waiting"]):
            return None
        gist = faults[0].severity, dict(Counter(problem.kind for problem in faults))
        if listed and (listed.severity, listed.problems) == gist:
            return listed
        return AffectedTenant(self.tenant, *gist, datetime.now(UTC))


def entry_of(tenant: str) -> DocumentKey:
    return DocumentKey(SYSTEM_TENANT, AFFECTED, tenant)


async def list_affected(store: Documents, after: str, limit: int) -> list[AffectedTenant]:
    documents = await store.list_documents(SYSTEM_TENANT, AFFECTED, "", after, limit)
    return [msgspec.json.decode(document.value, type=AffectedTenant) for document in documents]


class Examiner:
    def __init__(
        self, store: Store, directory: Directory, finders: Callable[[], Iterable[FindProblems]]
    ) -> None:
        self._store = store
        self._directory = directory
        self._finders = finders
        self._suspects: set[str] = set()
        self._has_suspects = trio.Event()

    async def examine(self, tenant: str) -> Examination:
        """If the list says otherwise, it is put right soon after."""
        found = await self._examine(tenant)
        if found.entry(listed := await self._listed(tenant)) != listed:
            self.suspect(tenant)
        return found

    async def leaves_problems(self, tenant: str) -> list[Problem]:
        return [problem for find in self._finders() for problem in await find(tenant)]

    async def reconsider(self, tenant: str) -> None:
        """A problem may have ended. This adds nothing to the store for a tenant that has none."""
        if await self._listed(tenant):
            self.suspect(tenant)

    def suspect(self, tenant: str) -> None:
        """Its health may have changed. Nobody waits for this, and a flood of calls costs little."""
        self._suspects.add(tenant)
        self._has_suspects.set()

    def observe_turn(self, ended: EndedTurn) -> None:
        if isinstance(last := ended.at_hand[-1], TurnEnded) and _is_fault(last.status, last.source):
            self.suspect(ended.address.tenant)

    async def keep_calling(self) -> NoReturn:
        while True:
            await self._has_suspects.wait()
            suspects, self._suspects, self._has_suspects = self._suspects, set(), trio.Event()
            await map_concurrently(self._call, list(suspects))
            await trio.sleep(CALL_INTERVAL_S)

    async def work(self, actor: BackgroundActor) -> None:
        reports = (msgspec.json.decode(mail, type=Report | None) for mail in actor.mail.values())
        for report in {report.reporter: report for report in reports if report}.values():
            await retry_store(partial(file_report, self._store, report))
        wait_s = None
        if entry := await retry_store(partial(self._update_list, actor.address.tenant)):
            unchanged_s = (datetime.now(UTC) - entry.changed_at).total_seconds()
            wait_s = min(max(SOONEST_AGAIN_S, unchanged_s / 10), LATEST_AGAIN_S)
        await actor.commit(None, consumed=actor.mail, release=True, wake_after_s=wait_s)

    async def _call(self, tenant: str) -> None:
        with suppress(StoreUnavailable):
            if self._exists(tenant):
                await self._store.post(*call_for_examination(tenant))
            return
        self.suspect(tenant)

    def _exists(self, tenant: str) -> bool:
        return tenant in self._directory.tenants and not self._directory.tenants[tenant].erasing

    async def _update_list(self, tenant: str) -> AffectedTenant | None:
        listed = await self._listed(tenant)
        entry = (await self._examine(tenant)).entry(listed) if self._exists(tenant) else None
        if entry and entry != listed:
            await self._store.write_document(entry_of(tenant), msgspec.json.encode(entry))
        elif listed and not entry:
            await self._store.delete_document(entry_of(tenant))
        return entry

    async def _listed(self, tenant: str) -> AffectedTenant | None:
        stored = await read_value(self._store, entry_of(tenant))
        return msgspec.json.decode(stored, type=AffectedTenant) if stored else None

    async def _examine(self, tenant: str) -> Examination:
        store, now = self._store, datetime.now(UTC)
        budgets = await read_budgets(store, tenant, self._directory.tenant_limits(tenant), None)
        endings = [
            head
            for status in _BAD_ENDINGS
            for head in await _last_ended(store, tenant, status, now - OVER_AFTER)
        ]
        endings.sort(key=lambda head: head.recent_ms, reverse=True)
        problems = [
            *map(_budget_problem, filter(is_mostly_used, budgets)),
            *await self.leaves_problems(tenant),
            *await read_reports(store, tenant),
            *_turn_problems(endings, now - ENDINGS_ALARM_FOR),
        ]
        return Examination(tenant, sorted(problems, key=lambda problem: problem.rank), endings, budgets)


async def _last_ended(store: Store, tenant: str, status: Status, since: datetime) -> list[ActorSummary]:
    selection, since_ms = Selection(by_recency=True, labels={STATUS: status}), since.timestamp() * 1000
    found: list[ActorSummary] = []
    place = None
    while len(found) < MAX_ENDINGS:
        selected = await store.select(tenant, selection, place, MAX_ENDINGS)
        found += (head for head in selected.heads if head.recent_ms > since_ms and not head.busy)
        if not (place := selected.read_to) or place.recent_ms <= since_ms:
            break
    return found[:MAX_ENDINGS]


def _is_fault(status: str, source: str | None) -> bool:
    return status == "failed" or (status == "interrupted" and source not in _NO_FAULT)


def _turn_problems(endings: Sequence[ActorSummary], since: datetime) -> list[Problem]:
    count = sum(
        head.recent_ms > since.timestamp() * 1000 and _is_fault(head.labels[STATUS], head.labels[SOURCE])
        for head in endings
    )
    sessions = "1 session" if count == 1 else f"{count}{' or more' * (count >= MAX_ENDINGS)} sessions"
    cause = f"in the past hour, the last turn of {sessions} failed or was stopped by the gateway"
    return [Problem("warning", "turns", "", cause)] if count else []


def _budget_problem(budget: Budget) -> Problem:
    show = "{:,} tokens".format if budget.name == "tokens_per_day" else "${:,.4f}".format
    used, limit = (show(budget.shown(figure)) for figure in (budget.used, budget.limit))
    until = datetime.combine(budget.renews_on, time(), UTC)
    if budget.used >= budget.limit:
        return Problem("failing", "budget", budget.name, f"it is used up: {used} of {limit}", until=until)
    return Problem("warning", "budget", budget.name, f"most of it is used: {used} of {limit}", until=until)
