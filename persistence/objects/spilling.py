"""Moves large values to the object store on their way in, and brings them back on their way out.

Its callers never see a reference. The back end sees little else of a large value.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import structlog
from msgspec.structs import replace

from persistence.actors import SETTINGS, Blob, Commit, Lease, Post
from persistence.address import Address
from persistence.concurrently import map_concurrently
from persistence.errors import LeaseLost, ObjectLost, ObjectsUnavailable, UnknownActor
from persistence.layer import Layer
from persistence.logs import MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage, page_of
from persistence.objects.bucket import Bucket
from persistence.objects.collector import collect_garbage
from persistence.objects.uploads import Uploads, uploading
from persistence.references import (
    LARGE_BYTES,
    MAIL_FOLDER,
    escape,
    is_marked,
    reference_in,
    size_of,
    unescape,
)
from persistence.store import BackEnd, Chore
from persistence.transfer import Snapshot

T = TypeVar("T")


class SpillingStore(Layer[BackEnd]):
    def __init__(self, inner: BackEnd, bucket: Bucket) -> None:
        super().__init__(inner)
        self._bucket = bucket
        self.chores: Sequence[Chore] = (
            [partial(collect_garbage, inner, bucket), *inner.chores] if bucket.url else []
        )

    # On the way in

    async def post(self, address: Address, post: Post) -> int:
        if not self._must_change(post.body, *post.records.values()):
            return await self.inner.post(address, post)
        async with uploading(self.inner, self._bucket, address.tenant) as uploads:
            [body] = await self._spill(uploads, MAIL_FOLDER, [post.body])
            records = _escaped(post.records)  # An actor that this post creates has no folder yet.
            with suppress(UnknownActor):
                _, records = await self._spill_parts(uploads, address, (), post.records)
            return await self.inner.post(address, replace(post, body=body, records=records))

    async def commit(self, lease: Lease, commit: Commit) -> int:
        if not self._must_change(*commit.entries, *commit.records.values()):
            return await self.inner.commit(lease, commit)
        async with uploading(self.inner, self._bucket, lease.address.tenant) as uploads:
            try:
                entries, records = await self._spill_parts(
                    uploads, lease.address, commit.entries, commit.records
                )
            except UnknownActor:
                raise LeaseLost from None
            except ObjectsUnavailable as error:
                # What a turn has done is on record at once, even if that takes more room.
                structlog.get_logger().warning("objects.kept_inline", cause=str(error))
                entries, records = list(map(escape, commit.entries)), _escaped(commit.records)
            return await self.inner.commit(lease, replace(commit, entries=entries, records=records))

    async def load_actor(self, address: Address, snapshot: Snapshot) -> None:
        async with uploading(self.inner, self._bucket, address.tenant) as uploads:
            bodies = await self._spill(uploads, MAIL_FOLDER, [mail.body for mail in snapshot.mail])
            await self.inner.load_actor(address, _with_bodies(snapshot, bodies))

    async def load_parts(
        self, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> None:
        async with uploading(self.inner, self._bucket, address.tenant) as uploads:
            await self.inner.load_parts(address, *await self._spill_parts(uploads, address, entries, records))

    def _is_large(self, value: bytes) -> bool:
        return (len(value) >= LARGE_BYTES or isinstance(value, Blob)) and self._bucket.url is not None

    def _must_change(self, *values: bytes) -> bool:
        return any(self._is_large(value) or is_marked(value) for value in values)

    async def _spill_parts(
        self, uploads: Uploads, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
    ) -> tuple[list[bytes], dict[str, bytes]]:
        names = [name for name in records if name != SETTINGS]  # A claim brings those with it.
        values = [*entries, *(records[name] for name in names)]
        folder = await self.inner.object_folder(address) if any(map(self._is_large, values)) else ""
        stored = await self._spill(uploads, folder, values)
        return stored[: len(entries)], {**records, **dict(zip(names, stored[len(entries) :], strict=True))}

    async def _spill(self, uploads: Uploads, folder: str, values: Sequence[bytes]) -> list[bytes]:
        large = list(filter(self._is_large, values))
        references = iter(await uploads.add(folder, large) if large else ())
        return [next(references) if self._is_large(value) else escape(value) for value in values]

    # On the way out

    async def read_log(
        self, address: Address, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> LogPage:
        page = await self.inner.read_log(address, after, limit, max_bytes)
        return await self._whole_page(address, page, max_bytes)

    async def read_log_backwards(self, address: Address, before: int, limit: int) -> LogPage:
        page = await self.inner.read_log_backwards(address, before, limit)
        return await self._whole_page(address, page, MAX_PAGE_BYTES)

    async def read_feed(
        self, tenant: str, after: int, limit: int, max_bytes: int = MAX_PAGE_BYTES
    ) -> FeedPage:
        async def make_whole(item: FeedEntry) -> FeedEntry:
            return replace(item, entry=await self._fetch(Address(tenant, item.name, item.kind), item.entry))

        page = await self.inner.read_feed(tenant, after, limit, max_bytes)
        if not any(map(is_marked, stored := [item.entry for item in page.entries])):
            return page
        items = await map_concurrently(make_whole, page.entries[: len(page_of(stored, max_bytes, size_of))])
        read_to = page.read_to if len(items) == len(page.entries) else items[-1].position
        return replace(page, entries=items, read_to=read_to)

    async def read_record(self, address: Address, name: str) -> bytes | None:
        return await self._read_value(address, partial(self.inner.read_record, address, name))

    async def read_body(self, address: Address, position: int) -> bytes | None:
        return await self._read_value(address, partial(self.inner.read_body, address, position))

    async def snapshot(self, address: Address) -> Snapshot:
        async def make_whole(snapshot: Snapshot) -> Snapshot:
            bodies = [mail.body for mail in snapshot.mail]
            return _with_bodies(snapshot, await self._fetch_all(address, bodies))

        return await _read_whole(partial(self.inner.snapshot, address), make_whole)

    async def _whole_page(self, address: Address, page: LogPage, max_bytes: int) -> LogPage:
        if not any(map(is_marked, page.entries)):
            return page
        entries = await self._fetch_all(address, page_of(page.entries, max_bytes, size_of))
        return replace(page, entries=entries)

    async def _read_value(self, owner: Address, read: Callable[[], Awaitable[bytes | None]]) -> bytes | None:
        async def make_whole(stored: bytes | None) -> bytes | None:
            return stored and await self._fetch(owner, stored)

        return await _read_whole(read, make_whole)

    async def _fetch_all(self, owner: Address, stored: Sequence[bytes]) -> list[bytes]:
        return await map_concurrently(partial(self._fetch, owner), stored)

    async def _fetch(self, owner: Address, stored: bytes) -> bytes:
        if reference := reference_in(stored):
            return await self._bucket.get(owner, reference)
        return unescape(stored)


async def _read_whole(read: Callable[[], Awaitable[T]], make_whole: Callable[[T], Awaitable[T]]) -> T:
    """For what can be replaced. An object is lost only if the store still names it."""
    stored = await read()
    while True:
        try:
            return await make_whole(stored)
        except ObjectLost:
            if stored == (stored := await read()):
                raise


def _escaped(records: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: escape(value) for name, value in records.items()}


def _with_bodies(snapshot: Snapshot, bodies: Sequence[bytes]) -> Snapshot:
    mail = [replace(mail, body=body) for mail, body in zip(snapshot.mail, bodies, strict=True)]
    return replace(snapshot, mail=mail)
