"""The route that lists sessions."""

import re
from datetime import UTC, datetime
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
from persistence.catalog import EXIT_REASON, OWNER, SOURCE, STATUS, TITLE, Place, Selection

State = Literal["idle", "waiting", "running"]

routes = Routes()


class SessionsQuery(NamesQuery):
    order: Literal["name", "recent"] = "name"
    state: State | None = None
    owner: Label | None = None
    agent: Label | None = None
    kind: Kind | None = None
    ending: Status | None = None


class LastEnding(Struct):
    status: str
    exit_reason: str
    source: str | None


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
    if call.user and query.owner not in (None, call.user.sender):
        return SessionPage([], None)
    selection = _selection(query, call.user.sender if call.user else query.owner)
    limit, place = min(query.limit, MAX_PAGE), _read_cursor(query)
    found: list[tuple[ActorSummary, SessionSummary]] = []
    while len(found) <= limit:
        selected = await call.store.select(call.tenant, selection, place, limit + 1)
        summaries = ((head, summary_of(head)) for head in selected.heads)
        found += [(head, summary) for head, summary in summaries if query.state in (None, summary.state)]
        if not (place := selected.read_to):
            break
    cursor = _cursor(query, found[limit - 1][0]) if found[limit:] else None
    return SessionPage([summary for _, summary in found[:limit]], cursor)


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
        last_ending=LastEnding(labels[STATUS], labels[EXIT_REASON], labels[SOURCE] or None)
        if STATUS in labels
        else None,
        created_at=datetime.fromtimestamp(head.created_ms / 1000, UTC),
        updated_at=datetime.fromtimestamp(head.updated_ms / 1000, UTC),
    )


def _selection(query: SessionsQuery, owner: str | None) -> Selection:
    return Selection(
        by_recency=query.order == "recent",
        labels={name: value for name, value in ((OWNER, owner), (STATUS, query.ending)) if value},
        agent=query.agent,
        ephemeral=None if query.kind is None else query.kind != "chat",
        prefix=NAME_PREFIXES.get(query.kind or "chat", ""),
        only_scheduled=query.state in ("waiting", "running"),
    )


def _cursor(query: SessionsQuery, last: ActorSummary) -> str:
    return f"{last.recent_ms}-{last.name}" if query.order == "recent" else last.name


def _read_cursor(query: SessionsQuery) -> Place | None:
    if not query.after or query.order == "name":
        return Place(0, query.after) if query.after else None
    if not (parts := re.fullmatch(r"([0-9]{1,13})-(.+)", query.after)):
        raise bad_request("after: with order=recent, it must be the `next` of the page before")
    return Place(int(parts[1]), parts[2])
