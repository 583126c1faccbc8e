"""The route that lists sessions."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from itertools import count
from typing import Literal

from msgspec import Struct

from actors.session.core.endings import Status
from actors.session.core.state import decode_state
from gateway.http.call import Call
from gateway.http.errors import bad_request
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, Label, NamesQuery
from gateway.sessions.kinds import NAME_PREFIXES, Kind, kind_of
from persistence.actors import ActorSummary
from persistence.catalog import (
    APPROVAL,
    EXIT_REASON,
    INCOMPLETE,
    OWNER,
    SOURCE,
    STATUS,
    TITLE,
    Place,
    Selection,
    folded,
)

State = Literal["idle", "waiting", "running"]

SELECTS_FOR_A_SEARCH = 10
"""Each looks at `CARDS_AT_ONCE` sessions at most."""

routes = Routes()


class SessionsQuery(NamesQuery):
    order: Literal["name", "recent"] | None = None
    search: Label | None = None
    state: State | Literal["busy"] | None = None
    owner: Label | None = None
    agent: Label | None = None
    kind: Kind | None = None
    ending: Status | None = None
    approval: Literal["waiting"] | None = None

    @property
    def by_recency(self) -> bool:
        return self.order == "recent" or bool(self.search)

    def admits(self, state: State) -> bool:
        return self.state in (None, state) or (self.state == "busy" and state != "idle")


class LastEnding(Struct):
    status: str
    exit_reason: str
    source: str | None
    incomplete: bool


class SessionSummary(Struct):
    id: str
    agent: str
    kind: Kind
    title: str | None
    owner: str | None
    state: State
    busy: bool
    turn: str | None
    pending: int
    approvals: list[str]
    processes: int
    last_seq: int
    last_ending: LastEnding | None
    created_at: datetime
    updated_at: datetime


class SessionPage(Struct):
    sessions: list[SessionSummary]
    next: str | None


@routes.add("GET", "/v1/sessions", callers="user", on_unknown="warn")
async def list_sessions(call: Call, query: SessionsQuery) -> SessionPage:
    """Sessions by name, or the most recent first. Pass `next` as `after` for the following page."""
    if query.search and query.order == "name":
        raise bad_request("order: a search gives the most recent first")
    if call.user and query.owner not in (None, call.user.sender):
        return SessionPage([], None)
    selection = _selection(query, call.user.sender if call.user else query.owner)
    limit, place = min(query.limit, MAX_PAGE), _read_cursor(query)
    found: list[tuple[ActorSummary, SessionSummary]] = []
    for _ in range(SELECTS_FOR_A_SEARCH) if query.search else count():
        selected = await call.store.select(call.tenant, selection, place, limit + 1)
        summaries = ((head, summary_of(head)) for head in selected.heads)
        found += [(head, summary) for head, summary in summaries if query.admits(summary.state)]
        place = Place.of(found[limit - 1][0]) if found[limit:] else selected.read_to
        if found[limit:] or not place:
            break
    return SessionPage([summary for _, summary in found[:limit]], _cursor(query, place) if place else None)


def summary_of(head: ActorSummary) -> SessionSummary:
    state, labels = decode_state(head.state), head.labels
    turn = state.turn
    busy = head.busy or head.pending > 0
    return SessionSummary(
        id=head.name,
        agent=head.agent,
        kind=kind_of(head),
        title=labels.get(TITLE) or None,
        owner=labels.get(OWNER) or None,
        state="running" if turn and turn.is_at_work else "waiting" if busy else "idle",
        busy=busy,
        turn=turn.id if turn else None,
        pending=head.pending,
        approvals=state.approvals,
        processes=len(state.processes),
        last_seq=head.last_seq,
        last_ending=_last_ending(labels) if STATUS in labels else None,
        created_at=datetime.fromtimestamp(head.created_ms / 1000, UTC),
        updated_at=datetime.fromtimestamp(head.updated_ms / 1000, UTC),
    )


def _last_ending(labels: Mapping[str, str]) -> LastEnding:
    return LastEnding(
        labels[STATUS], labels[EXIT_REASON], labels[SOURCE] or None, bool(labels.get(INCOMPLETE))
    )


def _selection(query: SessionsQuery, owner: str | None) -> Selection:
    labels = {OWNER: owner, STATUS: query.ending, APPROVAL: query.approval}
    return Selection(
        by_recency=query.by_recency,
        labels={name: value for name, value in labels.items() if value},
        text=folded(query.search or ""),
        agent=query.agent,
        ephemeral=None if query.kind is None else query.kind != "chat",
        prefix=NAME_PREFIXES.get(query.kind or "chat", ""),
        only_scheduled=query.state not in (None, "idle") and not query.approval,
    )


def _cursor(query: SessionsQuery, last: Place) -> str:
    return f"{last.recent_ms}-{last.name}" if query.by_recency else last.name


def _read_cursor(query: SessionsQuery) -> Place | None:
    if not query.after or not query.by_recency:
        return Place(0, query.after) if query.after else None
    if not (parts := re.fullmatch(r"([0-9]{1,13})-(.+)", query.after)):
        raise bad_request("after: by recency, it must be the `next` of the page before")
    return Place(int(parts[1]), parts[2])
