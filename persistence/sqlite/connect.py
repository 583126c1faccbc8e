"""From a path to a connection, on a file that is ours. All of it blocks."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from persistence.errors import IncompatibleStore, StoreInUse
from persistence.formats import FORMAT_VERSION, MigrationProgress, require_known_format
from persistence.sqlite import layout
from persistence.sqlite.migrations import migrate

LOCK_WAIT_S = 2.0
_APPLICATION_ID = int.from_bytes(b"TKPR")


def connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False)


def migrate_if_older(path: Path, progress: MigrationProgress) -> None:
    try:
        with closing(connect(path)) as db:
            if (_stored_format(db, path) or FORMAT_VERSION) < FORMAT_VERSION:
                db.execute("PRAGMA busy_timeout = 0")  # Or two that start together would wait for each other.
                migrate(db, progress)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise StoreInUse(f"another process has {path} open") from None
        raise


def prepare(db: sqlite3.Connection, path: Path) -> int:
    """Gives an empty file its tables. Returns the file's format."""
    if not layout.pragma(db, "page_count"):
        layout.choose(db)
    with db:
        db.execute("BEGIN IMMEDIATE")
        if (version := _stored_format(db, path)) is None:
            for statement in files(__package__).joinpath("schema.sql").read_text().split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA secure_delete = ON")
    db.execute(f"PRAGMA wal_autocheckpoint = {layout.CHECKPOINT_BYTES // layout.pragma(db, 'page_size')}")
    return version or FORMAT_VERSION


def _stored_format(db: sqlite3.Connection, path: Path) -> int | None:
    [(application, version, tables)] = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
    )
    if not tables:
        return None
    if application != _APPLICATION_ID:
        raise IncompatibleStore(f"{path} is the database of another program")
    require_known_format(version, path)
    return int(version)
