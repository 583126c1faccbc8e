"""Reads and erases the usage of a tenant's agents and senders."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from actors.session.usage import AccountKind, Totals, account_of, totals_of
from gateway.tenants.budget_warnings import warnings_of
from persistence.errors import UnknownActor
from persistence.shares import LAST_DAY, PAGE, Share
from persistence.store import Store


class DayOfAccount(NamedTuple):
    day: date
    name: str
    totals: Totals


async def read_accounts(
    store: Store, tenant: str, kind: AccountKind, days: Iterable[int], after: tuple[int, str] = (0, "")
) -> AsyncGenerator[DayOfAccount, None]:
    """By day and then by name, beyond the day and name `after`."""
    prefix = account_of(kind, "")
    for day in sorted(day for day in days if day >= after[0]):
        last = prefix + (after[1] if day == after[0] else "")
        while page := [
            Share(day, account)
            for account in await store.list_accounts(tenant, day, last, PAGE)
            if account.startswith(prefix)
        ]:
            for found in await _read(store, tenant, page):
                yield found
            if len(page) < PAGE:
                break
            last = page[-1].account


async def read_sender_usage(
    store: Store, tenant: str, sender: str, days: Iterable[int] | None = None
) -> AsyncGenerator[DayOfAccount, None]:
    for page in await _pages_of(store, tenant, sender, days):
        for found in await _read(store, tenant, page):
            yield found


async def forget_sender_usage(store: Store, tenant: str, sender: str) -> None:
    """The tenant's and its agents' totals keep it. The sender's own limits start afresh."""
    for page in await _pages_of(store, tenant, sender, None) or [[Share(0, account_of("sender", sender))]]:
        await store.erase_shares(tenant, page)
    with suppress(UnknownActor):
        await store.erase(warnings_of(tenant, sender))


async def _pages_of(store: Store, tenant: str, sender: str, days: Iterable[int] | None) -> list[list[Share]]:
    days = await store.read_counts(tenant, 0, LAST_DAY) if days is None else days
    shares = [Share(day, account_of("sender", sender)) for day in sorted(days)]
    return [shares[start : start + PAGE] for start in range(0, len(shares), PAGE)]


async def _read(store: Store, tenant: str, shares: list[Share]) -> list[DayOfAccount]:
    return [
        DayOfAccount(date.fromordinal(day), account.partition(":")[2], totals_of(counts))
        for (day, account), counts in zip(shares, await store.read_shares(tenant, shares), strict=True)
        if counts
    ]
