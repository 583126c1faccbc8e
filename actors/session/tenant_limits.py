"""What a tenant may use, and the counters of what it has used."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime

from msgspec import Struct

from actors.conversation import Usage
from persistence.logs import Logs

_FIELDS = ("input", "cached_input", "output")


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


def today() -> date:
    return datetime.now(UTC).date()


def as_counts(spent: Iterable[tuple[str, Usage]]) -> Mapping[str, int]:
    counts: Counter[str] = Counter()
    for model, usage in spent:
        counts.update({f"{field} {model}": getattr(usage, field) for field in _FIELDS})
    return +counts


async def read_usage(store: Logs, tenant: str, first: date, last: date) -> dict[tuple[date, str], Usage]:
    """By day and model."""
    found = {}
    for day, counts in (await store.read_counts(tenant, first.toordinal(), last.toordinal())).items():
        for model in {name.partition(" ")[2] for name in counts}:
            tokens_in, cached, tokens_out = (counts.get(f"{field} {model}", 0) for field in _FIELDS)
            found[date.fromordinal(day), model] = Usage(tokens_in, cached, tokens_out)
    return dict(sorted(found.items()))


async def is_spent(store: Logs, tenant: str, tenant_limits: TenantLimits) -> bool:
    if tenant_limits.tokens_per_day is None:
        return False
    used = await read_usage(store, tenant, day := today(), day)
    return sum(usage.input + usage.output for usage in used.values()) >= tenant_limits.tokens_per_day
