"""What a tenant may use, and how much of that is gone."""

from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from actors.conversation import NANOS
from actors.session.usage import MONTH_COST, account_of, summed, today
from persistence.shares import WHOLE_TENANT, Share, Shares

BudgetName = Literal["tokens_per_day", "spend_per_day", "spend_per_month", "sender_spend_per_day"]
SPENDING_LIMITS: tuple[BudgetName, ...] = ("spend_per_month", "spend_per_day", "sender_spend_per_day")
"""The one that is renewed last comes first, since that is what a refusal has to name."""


class TenantLimits(Struct, frozen=True, kw_only=True):
    incarnation: str = ""
    """Differs between an erased tenant and one made anew under its name."""
    agents: tuple[str, ...] = ()
    max_running_turns: int | None = None
    messages_per_minute: int | None = None
    tokens_per_day: int | None = None
    spend_per_day: float | None = None
    spend_per_month: float | None = None
    sender_spend_per_day: float | None = None
    sender_messages_per_minute: int | None = None

    @property
    def needs_prices(self) -> bool:
        return any(getattr(self, name) is not None for name in SPENDING_LIMITS)

    @property
    def budgets(self) -> list[BudgetName]:
        names: tuple[BudgetName, ...] = (*SPENDING_LIMITS, "tokens_per_day")
        return [name for name in names if getattr(self, name) is not None]


class Budget(Struct, frozen=True):
    """Its figures are tokens, or billionths of a dollar."""

    name: BudgetName
    limit: int
    used: int
    renews_on: date

    def shown(self, figure: int) -> float:
        return figure if self.name == "tokens_per_day" else figure / NANOS

    @property
    def refusal(self) -> str:
        """End users read it, so it has no amount."""
        who = "this sender" if self.name == "sender_spend_per_day" else "the tenant"
        when = f"on {self.renews_on}, at 00:00 UTC" if self.name == "spend_per_month" else "at midnight UTC"
        return f"{who} has reached {self.name}, which is renewed {when}"


async def read_budgets(store: Shares, tenant: str, limits: TenantLimits, sender: str | None) -> list[Budget]:
    """One call to the store, however many senders and days there are."""
    if not (names := [name for name in limits.budgets if sender or name != "sender_spend_per_day"]):
        return []
    day = today()
    shares = {name: _share_for(name, day, sender or "") for name in names}
    wanted = list(set(shares.values()))
    found = dict(zip(wanted, map(summed, await store.read_shares(tenant, wanted)), strict=True))
    budgets = []
    for name, share in shares.items():
        sums, limit, renewal = found[share], getattr(limits, name), day + timedelta(days=1)
        if name == "tokens_per_day":
            budgets.append(Budget(name, limit, sums["input"] + sums["output"], renewal))
        elif name == "spend_per_month":
            renewal = (day.replace(day=28) + timedelta(days=4)).replace(day=1)
            budgets.append(Budget(name, round(limit * NANOS), sums[MONTH_COST], renewal))
        else:
            budgets.append(Budget(name, round(limit * NANOS), sums["cost"], renewal))
    return budgets


def _share_for(name: BudgetName, day: date, sender: str) -> Share:
    account = account_of("sender", sender) if name == "sender_spend_per_day" else WHOLE_TENANT
    return Share((day.replace(day=1) if name == "spend_per_month" else day).toordinal(), account)


async def budget_refusal(store: Shares, tenant: str, limits: TenantLimits, sender: str | None) -> str | None:
    """Why no model may be called now, if that is so."""
    budgets = await read_budgets(store, tenant, limits, sender)
    return next((budget.refusal for budget in budgets if budget.used >= budget.limit), None)
