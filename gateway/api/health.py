"""Routes that answer: is anything wrong, and who is affected?"""

from datetime import UTC, date, datetime
from typing import Literal

from msgspec import Struct

from actors.session.core.state import OpenCall, decode_state
from gateway.api.listing import SessionSummary, summary_of
from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, NamesQuery
from gateway.tenants.health import AffectedTenant, Examiner, list_affected
from gateway.tenants.problems import Problem
from persistence.actors import ActorSummary
from persistence.catalog import AWAITS_APPROVAL, Selection

MAX_LISTED = 20
BUSY_PAGE, MAX_BUSY_PAGES = 500, 4

routes = Routes()


class Wait(Struct):
    """For a person's approval, or for the result of a call that the caller runs."""

    id: str
    tool: str
    expires_at: datetime
    session: SessionSummary


class Counts(Struct):
    approvals: int
    calls: int
    running: int
    exact: bool
    """False if there are too many busy sessions to count those that run or have calls."""


class BudgetUse(Struct):
    name: str
    limit: float
    used: float
    renews_on: date


class TenantHealth(Struct):
    tenant: str
    status: Literal["ok", "warning", "failing"]
    problems: list[Problem]
    approvals: list[Wait]
    calls: list[Wait]
    running: list[SessionSummary]
    counts: Counts
    endings: list[SessionSummary]
    budgets: list[BudgetUse]


class AffectedPage(Struct):
    tenants: list[AffectedTenant]
    next: str | None


@routes.add("GET", "/v1/health", callers="tenant")
async def get_health(call: Call, examiner: Examiner) -> TenantHealth:
    """The tenant's problems, what waits or runs, the last turns that did not complete, and its budgets."""
    found = await examiner.examine(call.tenant)
    busy, exact = await _busy_sessions(call)
    asking = Selection(by_recency=True, labels={AWAITS_APPROVAL.label: AWAITS_APPROVAL.value})
    approvals = [
        Wait(one.approval.id, one.name, one.approval.expires_at, summary_of(head))
        for head in (await call.store.select(call.tenant, asking, None, MAX_LISTED)).heads
        for one in _open_calls(head)
        if one.approval
    ]
    askers = await call.store.count_facet(call.tenant, AWAITS_APPROVAL) if approvals else 0
    calls = [
        Wait(one.id, one.name, one.suspended_until, summary_of(head))
        for head in busy
        for one in _open_calls(head)
        if one.suspended_until and one.awaits_caller(datetime.now(UTC))
    ]
    running = [session for session in map(summary_of, busy) if session.state == "running"]
    severities = {problem.severity for problem in found.problems}
    return TenantHealth(
        call.tenant,
        "failing" if "failing" in severities else "warning" if "warning" in severities else "ok",
        found.problems,
        approvals[:MAX_LISTED],
        calls[:MAX_LISTED],
        running[:MAX_LISTED],
        Counts(max(askers, len(approvals)), len(calls), len(running), exact),
        list(map(summary_of, found.endings)),
        [
            BudgetUse(one.name, one.shown(one.limit), one.shown(one.used), one.renews_on)
            for one in found.budgets
        ],
    )


@routes.add("GET", "/v1/health/tenants", callers="admin")
async def list_affected_tenants(call: Call, query: NamesQuery) -> AffectedPage:
    """The tenants whose status is not `ok`, by name. Pass `next` as `after` for the following page."""
    limit = min(query.limit, MAX_PAGE)
    found = await list_affected(call.store, query.after, limit + 1)
    return AffectedPage(found[:limit], found[limit - 1].tenant if found[limit:] else None)


async def _busy_sessions(call: Call) -> tuple[list[ActorSummary], bool]:
    """The most recent first, and whether they are all."""
    selection, place = Selection(by_recency=True, only_scheduled=True), None
    heads: list[ActorSummary] = []
    for _ in range(MAX_BUSY_PAGES):
        selected = await call.store.select(call.tenant, selection, place, BUSY_PAGE)
        heads += (head for head in selected.heads if head.busy)
        if not (place := selected.read_to):
            break
    return heads, place is None


def _open_calls(head: ActorSummary) -> tuple[OpenCall, ...]:
    return turn.calls if (turn := decode_state(head.state).turn) else ()
