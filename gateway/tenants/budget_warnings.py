"""Warns in a tenant's feed when most of a budget is gone.

Every node that sees it posts the warning to a background actor, under one id, so the store keeps the first.
That actor's log has it, and not a session's: an end user must not learn what the tenant spends.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NoReturn

import msgspec
import trio
from msgspec import Struct

from actors.session.mailbox import feed_of
from actors.session.tenant_limits import Budget, BudgetName, TenantLimits, read_budgets
from actors.session.usage import account_of
from gateway.runtime.background import BackgroundActor
from persistence.actors import Post
from persistence.address import Address
from persistence.concurrently import map_concurrently
from persistence.errors import StoreUnavailable
from persistence.store import Store

BUDGET = "budget"
"""The kind of that actor. A sender has their own, which is erased with their usage."""
WARNING_PERCENT = 80
INTERVAL_S = 0.5


class BudgetWarned(Struct, frozen=True, omit_defaults=True, tag_field="type", tag="budget.warned"):
    at: str
    name: BudgetName
    limit: float
    used: float
    renews_on: date
    sender: str | None = None


def warnings_of(tenant: str, sender: str | None) -> Address:
    return Address(tenant, account_of("sender", sender) if sender else "tenant", BUDGET)


def is_mostly_used(budget: Budget) -> bool:
    return budget.used * 100 >= budget.limit * WARNING_PERCENT


class BudgetWatcher:
    """Looks apart from the turns, so that none of them waits for it."""

    def __init__(
        self,
        store: Store,
        tenant_limits: Callable[[str], TenantLimits],
        on_mostly_used: Callable[[str], None],
    ) -> None:
        self._store = store
        self._on_mostly_used = on_mostly_used
        self._tenant_limits = tenant_limits
        self._spenders: set[tuple[str, str | None]] = set()
        self._has_spenders = trio.Event()

    def note_use(self, tenant: str, sender: str | None) -> None:
        if budgets := self._tenant_limits(tenant).budgets:
            self._spenders.add((tenant, sender if "sender_spend_per_day" in budgets else None))
            self._has_spenders.set()

    async def keep_watching(self) -> NoReturn:
        while True:
            await self._has_spenders.wait()
            spenders, self._spenders, self._has_spenders = self._spenders, set(), trio.Event()
            await map_concurrently(lambda spender: self._look_or_put_off(*spender), list(spenders))
            await trio.sleep(INTERVAL_S)

    async def _look_or_put_off(self, tenant: str, sender: str | None) -> None:
        with suppress(StoreUnavailable):
            return await self._look(tenant, sender)
        return self.note_use(tenant, sender)

    async def _look(self, tenant: str, sender: str | None) -> None:
        for budget in await read_budgets(self._store, tenant, self._tenant_limits(tenant), sender):
            if budget.used and is_mostly_used(budget):
                whose = sender if budget.name == "sender_spend_per_day" else None
                at = datetime.now(UTC).isoformat(timespec="milliseconds")
                figures = budget.shown(budget.limit), budget.shown(budget.used)
                warning = msgspec.json.encode(
                    BudgetWarned(at, budget.name, *figures, budget.renews_on, whose)
                )
                once = f"{budget.name} {budget.limit} {budget.renews_on}"
                await self._store.post(warnings_of(tenant, whose), Post(warning, id=once, agent=BUDGET))
                if not whose:
                    self._on_mostly_used(tenant)


async def put_in_feed(store: Store, actor: BackgroundActor) -> None:
    """The actor's state is the length of its log."""
    length, warnings = int(actor.state or 0), list(actor.mail.values())
    await actor.commit(
        length + len(warnings), consumed=actor.mail, announced=warnings, after_seq=length, release=True
    )
    store.publish(feed_of(actor.address.tenant), b"")
