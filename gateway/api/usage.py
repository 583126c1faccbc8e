"""What a tenant has used, and what is left of its budgets."""

import csv
import io
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import aclosing
from datetime import date, timedelta
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict

from actors.session.core.endings import FailureReason, Source
from actors.session.tenant_limits import read_budgets
from actors.session.usage import MEASURES, Totals, by_model, today, totals_of
from gateway.http.call import Call
from gateway.http.errors import bad_request
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, PageSize
from gateway.tenants.usage import read_accounts, read_sender_usage

DEFAULT_USAGE_DAYS = 92
_CAUSES = ("answered", "terminated", *get_args(FailureReason), *get_args(Source))
_LIKE_A_FORMULA = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]|['\t\r\n]")
_CSV_HEADERS = {
    "content-type": "text/csv; charset=utf-8",
    "content-disposition": 'attachment; filename="usage.csv"',
}

Grouping = Literal["model", "agent", "sender"]
Days = Mapping[int, Mapping[str, int]]

routes = Routes()


class UsageQuery(Struct):
    first: date | None = None
    last: date | None = None
    by: Grouping | None = None
    sender: Annotated[str, Meta(max_length=1000)] | UnsetType = UNSET
    """With None, a sender named `null` would be read as that."""
    after: Annotated[str, Meta(max_length=1100)] = ""
    limit: PageSize = MAX_PAGE
    format: Literal["json", "csv"] | None = None


class DayUsage(Struct, kw_only=True):
    """It has one of `model`, `agent` and `sender`. A model has no turns."""

    day: date
    model: str | UnsetType = UNSET
    agent: str | UnsetType = UNSET
    sender: str | UnsetType = UNSET
    input: int
    cached_input: int
    output: int
    cost: float | UnsetType = UNSET
    unpriced_tokens: int
    turns: int | UnsetType = UNSET
    endings: dict[str, int] | UnsetType = UNSET


class LimitView(Struct):
    limit: float
    used: float | UnsetType = UNSET
    renews_on: date | UnsetType = UNSET


class UsageReport(Struct):
    usage: list[DayUsage]
    next: str | None
    days: list[DayUsage]
    """The tenant's totals."""
    limits: dict[str, LimitView]


@routes.add("GET", "/v1/usage", callers="tenant", on_unknown="warn")
async def get_usage(call: Call, query: UsageQuery) -> UsageReport | None:
    """Tokens, cost and turns by UTC day and by model, agent or sender, as JSON or CSV.

    It outlives erased sessions. Agents and senders come in pages: pass `next` as `after`.
    """
    by = query.by or ("sender" if query.sender else "model")
    if query.sender and by != "sender":
        raise bad_request("sender: it goes only with by=sender")
    first, last = query.first or today() - timedelta(days=DEFAULT_USAGE_DAYS), query.last or date.max
    after = _position(query.after)
    days = dict(
        sorted((await call.store.read_counts(call.tenant, first.toordinal(), last.toordinal())).items())
    )
    async with aclosing(_rows(call, by, days, query.sender or None, after)) as rows:
        if query.format == "csv" or (not query.format and "text/csv" in call.headers.get("accept", "")):
            await _write_csv(call, by, rows)
            return None
        page, cursor = list[DayUsage](), None
        async for row in rows:
            # Rows by model were released without pages, and a sender has only one a day.
            if by != "model" and not query.sender and len(page) == min(query.limit, MAX_PAGE):
                cursor = f"{page[-1].day},{getattr(page[-1], by)}"
                break
            page.append(row)
    totals = [_row(date.fromordinal(day), totals_of(counts)) for day, counts in days.items()]
    used = [day for day in totals if day.turns or day.input or day.output or day.cost]
    return UsageReport(page, cursor, used, await _limits(call, query.sender or None))


def _position(after: str) -> tuple[int, str]:
    day, _, name = after.partition(",")
    try:
        return date.fromisoformat(day).toordinal() if after else 0, name
    except ValueError:
        raise bad_request("after: pass the `next` of the page before") from None


async def _rows(
    call: Call, by: Grouping, days: Days, sender: str | None, after: tuple[int, str]
) -> AsyncGenerator[DayUsage, None]:
    if by == "model":
        for day, counts in days.items():
            for model, totals in by_model(counts).items():
                yield _row(date.fromordinal(day), totals, model=model, turns=UNSET, endings=UNSET)
        return
    store, tenant = call.store, call.tenant
    accounts = (
        read_sender_usage(store, tenant, sender, days)
        if sender
        else read_accounts(store, tenant, by, days, after)
    )
    async with aclosing(accounts):
        async for found in accounts:
            yield _row(found.day, found.totals, **{by: found.name})


def _row(day: date, totals: Totals, **fields: Any) -> DayUsage:
    return DayUsage(day=day, **asdict(totals) | fields)


async def _limits(call: Call, sender: str | None) -> dict[str, LimitView]:
    limits = call.directory.tenant_limits(call.tenant)
    names = (*limits.budgets, "max_running_turns", "messages_per_minute", "sender_messages_per_minute")
    views = {name: LimitView(limit) for name in names if (limit := getattr(limits, name)) is not None}
    for budget in await read_budgets(call.store, call.tenant, limits, sender):
        views[budget.name] = LimitView(
            budget.shown(budget.limit), budget.shown(budget.used), budget.renews_on
        )
    return views


async def _write_csv(call: Call, by: Grouping, rows: AsyncIterator[DayUsage]) -> None:
    """All the rows, and not a page."""
    columns = ["day", by, *MEASURES, *(() if by == "model" else ("turns", *_CAUSES))]
    await call.start_stream(_CSV_HEADERS, b"")
    lines: list[Iterable[object]] = [columns]
    async for row in rows:
        cells = dict.fromkeys(_CAUSES, 0) | (fields := msgspec.to_builtins(row)) | fields.get("endings", {})
        cells |= {by: _as_text(fields[by]), "cost": "" if row.cost is UNSET else f"{row.cost:.9f}"}
        lines.append([cells[column] for column in columns])
        if len(lines) == MAX_PAGE:
            await call.write(_as_csv(lines))
            lines = []
    await call.write(_as_csv(lines), last=True)


def _as_text(name: str) -> str:
    """A spreadsheet takes what follows an apostrophe as text."""
    return f"'{name}" if _LIKE_A_FORMULA.match(name) else name


def _as_csv(lines: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(lines)
    return text.getvalue().encode()
