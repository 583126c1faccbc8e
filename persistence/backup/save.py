"""Writes a backup, in the format that the store has.

Each actor is saved as of one moment. A store in use is not saved as of one moment as a whole.
"""

import gzip
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from persistence.address import Address
from persistence.backup.lines import (
    ActorLine,
    DocumentLine,
    EndLine,
    ErasedLine,
    HeaderLine,
    Line,
    PartsLine,
    Progress,
    SharesLine,
    TenantLine,
)
from persistence.documents import NODES, all_documents
from persistence.errors import UnknownActor
from persistence.shares import LAST_DAY, all_shares
from persistence.store import Store
from persistence.transfer import Snapshot
from persistence.walk import all_addresses

_PAGE = 1000


async def back_up(store: Store, path: Path, progress: Progress) -> int:
    """The file appears only once it is whole. Returns the number of actors and documents."""
    partial, saved = path.with_name(path.name + ".partial"), 0
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:  # noqa: ASYNC230
            with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=3) as packed:
                async for line in _lines(store):
                    packed.write(msgspec.json.encode(line) + b"\n")
                    progress(saved := saved + isinstance(line, ActorLine | DocumentLine))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return saved


async def _lines(store: Store) -> AsyncIterator[Line]:
    yield HeaderLine(store.format)
    for tenant in await store.tenants():
        # Read first, so that the saved feed refers to nothing newer than the saved logs.
        feed_end = (await store.read_feed(tenant, 0, 1)).last_position
        async for address in all_addresses(store, tenant):
            if address.kind == NODES:  # In format 1 they are actors.
                continue
            with suppress(UnknownActor):
                async for line in _actor_lines(store, address, await store.snapshot(address)):
                    yield line
        for collection in await store.collections(tenant):
            if collection != NODES:
                async for document in all_documents(store, tenant, collection):
                    yield DocumentLine(document.key, document.value)
        async for line in _counter_lines(store, tenant, feed_end):
            yield line
        position = 0
        while position < feed_end:
            page = await store.read_feed(tenant, position, _PAGE)
            feed = [replace(entry, entry=b"") for entry in page.entries if entry.position <= feed_end]
            yield TenantLine(tenant, {}, feed, feed_end)
            position = page.read_to if page.read_to > position else feed_end
    yield EndLine()


async def _counter_lines(store: Store, tenant: str, feed_end: int) -> AsyncIterator[Line]:
    counts = await store.read_counts(tenant, 0, LAST_DAY)
    yield TenantLine(tenant, counts, (), feed_end)
    for day in counts:
        async for page in all_shares(store, tenant, day):
            found = zip(page, await store.read_shares(tenant, page), strict=True)
            yield SharesLine(tenant, day, {share.account: counters for share, counters in found if counters})


async def _actor_lines(store: Store, address: Address, snapshot: Snapshot) -> AsyncIterator[Line]:
    yield ActorLine(address, snapshot)
    seq, length = 0, snapshot.head.last_seq
    try:
        while seq < length:
            if not (entries := (await store.read_log(address, seq, min(_PAGE, length - seq))).entries):
                raise UnknownActor
            yield PartsLine(address, entries)
            seq += len(entries)
        records: dict[str, bytes] = {}
        for name in snapshot.records:
            records[name] = await store.read_record(address, name) or b""
            if len(records) >= _PAGE or len(records[name]) > 2**14 or name == snapshot.records[-1]:
                yield PartsLine(address, records=records)
                records = {}
    except UnknownActor:
        yield ErasedLine(address)
