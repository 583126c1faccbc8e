"""Changes rows in few statements, since each gives up the GIL and must win it back."""

import functools
from collections.abc import Mapping, Sequence
from itertools import chain
from sqlite3 import Connection

import msgspec

from persistence.sqlite.reads import now_ms

_ROWS_AT_ONCE = 100


def insert(db: Connection, table: str, rows: Sequence[tuple[object, ...]], on_conflict: str = "") -> None:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        db.execute(_insertion(table, len(some), len(some[0]), on_conflict), [*chain(*some)])


def update_actor(
    db: Connection,
    actor_id: int,
    columns: Mapping[str, object] = {},
    *,
    to_front: bool = False,
    labels: Mapping[str, str | None] = {},
    default_labels: Mapping[str, str] = {},
) -> None:
    """It names only what changes, or SQLite would rewrite the catalog's indexes each time."""
    if to_front:
        columns = {**columns, "updated_ms": (now := now_ms()), "recent_ms": now}
    changes, values = [f"{name} = ?" for name in columns], [*columns.values()]
    if labels or default_labels:
        changes.append("labels = json_patch(json_patch(?, labels), ?)")
        values += as_json(default_labels), as_json(labels)
    if changes:
        db.execute(f"UPDATE actors SET {', '.join(changes)} WHERE id = ?", (*values, actor_id))


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@functools.cache
def _insertion(table: str, rows: int, columns: int, on_conflict: str) -> str:
    """FAIL spares SQLite a journal for the statement. An error rolls back the whole transaction anyway."""
    row = f"({', '.join('?' * columns)})"
    return f"INSERT OR FAIL INTO {table} VALUES {', '.join([row] * rows)} {on_conflict}"
