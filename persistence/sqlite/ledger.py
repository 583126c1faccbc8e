"""Which objects nothing names. `persistence/ledger.py` has the rules."""

import secrets
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from persistence.address import Address
from persistence.errors import Unreserved
from persistence.ledger import GRACE_MS, RESERVATION_MS
from persistence.references import MAIL_FOLDER, reference_in
from persistence.sqlite.reads import existing, now_ms


def object_folder(db: Connection, address: Address) -> str:
    actor = existing(db, address)
    db.execute("INSERT OR IGNORE INTO object_folders VALUES (?, ?)", (actor.id, secrets.token_hex(8)))
    return _folder_of(db, actor.id)


def reserve(db: Connection, tenant: str, names: Sequence[str]) -> None:
    db.execute("INSERT OR IGNORE INTO tenants (name) VALUES (?)", (tenant,))
    _list(db, tenant, names, RESERVATION_MS)


def end_reservations(db: Connection, tenant: str, names: Sequence[str]) -> None:
    db.executemany(
        "UPDATE garbage SET due_ms = min(due_ms, ?) WHERE tenant = ? AND name = ?",
        [(now_ms() + GRACE_MS, tenant, name) for name in names],
    )


def garbage(db: Connection, tenant: str, limit: int) -> list[str]:
    query = "SELECT name FROM garbage WHERE tenant = ? AND due_ms <= ? LIMIT ?"
    return [name for (name,) in db.execute(query, (tenant, now_ms(), limit))]


def tenants_with_garbage(db: Connection) -> list[str]:
    query = "SELECT DISTINCT tenant FROM garbage WHERE due_ms <= ? LIMIT 50"
    return [tenant for (tenant,) in db.execute(query, (now_ms(),))]


def forget(db: Connection, tenant: str, names: Sequence[str]) -> None:
    for name in names:
        db.execute("DELETE FROM garbage WHERE tenant = ? AND name = ?", (tenant, name))


def reserved_in(db: Connection, tenant: str, actor_id: int | None, stored: Iterable[bytes]) -> list[str]:
    """The objects that these values name, for `forget` once the write is sure. Raises `Unreserved`."""
    query = "SELECT 1 FROM garbage WHERE tenant = ? AND name = ? AND due_ms > ?"
    for name in (names := _names_in(stored)):
        is_its_own = name.partition("/")[0] in (MAIL_FOLDER, _folder_of(db, actor_id))
        if not is_its_own or not db.execute(query, (tenant, name, now_ms())).fetchone():
            raise Unreserved
    return names


def discard(db: Connection, tenant: str, rows: Iterable[tuple[bytes]]) -> None:
    """Given the starts of values that have been removed."""
    _list(db, tenant, _names_in(stored for (stored,) in rows), GRACE_MS)


def discard_folder(db: Connection, tenant: str, actor_id: int) -> None:
    rows = db.execute("DELETE FROM object_folders WHERE actor = ? RETURNING name", (actor_id,))
    _list(db, tenant, [f"{name}/" for (name,) in rows], GRACE_MS)


def _names_in(stored: Iterable[bytes]) -> list[str]:
    return [reference.name for reference in map(reference_in, stored) if reference]


def _folder_of(db: Connection, actor_id: int | None) -> str:
    row = db.execute("SELECT name FROM object_folders WHERE actor = ?", (actor_id,)).fetchone()
    return row[0] if row else ""


def _list(db: Connection, tenant: str, names: Sequence[str], after_ms: int) -> None:
    for name in names:
        db.execute("INSERT OR REPLACE INTO garbage VALUES (?, ?, ?)", (tenant, name, now_ms() + after_ms))
