"""Brings a SQLite file to this release's format.

A step is one transaction, with its stamp, so a kill leaves it whole or not begun. It runs only while
no other process has the file open, and a process that opens it later reads the stamp.
"""

import json
from collections.abc import Callable, Iterator
from sqlite3 import Connection

from persistence.formats import (
    DOCUMENTS_IN_FORMAT_1,
    ENDING,
    FINISHED,
    FORMAT_VERSION,
    OPENING,
    MigrationProgress,
    labels_in_format_1,
)
from persistence.sqlite import layout


def _add_documents(db: Connection) -> Iterator[str]:
    db.execute(
        "CREATE TABLE documents (tenant TEXT NOT NULL, collection TEXT NOT NULL, name TEXT NOT NULL,"
        " version INTEGER NOT NULL, value BLOB NOT NULL, PRIMARY KEY (tenant, collection, name))"
    )
    db.execute("CREATE INDEX document_versions ON documents (tenant, collection, version)")
    db.execute("UPDATE tenants SET epoch = epoch + 1")  # Beyond the version that each document gets.
    for kind, collection in DOCUMENTS_IN_FORMAT_1.items():
        moved = db.execute(
            "INSERT INTO documents SELECT tenant, ?, actors.name, 1, value FROM actors"
            " JOIN records ON actor = id AND records.name = 'settings' WHERE kind = ?",
            (collection, kind),
        ).rowcount
        db.execute(
            "DELETE FROM records WHERE name = 'settings' AND actor IN (SELECT id FROM actors WHERE kind = ?)",
            (kind,),
        )
        db.execute("DELETE FROM actors WHERE kind = ? AND last_position = 0", (kind,))
        yield f"{collection}: {moved} moved to documents"


def _add_objects(db: Connection) -> Iterator[str]:
    db.execute(
        "CREATE TABLE bodies (actor INTEGER NOT NULL, position INTEGER NOT NULL, size INTEGER NOT NULL,"
        " body BLOB NOT NULL, PRIMARY KEY (actor, position))"
    )
    db.execute("CREATE TABLE object_folders (actor INTEGER PRIMARY KEY, name TEXT NOT NULL)")
    db.execute(
        "CREATE TABLE garbage (tenant TEXT NOT NULL, name TEXT NOT NULL, due_ms INTEGER NOT NULL,"
        " PRIMARY KEY (tenant, name)) WITHOUT ROWID"
    )
    yield "tables for objects added"


def _add_deadlines(db: Connection) -> Iterator[str]:
    db.execute("ALTER TABLE schedule ADD COLUMN deadline_ms INTEGER")
    db.execute("CREATE INDEX schedule_deadlines ON schedule (deadline_ms) WHERE deadline_ms IS NOT NULL")
    yield "deadlines added"


def _add_due_tenants(db: Connection) -> Iterator[str]:
    db.execute("ALTER TABLE tenants ADD COLUMN due_ms INTEGER")
    db.execute(
        "UPDATE tenants SET due_ms = (SELECT min(due_ms) FROM schedule WHERE NOT chore AND tenant = name)"
    )
    db.execute("CREATE INDEX tenants_due ON tenants (due_ms) WHERE due_ms IS NOT NULL")
    db.execute(
        "CREATE TRIGGER schedule_added AFTER INSERT ON schedule WHEN NOT new.chore BEGIN\n"
        "    UPDATE tenants SET due_ms = new.due_ms\n"
        "    WHERE name = new.tenant AND (due_ms IS NULL OR due_ms > new.due_ms); END"
    )
    db.execute(
        "CREATE TRIGGER schedule_advanced AFTER UPDATE OF due_ms ON schedule\n"
        "    WHEN new.due_ms < old.due_ms AND NOT new.chore BEGIN\n"
        "    UPDATE tenants SET due_ms = new.due_ms WHERE name = new.tenant AND due_ms > new.due_ms; END"
    )
    yield "tenants indexed by when they are due"


def _index_leases(db: Connection) -> Iterator[str]:
    db.execute("DROP INDEX schedule_slots")
    db.execute("CREATE INDEX schedule_leases ON schedule (tenant, epoch) WHERE epoch IS NOT NULL")
    yield "leases indexed"


def _add_erased(db: Connection) -> Iterator[str]:
    db.execute("CREATE TABLE erased (actor INTEGER PRIMARY KEY, tenant TEXT NOT NULL)")
    yield "table for erasures added"


def _add_labels(db: Connection) -> Iterator[str]:
    def labels(name: str, ephemeral: bool, *sources: bytes | None) -> str:
        return json.dumps(labels_in_format_1(name, ephemeral, *sources))

    db.execute("ALTER TABLE actors ADD COLUMN labels TEXT NOT NULL DEFAULT '{}'")
    db.execute("ALTER TABLE actors ADD COLUMN recent_ms INTEGER NOT NULL DEFAULT 0")
    db.execute("ALTER TABLE actors ADD COLUMN owner TEXT AS (nullif(json_extract(labels, '$.owner'), ''))")
    db.create_function("labels_of", 6, labels)
    entry = (
        "SELECT entry FROM log WHERE actor = actors.id AND substr(entry, 1, length({0})) = {0} ORDER BY seq"
    )
    labelled = db.execute(
        f"UPDATE actors SET recent_ms = updated_ms, labels = labels_of(name, scratch, state,"
        f" ({entry.format('?1')} LIMIT 1),"
        " (SELECT payload FROM mail WHERE actor = actors.id AND NOT control ORDER BY position LIMIT 1),"
        f" ({entry.format('?2')} DESC LIMIT 1)) WHERE kind = 'session'",
        (OPENING, ENDING),
    ).rowcount
    db.execute(
        "CREATE INDEX sessions_recent ON actors (tenant, recent_ms, name, agent, scratch)"
        " WHERE kind = 'session'"
    )
    db.execute(
        "CREATE INDEX sessions_owned ON actors (tenant, owner, recent_ms, name)"
        " WHERE kind = 'session' AND owner NOT NULL"
    )
    for index, label, usual in (("asking", "approval", ""), ("cut_short", "status", "completed")):
        value = f"json_extract(labels, '$.{label}')"
        db.execute(
            f"CREATE INDEX sessions_{index} ON actors (tenant, {value}, recent_ms, name)\n"
            f"    WHERE kind = 'session' AND {value} <> '{usual}'"
        )
    yield f"{labelled} sessions labelled"


def _give_receipts_rowids(db: Connection) -> Iterator[str]:
    """Without them, whole rows fill the tree's inner pages too, and one more receipt rewrites many."""
    db.execute("ALTER TABLE receipts RENAME TO old_receipts")
    db.execute(
        "CREATE TABLE receipts (actor INTEGER NOT NULL, id TEXT NOT NULL, receipt BLOB NOT NULL,"
        " PRIMARY KEY (actor, id))"
    )
    moved = db.execute("INSERT INTO receipts SELECT * FROM old_receipts").rowcount
    db.execute("DROP TABLE old_receipts")
    yield f"{moved} receipts moved"


def _add_accounts(db: Connection) -> Iterator[str]:
    db.execute(
        "CREATE TABLE shares (tenant TEXT NOT NULL, day INTEGER NOT NULL, account TEXT NOT NULL,"
        " name TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (tenant, day, account, name)) WITHOUT ROWID"
    )
    db.execute(
        "CREATE TABLE account_posts (tenant TEXT NOT NULL, account TEXT NOT NULL, number INTEGER NOT NULL,"
        " at_ms INTEGER NOT NULL, PRIMARY KEY (tenant, account, number))"
    )
    db.execute("CREATE INDEX account_posts_age ON account_posts (at_ms)")
    yield "tables for accounts added"


STEPS: dict[int, list[Callable[[Connection], Iterator[str]]]] = {
    2: [
        _add_documents,
        _add_objects,
        _add_deadlines,
        _add_due_tenants,
        _index_leases,
        _add_erased,
        _add_labels,
        _give_receipts_rowids,
        _add_accounts,
    ]
}
"""By the format that they lead to. Each part yields what it has done."""


def migrate(db: Connection, progress: MigrationProgress) -> None:
    """Raises SQLITE_BUSY while another connection is open. Once begun, `db` keeps all others out."""
    db.execute("PRAGMA secure_delete = ON")
    db.execute("PRAGMA locking_mode = EXCLUSIVE")
    with db:
        db.execute("BEGIN EXCLUSIVE")
        [(stored,)] = db.execute("PRAGMA user_version")
    if layout.pragma(db, "page_size") != layout.PAGE_BYTES:
        progress(stored + 1, "rewriting the file")
        layout.rewrite(db)  # Before the stamp, so that it is tried again after a kill.
    for version in range(stored + 1, FORMAT_VERSION + 1):
        with db:
            db.execute("BEGIN EXCLUSIVE")
            for part in STEPS[version]:
                for done in part(db):
                    progress(version, done)
            db.execute(f"PRAGMA user_version = {version}")
        progress(version, FINISHED)
