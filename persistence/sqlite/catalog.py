"""Labels sessions, and finds them."""

import json
from collections.abc import Iterator, Mapping
from sqlite3 import Connection

from persistence.actors import ActorSummary
from persistence.address import Address
from persistence.catalog import (
    APPROVAL,
    CARDS_AT_ONCE,
    FACETS,
    OWNER,
    STATUS,
    TITLE,
    Facet,
    Place,
    Selected,
    Selection,
)
from persistence.errors import UnknownActor
from persistence.sqlite.reads import existing, heads_from
from persistence.sqlite.rows import update_actor

_INDEXES = {APPROVAL: "sessions_asking", OWNER: "sessions_owned", STATUS: "sessions_cut_short"}


def require_owner(db: Connection, actor_id: int, owner: str | None) -> None:
    if (
        owner
        and not db.execute("SELECT 1 FROM actors WHERE id = ? AND owner = ?", (actor_id, owner)).fetchone()
    ):
        raise UnknownActor


def relabel(db: Connection, address: Address, labels: Mapping[str, str | None]) -> None:
    update_actor(db, existing(db, address).id, labels=labels)


def select(db: Connection, tenant: str, selection: Selection, after: Place | None, limit: int) -> Selected:
    if selection.text:
        return _search(db, tenant, selection, after, limit)
    query, parameters = _query("id", tenant, selection, after, limit)
    heads = _heads(db, selection, query, *parameters)
    return Selected(heads, Place.of(heads[-1]) if len(heads) == limit else None)


def count_facet(db: Connection, tenant: str, facet: Facet, since_ms: int) -> int:
    [(sessions,)] = db.execute(
        f"SELECT count(*) FROM actors INDEXED BY {_INDEXES[facet.label]}"
        f" WHERE kind = 'session' AND tenant = ? AND {_has_facet(facet.label)} AND recent_ms >= ?",
        (tenant, facet.value, since_ms),
    )
    return int(sessions)


def _search(db: Connection, tenant: str, selection: Selection, after: Place | None, limit: int) -> Selected:
    """SQLite knows the cases of ASCII alone. The cards come as one row, since each row waits for the GIL."""
    columns = f"id, recent_ms, name, coalesce({_label(TITLE)}, '') AS title"
    query, parameters = _query(columns, tenant, selection, after, CARDS_AT_ONCE)
    [(packed,)] = db.execute(
        f"SELECT json_group_array(json_array(id, recent_ms, name, title)) FROM ({query})", parameters
    )
    cards = json.loads(packed)
    ids = [id for id, _, name, title in cards if selection.admits_names(name, title)]
    heads = _heads(db, selection, "SELECT value FROM json_each(?)", json.dumps(ids[:limit]))
    if ids[limit:]:
        return Selected(heads, Place.of(heads[-1]))
    return Selected(heads, Place(*cards[-1][1:3]) if len(cards) == CARDS_AT_ONCE else None)


def _heads(db: Connection, selection: Selection, ids: str, *parameters: object) -> list[ActorSummary]:
    return heads_from(
        db, f"SELECT * FROM actors WHERE id IN ({ids}) ORDER BY {_order(selection)}", *parameters
    )


def _query(
    columns: str, tenant: str, selection: Selection, after: Place | None, limit: int
) -> tuple[str, tuple[object, ...]]:
    conditions = list(_conditions(selection, after))
    return (
        f"SELECT {columns} FROM {_source(selection)} WHERE kind = 'session' AND actors.tenant = ?1"
        f"{''.join(f' AND {sql}' for sql, *_ in conditions)} ORDER BY {_order(selection)} LIMIT ?",
        (tenant, *(value for _, *values in conditions for value in values), limit),
    )


def _order(selection: Selection) -> str:
    return "recent_ms DESC, name DESC" if selection.by_recency else "name"


def _source(selection: Selection) -> str:
    """With no statistics, the planner would choose by the order alone."""
    if facet := selection.facet:
        return f"actors INDEXED BY {_INDEXES[facet.label]}"
    if selection.only_scheduled:
        return "schedule CROSS JOIN actors ON id = actor AND NOT chore AND schedule.tenant = ?1"
    if selection.by_recency or (selection.asks_of_cards and not selection.prefix):
        return "actors INDEXED BY sessions_recent"
    return "actors"


def _label(name: str) -> str:
    return OWNER if name == OWNER else f"json_extract(labels, '$.{name}')"


def _has_facet(label: str) -> str:
    """A partial index serves only a query that repeats its condition."""
    return f"{_label(label)} = ? AND {_label(label)} <> '{FACETS[label]}'"


def _conditions(selection: Selection, after: Place | None) -> Iterator[tuple[object, ...]]:
    """Each is SQL, and then its parameters."""
    for name, value in selection.labels.items():
        if (name, value) == selection.facet:
            yield _has_facet(name), value
        else:
            yield "json_extract(labels, ?) = ?", f"$.{name}", value
    if selection.agent is not None:
        yield "agent = ?", selection.agent
    if selection.ephemeral is not None:
        yield "scratch = ?", selection.ephemeral
    if selection.prefix:
        yield "name BETWEEN ? AND ?", selection.prefix, selection.prefix + "\U0010ffff"
    if after:
        yield ("(recent_ms, name) < (?, ?)", *after) if selection.by_recency else ("name > ?", after.name)
