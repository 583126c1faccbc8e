"""The counters of what a tenant has used: by model, and by agent and sender in *accounts* of their own.

They are added in the commit that records the use, so they count it once, on whichever node.
A name is "FIELD MODEL" among the tenant's own counters, and "FIELD" in an account.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Literal, TypedDict

from msgspec import UNSET, Struct, UnsetType

from actors.conversation import NANOS, Usage
from actors.session.core.events import Event, TurnEnded

MONTH_COST = "month_cost"
"""Among the counters of a month's first day."""
_ENDED = "ended:"
MEASURES = ("input", "cached_input", "output", "cost", "unpriced_tokens")
"""The fields of `Totals` that a model has too."""
_COUNTED = ("input", "cached_input", "output", "priced", "cost")
"""`priced` counts the tokens whose cost is known, and `cost` is in billionths of a dollar."""

AccountKind = Literal["agent", "sender"]
Spent = Sequence[tuple[str, Usage]]
"""By model."""


class Counters(TypedDict, total=False):
    """Fields of a `Commit`."""

    day: int
    counts: Mapping[str, int]
    shares: Mapping[str, Mapping[str, int]]
    month: int
    month_counts: Mapping[str, int]


class Totals(Struct, kw_only=True):
    input: int
    cached_input: int
    output: int
    cost: float | UnsetType = UNSET
    """Of the calls whose price was known. It is left out if none was."""
    unpriced_tokens: int
    turns: int
    endings: dict[str, int]
    """By cause."""


def today() -> date:
    return datetime.now(UTC).date()


def account_of(kind: AccountKind, name: str) -> str:
    return f"{kind}:{name}"


def counters_for(spent: Spent, events: Iterable[Event], agent: str, sender: str | None) -> Counters:
    endings = [_ENDED + _cause(event) for event in events if isinstance(event, TurnEnded)]
    if not (spent or endings):
        return {}
    share = defaultdict(int, dict.fromkeys(endings, 1))
    own = share.copy()
    for model, usage in spent:
        priced = 0 if usage.cost is UNSET else usage.input + usage.output
        counts = (usage.input, usage.cached_input, usage.output, priced, usage.nanos)
        for measure, count in zip(_COUNTED, counts, strict=True):
            if count > 0:
                share[measure] += count
                own[f"{measure} {model}"] += count
    if not share:
        return {}
    accounts = [account_of("agent", agent), *([account_of("sender", sender)] if sender else ())]
    return {
        "day": (day := today()).toordinal(),
        "counts": own,
        "shares": dict.fromkeys(accounts, share),
        "month": day.replace(day=1).toordinal(),
        "month_counts": {MONTH_COST: share["cost"]} if "cost" in share else {},
    }


def _cause(ended: TurnEnded) -> str:
    """There are few of these, unlike the reasons that hooks give."""
    return "terminated" if ended.termination else ended.source or ended.exit_reason


def summed(counts: Mapping[str, int]) -> Counter[str]:
    """Over all models."""
    sums = Counter[str]()
    for name, count in counts.items():
        sums[name.partition(" ")[0]] += count
    return sums


def by_model(counts: Mapping[str, int]) -> dict[str, Totals]:
    models: dict[str, dict[str, int]] = {}
    for name, count in counts.items():
        measure, has_model, model = name.partition(" ")
        if has_model:
            models.setdefault(model, {})[measure] = count
    return {model: totals_of(models[model]) for model in sorted(models)}


def totals_of(counts: Mapping[str, int]) -> Totals:
    sums = summed(counts)
    endings = {name.removeprefix(_ENDED): sums[name] for name in sorted(sums) if name.startswith(_ENDED)}
    return Totals(
        input=sums["input"],
        cached_input=sums["cached_input"],
        output=sums["output"],
        cost=sums["cost"] / NANOS if sums["priced"] or sums["cost"] else UNSET,
        unpriced_tokens=sums["input"] + sums["output"] - sums["priced"],
        turns=sum(endings.values()),
        endings=endings,
    )
