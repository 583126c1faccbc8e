"""How the file is laid out in pages, which decides how much a small change writes."""

import sqlite3

import structlog

PAGE_BYTES = 512
"""A turn changes a few bytes in each of some 50 pages, and SQLite writes every one of them whole."""
CHECKPOINT_BYTES = 4 * 2**20
SHRINK_PAGES = 4096


def choose(db: sqlite3.Connection) -> None:
    """Takes effect in an empty file, or with the next VACUUM."""
    db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # So that an erasure can give room back to the disk.


def pragma(db: sqlite3.Connection, name: str) -> int:
    [(value,)] = db.execute(f"PRAGMA {name}")
    return int(value)


def shrink(db: sqlite3.Connection) -> bool:
    """Cuts some free pages off the file, in a transaction of its own. True if there are more to cut."""
    if free := pragma(db, "auto_vacuum") and pragma(db, "freelist_count"):
        db.executescript(f"PRAGMA incremental_vacuum({SHRINK_PAGES})")  # `execute` stops after one page.
    return free > SHRINK_PAGES


def rewrite(db: sqlite3.Connection) -> None:
    """All or nothing. It needs room for two copies, and a file for which there is none works as it is."""
    try:
        db.execute("PRAGMA journal_mode = DELETE")  # A write-ahead log fixes the size of a page.
        choose(db)
        db.execute("VACUUM")
    except sqlite3.OperationalError as error:
        structlog.get_logger().warning(
            "store.not_rewritten",
            cause=str(error),
            notice="It works, but writes more and never shrinks. A backup and a restore mend that.",
        )
