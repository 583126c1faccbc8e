"""Erases in steps, so that neither the reserve on the disk nor the wait of other writes grows with an actor.

Each step returns whether another is needed. The first makes the actor unknown, and since its id is never
used again, nothing can reach what remains.
"""

from sqlite3 import Connection

from persistence.address import Address
from persistence.documents import DocumentKey
from persistence.errors import ActorBusy
from persistence.references import MAX_REFERENCE_BYTES
from persistence.sqlite import documents, ledger
from persistence.sqlite.reads import existing, head

STEP_ROWS = 512
STEP_BYTES = 2**20

# For each table: what tells one owner's rows apart, and a row's size.
_OF_AN_ACTOR = {
    "log": ("seq", "length(entry)"),
    "records": ("name", "length(value)"),
    "mail": ("position", "length(payload)"),
    "bodies": ("position", "length(body)"),
    "receipts": ("id", "0"),
}
_OF_A_TENANT = {
    "documents": ("rowid", "length(value)"),
    "feed": ("position", "0"),
    "counts": ("day", "0"),
    "recent_posts": ("number", "0"),
    "account_posts": ("rowid", "0"),
}


def erase_actor(db: Connection, address: Address, if_unchanged_since_ms: int | None) -> bool:
    actor = existing(db, address)
    if if_unchanged_since_ms is not None and (
        actor.due_ms is not None or head(db, address).updated_ms > if_unchanged_since_ms
    ):
        raise ActorBusy
    query = "SELECT substr(body, 1, ?) FROM bodies WHERE actor = ?"
    ledger.discard(db, address.tenant, db.execute(query, (MAX_REFERENCE_BYTES, actor.id)))
    ledger.discard_folder(db, address.tenant, actor.id)
    db.execute("DELETE FROM schedule WHERE actor = ?", (actor.id,))
    db.execute("DELETE FROM actors WHERE id = ?", (actor.id,))
    db.execute("INSERT INTO erased VALUES (?, ?)", (actor.id, address.tenant))
    return erase_remains(db)


def erase_remains(db: Connection) -> bool:
    [(actor_id,)] = db.execute("SELECT min(actor) FROM erased")
    if actor_id is not None and not _delete_some(db, _OF_AN_ACTOR, "actor", actor_id):
        db.execute("DELETE FROM erased WHERE actor = ?", (actor_id,))
    return has_remains(db)


def untidy_tenants(db: Connection) -> list[str]:
    unfinished = [tenant for (tenant,) in db.execute("SELECT tenant FROM erased LIMIT 1")]
    return list({*unfinished, *ledger.tenants_with_garbage(db)})


def has_remains(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM erased").fetchone() is not None


def erase_tenant(db: Connection, tenant: str) -> bool:
    if not (has_more := _delete_some(db, _OF_A_TENANT, "tenant", tenant)):
        db.execute("UPDATE tenants SET feed_end = 0 WHERE name = ?", (tenant,))
    return has_more


def erase_document(db: Connection, key: DocumentKey, if_version: int | None) -> bool:
    documents.delete(db, key, if_version)
    return False


def _delete_some(db: Connection, tables: dict[str, tuple[str, str]], column: str, owner: object) -> bool:
    rows = size = 0
    for table, (key, size_of_row) in tables.items():
        query = f"SELECT {key}, {size_of_row} FROM {table} WHERE {column} = ? LIMIT {STEP_ROWS}"
        doomed = []
        for name, row_size in db.execute(query, (owner,)).fetchall():
            if rows < STEP_ROWS and size < STEP_BYTES:
                doomed.append(name)
                rows, size = rows + 1, size + row_size
        marks = ", ".join("?" * len(doomed))
        db.execute(f"DELETE FROM {table} WHERE {column} = ? AND {key} IN ({marks})", (owner, *doomed))
    return rows >= STEP_ROWS or size >= STEP_BYTES
