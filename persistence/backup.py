"""A whole store as one file: gzipped JSON lines, which any back end can write and read.

Each actor is saved as of one moment. A store in use is not saved as of one moment as a whole.
"""

import gzip
import os
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from persistence.address import SYSTEM_TENANT, Address
from persistence.errors import UnknownActor
from persistence.logs import FeedEntry
from persistence.store import FORMAT_VERSION, NODE, Store, require_known_format
from persistence.transfer import Snapshot
from persistence.walk import all_addresses

MAX_LINE_BYTES = 2**30
UNFINISHED_RESTORE = Address(SYSTEM_TENANT, "restore", "marker")
_PAGE = 1000

Progress = Callable[[int], None]
"""Is told the number of actors done."""


class BadBackup(Exception):
    pass


class _Header(Struct, tag="turnkeeper-backup"):
    format: int


class _Actor(Struct, tag="actor"):
    address: Address
    snapshot: Snapshot


class _Parts(Struct, tag="parts"):
    address: Address
    entries: Sequence[bytes] = ()
    records: dict[str, bytes] = {}


class _Erased(Struct, tag="erased"):
    """The actor was erased while it was being saved."""

    address: Address


class _Tenant(Struct, tag="tenant"):
    name: str
    counts: dict[int, dict[str, int]]
    feed: Sequence[FeedEntry]
    feed_end: int


class _End(Struct, tag="end"):
    pass


_Line = _Header | _Actor | _Parts | _Erased | _Tenant | _End


async def back_up(store: Store, path: Path, progress: Progress) -> int:
    """The file appears only once it is whole. Returns the number of actors."""
    partial, actors = path.with_name(path.name + ".partial"), 0
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:  # noqa: ASYNC230
            with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=3) as packed:
                async for line in _lines(store):
                    packed.write(msgspec.json.encode(line) + b"\n")
                    progress(actors := actors + isinstance(line, _Actor))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return actors


async def restore(store: Store, path: Path, progress: Progress) -> int:
    """Into an empty store, or over a restore that was cut short. The file is checked before any write."""
    for _ in _read(path):
        pass
    if await has_unfinished_restore(store):
        await _empty(store)
    elif any([set(await store.kinds(tenant)) - {NODE} for tenant in await store.tenants()]):
        raise BadBackup("the store is not empty. Restore into a new one")
    else:
        await store.configure(UNFINISHED_RESTORE, "marker", b"", None)
    actors = 0
    for line in _read(path):
        match line:
            case _Actor(address, snapshot):
                await store.load_actor(address, snapshot)
                progress(actors := actors + 1)
            case _Parts(address, entries, records):
                await store.load_parts(address, entries, records)
            case _Erased(address):
                await store.erase(address)
            case _Tenant(name, counts, feed, feed_end):
                await store.load_tenant(name, counts, feed, feed_end)
    await store.erase(UNFINISHED_RESTORE)
    return actors


async def has_unfinished_restore(store: Store) -> bool:
    return UNFINISHED_RESTORE.kind in await store.kinds(UNFINISHED_RESTORE.tenant)


async def _empty(store: Store) -> None:
    for tenant in await store.tenants():
        async for address in all_addresses(store, tenant):
            if address != UNFINISHED_RESTORE:
                await store.erase(address)
        await store.erase_tenant(tenant)


async def _lines(store: Store) -> AsyncIterator[_Line]:
    yield _Header(FORMAT_VERSION)
    for tenant in await store.tenants():
        # Read first, so that the saved feed refers to nothing newer than the saved logs.
        feed_end = (await store.read_feed(tenant, 0, 1)).last_position
        async for address in all_addresses(store, tenant):
            if address.kind == NODE:
                continue
            with suppress(UnknownActor):
                async for line in _actor_lines(store, address, await store.snapshot(address)):
                    yield line
        yield _Tenant(tenant, await store.read_counts(tenant, 0, 2**31), (), feed_end)
        position = 0
        while position < feed_end:
            page = await store.read_feed(tenant, position, _PAGE)
            feed = [replace(entry, entry=b"") for entry in page.entries if entry.position <= feed_end]
            yield _Tenant(tenant, {}, feed, feed_end)
            position = page.read_to if page.read_to > position else feed_end
    yield _End()


async def _actor_lines(store: Store, address: Address, snapshot: Snapshot) -> AsyncIterator[_Line]:
    yield _Actor(address, snapshot)
    seq, length = 0, snapshot.head.last_seq
    try:
        while seq < length:
            if not (entries := (await store.read_log(address, seq, min(_PAGE, length - seq))).entries):
                raise UnknownActor
            yield _Parts(address, entries)
            seq += len(entries)
        records: dict[str, bytes] = {}
        for name in snapshot.records:
            records[name] = await store.read_record(address, name) or b""
            if len(records) >= _PAGE or len(records[name]) > 2**14 or name == snapshot.records[-1]:
                yield _Parts(address, records=records)
                records = {}
    except UnknownActor:
        yield _Erased(address)


def _read(path: Path) -> Iterator[_Line]:
    decoder: msgspec.json.Decoder[_Line] = msgspec.json.Decoder(_Line)
    try:
        with gzip.open(path) as packed:
            lines = map(decoder.decode, iter(lambda: packed.readline(MAX_LINE_BYTES), b""))
            if not isinstance(line := next(lines, None), _Header):
                raise BadBackup(f"{path} is not a Turnkeeper backup")
            require_known_format(line.format, path)
            for line in lines:
                yield line
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise BadBackup(f"{path} is damaged, or not a Turnkeeper backup: {error}") from None
    if not isinstance(line, _End):
        raise BadBackup(f"{path} is cut short")
