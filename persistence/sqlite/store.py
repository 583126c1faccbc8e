"""`Store` on SQLite: one thread writes with group commit, and another reads beside it."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from threading import Thread

import trio

from persistence.bus import Bus, Subscription
from persistence.sqlite import reads, writes
from persistence.sqlite.worker import Worker
from persistence.store import (
    FORMAT_VERSION,
    Address,
    Commit,
    Grant,
    Head,
    Hint,
    Inbox,
    IncompatibleStore,
    Lease,
    LogPage,
    Post,
    Store,
    StoreUnavailable,
)

LOCK_WAIT_S = 2.0
_APPLICATION_ID = int.from_bytes(b"TKPR")


@contextmanager
def open_sqlite(path: Path) -> Iterator[Store]:
    """Opens the file, or makes it. Opening and closing block, so they belong outside of serving."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            writer = stack.enter_context(closing(_connect(path)))
            _prepare(writer, path)
            reader = stack.enter_context(closing(_connect(path)))
        except (OSError, sqlite3.Error) as error:
            raise StoreUnavailable(f"cannot open {path}: {error}") from None
        workers = Worker(writer, "BEGIN IMMEDIATE"), Worker(reader, "BEGIN")
        for worker in workers:
            thread = Thread(target=worker.run, args=[trio.lowlevel.current_trio_token()], name="sqlite")
            thread.start()
            stack.callback(thread.join)
            stack.callback(worker.stop)
        yield SqliteStore(path, *workers)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False)


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        [(application, version, tables)] = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        )
        if not tables:
            for statement in files(__package__).joinpath("schema.sql").read_text().split(";\n"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        elif application != _APPLICATION_ID:
            raise IncompatibleStore(f"{path} is the database of another program")
        elif version > FORMAT_VERSION:
            raise IncompatibleStore(
                f"{path} has format version {version}, which is newer than this release's"
                f" {FORMAT_VERSION}. Upgrade Turnkeeper."
            )
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA secure_delete = ON")


def _empty_journal(path: Path) -> None:
    """Erased rows linger in the write-ahead log until it is written over."""
    with suppress(sqlite3.Error), closing(_connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class SqliteStore:
    def __init__(self, path: Path, writer: Worker, reader: Worker) -> None:
        self._path = path
        self._write = writer.call
        self._read = reader.call
        self._bus = Bus()
        self._listeners: list[Callable[[Address, Hint], None]] = []

    async def ping(self) -> None:
        await self._write(writes.ping)

    async def post(self, address: Address, post: Post) -> int:
        last_seq = await self._write(writes.post, address, post)
        self._hint(address, "mail")
        return last_seq

    async def withdraw(self, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
        withdrawn = await self._write(writes.withdraw, address, mail_id, receipt, notice)
        self._hint(address, "mail")
        return withdrawn

    async def configure(self, address: Address, agent: str, settings: bytes, replacing: bytes | None) -> None:
        await self._write(writes.configure, address, agent, settings, replacing)

    async def erase(self, address: Address) -> None:
        await self._write(writes.erase, address)
        self._hint(address, "mail")
        self.publish(address, b"")
        await trio.to_thread.run_sync(_empty_journal, self._path)

    async def claim(self, room: int, ttl_s: float) -> list[Grant]:
        return await self._write(writes.claim, room, ttl_s)

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        return await self._write(writes.renew, leases, ttl_s)

    async def read_inbox(self, lease: Lease, after: int) -> Inbox:
        return await self._read(reads.inbox, lease, after)

    async def commit(self, lease: Lease, commit: Commit) -> int:
        last_position = await self._write(writes.commit, lease, commit)
        for address, _ in commit.sends:
            self._hint(address, "mail")
        return last_position

    async def head(self, address: Address) -> Head:
        return await self._read(reads.head, address)

    async def heads(self, tenant: str, kind: str, after: str, limit: int) -> list[Head]:
        return await self._read(reads.heads, tenant, kind, after, limit)

    async def read_log(self, address: Address, after: int, limit: int) -> LogPage:
        return await self._read(reads.log, address, after, limit)

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        return await self._read(reads.log_backwards, address, before, limit)

    async def read_record(self, address: Address, name: str) -> bytes | None:
        return await self._read(reads.record, address, name)

    async def read_receipt(self, address: Address, mail_id: str) -> bytes | None:
        return await self._read(reads.receipt, address, mail_id)

    @contextmanager
    def listen(self, on_hint: Callable[[Address, Hint], None]) -> Iterator[None]:
        self._listeners.append(on_hint)
        try:
            yield
        finally:
            self._listeners.remove(on_hint)

    def ask_to_catch_up(self, address: Address) -> None:
        self._hint(address, "catch_up")

    def publish(self, address: Address, notice: bytes) -> None:
        self._bus.publish(address, notice)

    @asynccontextmanager
    async def subscribe(self, address: Address) -> AsyncIterator[Subscription]:
        with self._bus.subscribe(address) as subscription:
            yield subscription

    def _hint(self, address: Address, hint: Hint) -> None:
        for listener in self._listeners:
            listener(address, hint)
