"""The way back: a Redis store in which an archived session answers as any other does."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

import structlog
from msgspec.structs import replace

from persistence.actors import Commit, Lease, Post
from persistence.address import Address
from persistence.concurrently import AT_ONCE, map_concurrently
from persistence.errors import Archived, ObjectLost, Outdated, UnknownActor
from persistence.layer import Layer
from persistence.logs import MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage, page_of
from persistence.objects.bucket import Bucket
from persistence.redis import wire
from persistence.redis.archive.archiver import Archiver
from persistence.redis.archive.index import Archives
from persistence.redis.store import RedisStore
from persistence.transfer import Snapshot

T = TypeVar("T")
_FIELDS_PER_SCRIPT = 500


class ArchivingStore(Layer[RedisStore]):
    def __init__(self, inner: RedisStore, bucket: Bucket, archive_after_s: float) -> None:
        super().__init__(inner)
        self._archives = Archives(bucket)
        self.chores = [Archiver(inner, bucket, self._archives, archive_after_s).archive_some]
        self.untidy_tenants = partial(inner.agenda.untidy_tenants, archive_after_s)

    # Writes thaw a frozen session

    async def post(self, address: Address, post: Post) -> int:
        return await self._thawing(address.tenant, partial(self.inner.post, address, post))

    async def configure(
        self,
        address: Address,
        agent: str,
        settings: bytes,
        replacing: bytes | None,
        labels: Mapping[str, str] = {},
        only_for_owner: str | None = None,
    ) -> None:
        await self._thawing(
            address.tenant,
            partial(self.inner.configure, address, agent, settings, replacing, labels, only_for_owner),
        )

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None:
        await self._thawing(address.tenant, partial(self.inner.load_parts, address, entries, records))

    async def commit(self, lease: Lease, commit: Commit) -> int:
        while True:
            try:
                return await self.inner.commit(lease, commit)
            except Archived as frozen:
                receiver = wire.address(lease.address.tenant, frozen.actor)
                try:
                    await self._thaw(receiver, frozen.index)
                except ObjectLost as error:  # A refusal for good, which must not hold up the sender.
                    structlog.get_logger().error("archive.lost", cause=str(error))
                    commit = replace(commit, sends=[send for send in commit.sends if send[0] != receiver])

    async def _thawing(self, tenant: str, write: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await write()
            except Archived as frozen:
                await self._thaw(wire.address(tenant, frozen.actor), frozen.index)

    async def _thaw(self, address: Address, reference: bytes) -> None:
        index = await self._archives.index(address, reference)
        with suppress(Outdated):  # Another has thawed it, or it was erased.
            for part, fields in ("records", index.records), ("receipts", index.receipts):
                remaining = iter(fields.items())
                while some := dict(islice(remaining, _FIELDS_PER_SCRIPT)):
                    await self.inner.run_on("thaw", address, reference, part, some, False)
            await self.inner.run_on("thaw", address, reference, None, {}, True)

    # Reads leave it frozen

    async def read_record(self, address: Address, name: str) -> bytes | None:
        try:
            return await self.inner.read_record(address, name)
        except Archived as frozen:
            return (await self._archives.index(address, frozen.index)).records.get(name)

    async def read_receipt(self, address: Address, mail_id: str) -> bytes | None:
        try:
            return await self.inner.read_receipt(address, mail_id)
        except Archived as frozen:
            stored = (await self._archives.index(address, frozen.index)).receipts.get(mail_id)
            return stored and wire.receipt(stored)

    async def snapshot(self, address: Address) -> Snapshot:
        try:
            return await self.inner.snapshot(address)
        except Archived as frozen:
            reference = frozen.index
        index = await self._archives.index(address, reference)
        try:
            rest = wire.snapshot(*await self.inner.run_on("snapshot", address, reference))
        except (Archived, Outdated):
            return await self.snapshot(address)
        receipts = {mail_id: wire.receipt(stored) for mail_id, stored in index.receipts.items()}
        return replace(rest, receipts=receipts, records=sorted(index.records))

    async def read_log(
        self, address: Address, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> LogPage:
        try:
            return await self.inner.read_log(address, after, limit, max_bytes)
        except Archived as archived:
            before_run, run = await self._archives.around(address, archived.index, after + 1)
            start = after - before_run
            entries = page_of(run[start : start + limit], max_bytes)
            page = LogPage(archived.incarnation, archived.last_seq, entries)
        taken, size = len(entries), sum(map(len, entries))
        if taken == limit or size >= max_bytes or after + taken == page.last_seq:
            return page
        more = await self.read_log(address, after + taken, limit - taken, max_bytes - size)
        if more.incarnation != page.incarnation:
            return await self.read_log(address, after, limit, max_bytes)
        return replace(more, entries=[*entries, *more.entries])

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        try:
            return await self.inner.read_log_backwards(address, before, limit)
        except Archived as archived:
            seq = min(before - 1, archived.last_seq)
            before_run, run = await self._archives.around(address, archived.index, seq)
            entries = page_of(run[: seq - before_run][::-1][:limit], MAX_PAGE_BYTES)
            return LogPage(archived.incarnation, archived.last_seq, entries)

    async def read_feed(
        self, tenant: str, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> FeedPage:
        page = await self.inner.read_feed(tenant, after, limit, max_bytes)
        if all(item.entry for item in page.entries):
            return page
        items: list[FeedEntry] = []
        size = 0
        for start in range(0, len(page.entries), AT_ONCE):
            for item in await self._with_entries(tenant, page.entries[start : start + AT_ONCE]):
                items.append(item)
                if (size := size + len(item.entry)) >= max_bytes:
                    return replace(page, entries=items, read_to=item.position)
        return replace(page, entries=items)

    async def _with_entries(self, tenant: str, items: Sequence[FeedEntry]) -> list[FeedEntry]:
        async def with_entry(item: FeedEntry) -> FeedEntry:
            if not item.entry:
                with suppress(UnknownActor):
                    page = await self.read_log(Address(tenant, item.name, item.kind), item.seq - 1, 1)
                    return replace(item, entry=b"".join(page.entries))
            return item

        return [item for item in await map_concurrently(with_entry, items) if item.entry]
