"""Loads a backup of any format up to this release's."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from persistence.address import SYSTEM_TENANT
from persistence.backup.lines import (
    ActorLine,
    DocumentLine,
    EndLine,
    ErasedLine,
    HeaderLine,
    LabelsLine,
    Line,
    PartsLine,
    Progress,
    SharesLine,
    TenantLine,
)
from persistence.backup.migrations import migrated
from persistence.documents import NODES, DocumentKey, all_documents
from persistence.formats import require_known_format
from persistence.store import Store
from persistence.walk import all_addresses

MAX_LINE_BYTES = 2**30
TIDY_EVERY = 32
"""Actors. Old sessions go to the archive as they come, since together they may not fit into Redis."""
UNFINISHED_RESTORE = DocumentKey(SYSTEM_TENANT, "marker", "restore")


class BadBackup(Exception):
    pass


async def restore(store: Store, path: Path, progress: Progress) -> int:
    """Into an empty store, or over a restore that was cut short. The file is checked before any write."""
    for _ in _read(path):
        pass
    await require_empty(store)
    if await has_unfinished_restore(store):
        await _empty(store)
    await store.write_document(UNFINISHED_RESTORE, b"")
    loaded = 0
    for line in _read(path):
        match line:
            case ActorLine(address, snapshot):
                if loaded % TIDY_EVERY == 0:
                    await _tidy(store, address.tenant)
                await store.load_actor(address, snapshot)
            case PartsLine(address, entries, records):
                await store.load_parts(address, entries, records)
            case LabelsLine(address, labels):
                await store.relabel(address, labels)
            case ErasedLine(address):
                await store.erase(address)
            case DocumentLine(key, value):
                await store.write_document(key, value)
            case TenantLine(name, counts, feed, feed_end):
                await store.load_tenant(name, counts, feed, feed_end)
                await _tidy(store, name)
            case SharesLine(name, day, by_account):
                await store.load_shares(name, day, by_account)
        progress(loaded := loaded + isinstance(line, ActorLine | DocumentLine))
    await store.delete_document(UNFINISHED_RESTORE)
    return loaded


async def require_empty(store: Store) -> None:
    """Nodes' reports do not count, nor what a restore that was cut short has left."""
    if not await has_unfinished_restore(store):
        for tenant in await store.tenants():
            if await _contents(store, tenant) - {NODES}:
                raise BadBackup("the store is not empty. Restore into a new one")


async def has_unfinished_restore(store: Store) -> bool:
    return UNFINISHED_RESTORE.collection in await _contents(store, SYSTEM_TENANT)


async def _tidy(store: Store, tenant: str) -> None:
    for chore in store.chores:
        for _ in range(TIDY_EVERY):  # Bounded, since sessions that are not idle keep coming up.
            if not await chore(tenant):
                break


async def _contents(store: Store, tenant: str) -> set[str]:
    return {*await store.kinds(tenant), *await store.collections(tenant)}


async def _empty(store: Store) -> None:
    """All but the marker, in case this is cut short too."""
    for tenant in await store.tenants():
        async for address in all_addresses(store, tenant):
            await store.erase(address)
        if tenant != SYSTEM_TENANT:
            await store.erase_tenant(tenant)
    for collection in await store.collections(SYSTEM_TENANT):
        async for document in all_documents(store, SYSTEM_TENANT, collection):
            if document.key != UNFINISHED_RESTORE:
                await store.delete_document(document.key)


def _read(path: Path) -> Iterator[Line]:
    decoder: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)
    try:
        with gzip.open(path) as packed:
            lines = map(decoder.decode, iter(lambda: packed.readline(MAX_LINE_BYTES), b""))
            if not isinstance(header := next(lines, None), HeaderLine) or header.format < 1:
                raise BadBackup(f"{path} is not a Turnkeeper backup")
            require_known_format(header.format, path)
            line: Line = header
            for line in migrated(lines, header.format):
                yield line
    except (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise BadBackup(f"{path} is damaged, or not a Turnkeeper backup: {error}") from None
    if not isinstance(line, EndLine):
        raise BadBackup(f"{path} is cut short")
