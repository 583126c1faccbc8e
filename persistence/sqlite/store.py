"""`Store` on SQLite: one thread writes with group commit, and another reads beside it."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import trio
from msgspec.structs import replace

from persistence.actors import AccountRate, ActorSummary, Claim, Commit, Inbox, Lease, Mail, Offer, Post
from persistence.address import Address
from persistence.announcer import Announcer
from persistence.bus import Subscription
from persistence.catalog import Facet, Place, Selected, Selection
from persistence.documents import Document, DocumentKey
from persistence.errors import StoreUnavailable
from persistence.formats import MigrationProgress
from persistence.logs import MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage
from persistence.offers import Offers
from persistence.shares import LAST_DAY, Share, all_shares
from persistence.sqlite import (
    catalog,
    counters,
    documents,
    erasure,
    leasing,
    ledger,
    rates,
    reads,
    transactions,
    transfer,
    writes,
)
from persistence.sqlite.connect import connect, migrate_if_older, prepare
from persistence.sqlite.reserve import Reserve
from persistence.sqlite.transactions import Call, Writer, lacks_room
from persistence.store import BackEnd
from persistence.transfer import Snapshot
from persistence.worker import Worker

T = TypeVar("T")


@contextmanager
def open_sqlite(path: Path, migrate: MigrationProgress | None = None) -> Iterator[BackEnd]:
    """Opens the file, or makes it. Opening and closing block, so they belong outside of serving.

    An older format is left as it is, unless there is a `migrate` to tell of the progress.
    """
    reserve = Reserve(path)
    with ExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            try:
                db, version = _open(stack, path, migrate)
            except sqlite3.Error as error:
                if not lacks_room(error):
                    raise
                with reserve.lent():  # Even reading takes room, for the index of the log.
                    db, version = _open(stack, path, migrate)
            writer = Writer(db, reserve)
            reader = stack.enter_context(closing(connect(path)))
        except (OSError, sqlite3.Error) as error:
            raise StoreUnavailable(f"cannot open {path}: {error}") from None
        write = stack.enter_context(Worker("write", writer.write).running())
        read = stack.enter_context(Worker("read", partial(transactions.read, reader)).running())
        yield SqliteStore(version, write, read, writer.check_room)


def _open(stack: ExitStack, path: Path, migrate: MigrationProgress | None) -> tuple[sqlite3.Connection, int]:
    if migrate:
        migrate_if_older(path, migrate)
    db = stack.enter_context(closing(connect(path)))
    return db, prepare(db, path)


class SqliteStore(Announcer):
    warnings: Sequence[str] = ()

    def __init__(
        self,
        version: int,
        writer: Worker[Call],
        reader: Worker[Call],
        check_room: Callable[[sqlite3.Connection], None],
    ) -> None:
        super().__init__()
        self.format = version
        self.chores = (self._finish_erasures,)
        self._writer = writer
        self._reader = reader
        self._check_room = check_room
        self._offers = Offers(self._post)
        self.claiming_with_posts = self._offers.made_by

    async def _write(self, operation: Callable[..., T], *arguments: object) -> T:
        return cast(T, await self._writer.call(Call(operation, arguments)))

    async def _read(self, operation: Callable[..., T], *arguments: object) -> T:
        return cast(T, await self._reader.call(Call(operation, arguments)))

    async def _erase(self, step: Callable[..., bool], *arguments: object) -> bool:
        return cast(bool, await self._writer.call(Call(step, arguments, erases=True)))

    async def _finish_erasures(self, _tenant: str) -> bool:
        """Those that a kill or a cancellation has cut short."""
        return await self._read(erasure.has_remains) and await self._erase(erasure.erase_remains)

    async def ping(self) -> None:
        await self._write(self._check_room)

    async def post(self, address: Address, post: Post) -> int:
        return await self._offers.post(address, post)

    async def _post(self, address: Address, post: Post, offer: Offer | None) -> tuple[int, Claim | None]:
        last_seq, claim = await self._write(leasing.post_and_claim, address, post, offer)
        if not claim:
            self.hint(address, "mail")
        return last_seq, claim

    async def check_rate(
        self, tenant: str, per_minute: int | None, account_rate: AccountRate | None = None
    ) -> None:
        await self._read(rates.check, tenant, per_minute, account_rate)

    async def withdraw(self, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
        withdrawn = await self._write(writes.withdraw, address, mail_id, receipt, notice)
        self.hint(address, "mail")
        return withdrawn

    async def configure(
        self,
        address: Address,
        agent: str,
        settings: bytes,
        replacing: bytes | None,
        labels: Mapping[str, str] = {},
        only_for_owner: str | None = None,
    ) -> None:
        await self._write(writes.configure, address, agent, settings, replacing, labels, only_for_owner)

    async def relabel(self, address: Address, labels: Mapping[str, str | None]) -> None:
        await self._write(catalog.relabel, address, labels)

    async def select(self, tenant: str, selection: Selection, after: Place | None, limit: int) -> Selected:
        return await self._read(catalog.select, tenant, selection, after, limit)

    async def count_facet(self, tenant: str, facet: Facet, since_ms: int = 0) -> int:
        return await self._read(catalog.count_facet, tenant, facet, since_ms)

    async def erase(self, address: Address, if_unchanged_since_ms: int | None = None) -> None:
        has_more = await self._erase(erasure.erase_actor, address, if_unchanged_since_ms)
        self.hint(address, "mail")
        self.publish(address, b"")
        while has_more:
            has_more = await self._erase(erasure.erase_remains)

    async def erase_tenant(self, tenant: str) -> None:
        for day in await self.read_counts(tenant, 0, LAST_DAY):
            async for page in all_shares(self, tenant, day):
                await self.erase_shares(tenant, page)
        while await self._erase(erasure.erase_tenant, tenant):
            pass

    async def scrub_feed(self, tenant: str) -> None:
        """Its feed knows an actor only by a number."""

    async def claim(
        self, room: int, ttl_s: float, slots: Mapping[str, int], *, background: bool = True
    ) -> list[Claim]:
        asked_at = trio.current_time()
        claims = await self._write(partial(leasing.claim, background=background), room, ttl_s, slots)
        return [replace(claim, asked_at=asked_at) for claim in claims]

    async def take_slot(self, lease: Lease, limit: int) -> bool:
        return await self._write(leasing.take_slot, lease, limit)

    async def free_slot(self, lease: Lease) -> None:
        await self._write(leasing.free_slot, lease)

    async def renew(self, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
        renewal = Call(leasing.renew, (leases, ttl_s))
        return cast(list[int | None], await self._writer.call(renewal, urgent=True))

    async def read_inbox(self, lease: Lease, after: int) -> Inbox:
        return await self._read(reads.inbox, lease, after)

    async def commit(self, lease: Lease, commit: Commit) -> int:
        last_position = await self._write(writes.commit, lease, commit)
        for address, _ in commit.sends:
            self.hint(address, "mail")
        return last_position

    async def head(self, address: Address) -> ActorSummary:
        return await self._read(reads.head, address)

    async def heads(self, tenant: str, kind: str, after: str, limit: int) -> list[ActorSummary]:
        return await self._read(reads.heads, tenant, kind, after, limit)

    async def count(self, tenant: str, kind: str) -> int:
        return await self._read(reads.count, tenant, kind)

    async def read_log(
        self, address: Address, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> LogPage:
        return await self._read(reads.log, address, after, limit, max_bytes)

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        return await self._read(reads.log_backwards, address, before, limit)

    async def read_mail(self, address: Address) -> list[Mail]:
        return await self._read(reads.mail, address)

    async def read_body(self, address: Address, position: int) -> bytes | None:
        return await self._read(reads.body, address, position)

    async def read_record(self, address: Address, name: str) -> bytes | None:
        return await self._read(reads.record, address, name)

    async def read_receipt(self, address: Address, mail_id: str) -> bytes | None:
        return await self._read(reads.receipt, address, mail_id)

    async def read_feed(
        self, tenant: str, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> FeedPage:
        return await self._read(reads.feed, tenant, after, limit, max_bytes)

    async def read_counts(self, tenant: str, first_day: int, last_day: int) -> dict[int, dict[str, int]]:
        return await self._read(reads.counts, tenant, first_day, last_day)

    async def read_shares(self, tenant: str, shares: Sequence[Share]) -> list[dict[str, int]]:
        return await self._read(counters.read, tenant, shares)

    async def list_accounts(self, tenant: str, day: int, after: str, limit: int) -> list[str]:
        return await self._read(counters.accounts, tenant, day, after, limit) if self.format > 1 else []

    async def load_shares(self, tenant: str, day: int, shares: Mapping[str, Mapping[str, int]]) -> None:
        await self._write(counters.add_shares, tenant, day, shares)

    async def erase_shares(self, tenant: str, shares: Sequence[Share]) -> None:
        await self._erase(counters.erase, tenant, shares)

    async def tenants(self) -> list[str]:
        return await self._read(reads.tenants)

    async def kinds(self, tenant: str) -> list[str]:
        return await self._read(reads.kinds, tenant)

    async def read_document(self, key: DocumentKey) -> Document | None:
        return await self._read(documents.read, key)

    async def write_document(self, key: DocumentKey, value: bytes, if_version: int | None = None) -> None:
        await self._write(documents.write, key, value, if_version)

    async def delete_document(self, key: DocumentKey, if_version: int | None = None) -> None:
        await self._erase(erasure.erase_document, key, if_version)

    async def list_documents(
        self, tenant: str, collection: str, prefix: str, after: str, limit: int
    ) -> list[Document]:
        return await self._read(documents.page, tenant, collection, prefix, after, limit)

    async def revision(self, tenant: str, collection: str) -> object:
        return await self._read(documents.revision, tenant, collection)

    async def collections(self, tenant: str) -> list[str]:
        return await self._read(documents.collections, tenant) if self.format > 1 else []

    async def snapshot(self, address: Address) -> Snapshot:
        return await self._read(transfer.snapshot, address, self.format)

    async def load_actor(self, address: Address, snapshot: Snapshot) -> None:
        await self._write(transfer.load_actor, address, snapshot)

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None:
        await self._write(transfer.load_parts, address, entries, records)

    async def load_tenant(
        self, tenant: str, counts: Mapping[int, Mapping[str, int]], feed: Sequence[FeedEntry], feed_end: int
    ) -> None:
        await self._write(transfer.load_tenant, tenant, counts, feed, feed_end)

    async def object_folder(self, address: Address) -> str:
        return await self._write(ledger.object_folder, address)

    async def reserve_objects(self, tenant: str, names: Sequence[str]) -> None:
        await self._write(ledger.reserve, tenant, names)

    async def end_reservations(self, tenant: str, names: Sequence[str]) -> None:
        await self._write(ledger.end_reservations, tenant, names)

    async def untidy_tenants(self) -> list[str]:
        return await self._read(erasure.untidy_tenants)

    async def garbage(self, tenant: str, limit: int) -> list[str]:
        # With the writes, or it could overtake one that has found its reservation good a moment ago.
        return await self._write(ledger.garbage, tenant, limit)

    async def forget_garbage(self, tenant: str, names: Sequence[str]) -> None:
        await self._write(ledger.forget, tenant, names)

    def ask_to_catch_up(self, address: Address) -> None:
        self.hint(address, "catch_up")

    def publish(self, address: Address, notice: bytes) -> None:
        self.bus.publish(address, notice)

    @asynccontextmanager
    async def subscribe(
        self, address: Address, *, before_posting: bool = False
    ) -> AsyncIterator[Subscription]:
        with self.bus.subscribe(address) as subscription:
            yield subscription
