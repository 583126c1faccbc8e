"""Labels sessions, and finds them."""

import json
from collections.abc import Iterator, Mapping
from sqlite3 import Connection

from persistence.address import Address
from persistence.catalog import OWNER, Place, Selected, Selection
from persistence.errors import UnknownActor
from persistence.sqlite.reads import existing, heads_from, now_ms


def require_owner(db: Connection, actor_id: int, owner: str | None) -> None:
    if (
        owner
        and not db.execute("SELECT 1 FROM actors WHERE id = ? AND owner = ?", (actor_id, owner)).fetchone()
    ):
        raise UnknownActor


def relabel(db: Connection, address: Address, labels: Mapping[str, str | None]) -> None:
    set_labels(db, existing(db, address).id, labels)


def set_labels(db: Connection, actor_id: int, labels: Mapping[str, str | None]) -> None:
    if labels:
        db.execute(
            "UPDATE actors SET labels = json_patch(labels, ?) WHERE id = ?", (json.dumps(labels), actor_id)
        )


def move_to_front(
    db: Connection, actor_id: int, *, defaults: Mapping[str, str] = {}, labels: Mapping[str, str] = {}
) -> None:
    db.execute(
        "UPDATE actors SET updated_ms = ?1, recent_ms = ?1, labels = json_patch(json_patch(?2, labels), ?3)"
        " WHERE id = ?4",
        (now_ms(), json.dumps(defaults), json.dumps(labels), actor_id),
    )


def select(db: Connection, tenant: str, selection: Selection, after: Place | None, limit: int) -> Selected:
    conditions = list(_conditions(selection, after))
    order = "recent_ms DESC, name DESC" if selection.by_recency else "name"
    heads = heads_from(
        db,
        f"SELECT actors.* FROM {_source(selection)} WHERE kind = 'session' AND actors.tenant = ?1"
        f"{''.join(f' AND {sql}' for sql, *_ in conditions)} ORDER BY {order} LIMIT ?",
        *(tenant, *(value for _, *values in conditions for value in values), limit),
    )
    return Selected(heads, Place.of(heads[-1]) if len(heads) == limit else None)


def _source(selection: Selection) -> str:
    """With no statistics, the planner would choose by the order alone."""
    if selection.labels.get(OWNER):
        return "actors INDEXED BY sessions_owned"
    if selection.only_scheduled:
        return "schedule CROSS JOIN actors ON id = actor AND NOT chore AND schedule.tenant = ?1"
    return "actors INDEXED BY sessions_recent" if selection.by_recency else "actors"


def _conditions(selection: Selection, after: Place | None) -> Iterator[tuple[object, ...]]:
    """Each is SQL, and then its parameters."""
    for name, value in selection.labels.items():
        if name == OWNER and value:
            yield "owner = ?", value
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
