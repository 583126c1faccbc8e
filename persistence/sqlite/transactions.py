"""Runs a worker's batch of calls in shared transactions, so that each call fails only for its own sake."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

from persistence.errors import Refusal, StoreFull, StoreUnavailable
from persistence.sqlite.layout import pragma, shrink
from persistence.sqlite.reserve import Reserve

T = TypeVar("T")
_NO_ROOM = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE}


class Call(NamedTuple):
    operation: Callable[..., object]
    """Must raise its `Refusal` before it writes, since its neighbours share the transaction."""
    arguments: tuple[object, ...]
    erases: bool = False
    """It may use the reserve, and returns whether the erasure has further steps."""


def lacks_room(error: Exception) -> bool:
    return isinstance(error, OSError) or _code(error) in _NO_ROOM


def read(db: sqlite3.Connection, batch: Sequence[Call]) -> list[object]:
    def together(calls: Sequence[Call]) -> list[object]:
        with db:
            db.execute("BEGIN")
            return [_outcome(db, call) for call in calls]

    return _isolating(together, batch)


class Writer:
    def __init__(self, db: sqlite3.Connection, reserve: Reserve) -> None:
        self._db = db
        self._reserve = reserve
        self._page_bytes = pragma(db, "page_size")

    def write(self, batch: Sequence[Call]) -> list[object]:
        outcomes: list[object] = []
        for erases, group in groupby(batch, lambda call: call.erases):
            calls = list(group)
            outcomes += map(self._erase, calls) if erases else self._commit_group(calls)
        return outcomes

    def check_room(self, db: sqlite3.Connection) -> None:
        """An operation, which fails unless the database may grow."""
        self._reserve.cover(pragma(db, "page_count") * self._page_bytes)
        self._reserve.require_room_beside()
        db.execute(f"PRAGMA user_version = {pragma(db, 'user_version')}")  # Space is not all that it takes.

    def _commit_group(self, calls: Sequence[Call]) -> list[object]:
        try:
            return self._commit(calls)
        except Exception as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                raise  # No call is to blame, and each attempt would wait for the lock again.
            if lacks_room(error):
                self._empty_log()  # Which may be what has taken the room.
        return _isolating(self._commit, calls)

    def _commit(self, calls: Sequence[Call]) -> list[object]:
        with self._db as db:
            changes = db.total_changes
            db.execute("BEGIN IMMEDIATE")
            outcomes = [_outcome(db, call) for call in calls]
            if db.total_changes > changes and not calls[0].erases:
                size = pragma(db, "page_count") * self._page_bytes
                if size > self._reserve.covers:
                    self._reserve.cover(size)
        return outcomes

    def _erase(self, call: Call) -> object:
        try:
            [outcome] = self._with_room(partial(self._commit, [call]))
        except Exception as error:
            return _failure(error)
        if isinstance(outcome, Refusal):
            return outcome
        may_shrink_more = False
        with suppress(sqlite3.Error, OSError):
            may_shrink_more = self._with_room(partial(shrink, self._db))
        if not outcome:
            self._empty_log()  # Erased rows linger there until it is written over.
        return outcome or may_shrink_more

    def _empty_log(self) -> None:
        with suppress(sqlite3.Error, OSError):
            self._with_room(self._checkpoint)

    def _with_room(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except sqlite3.Error as error:
            if not lacks_room(error):
                raise
        with self._reserve.lent():
            self._checkpoint()
            try:
                return work()
            finally:
                with suppress(sqlite3.Error):
                    self._checkpoint()

    def _checkpoint(self) -> None:
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _isolating(together: Callable[[Sequence[Call]], list[object]], calls: Sequence[Call]) -> list[object]:
    """Halves a batch that fails. A savepoint for each call would cost every batch, and not help at COMMIT."""
    try:
        return together(calls)
    except Exception as error:
        if len(calls) == 1 or _code(error) == sqlite3.SQLITE_BUSY:
            return [_failure(error) for _ in calls]
    half = len(calls) // 2
    return _isolating(together, calls[:half]) + _isolating(together, calls[half:])


def _outcome(db: sqlite3.Connection, call: Call) -> object:
    try:
        return call.operation(db, *call.arguments)
    except Refusal as refusal:
        return refusal.with_traceback(None)


def _failure(error: Exception) -> StoreUnavailable:
    if isinstance(error, OSError):
        return StoreFull(f"cannot write to the database's disk: {error.strerror}")
    return (StoreFull if lacks_room(error) else StoreUnavailable)(str(error) or type(error).__name__)


def _code(error: Exception) -> int | None:
    return getattr(error, "sqlite_errorcode", None)
