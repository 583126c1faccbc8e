"""Bounds what a tenant, and each of its tokens' senders, has uploaded that no message uses yet."""

import time

import msgspec
from msgspec import Struct

from gateway.config.schema import FileSettings
from persistence.address import Address
from persistence.documents import DocumentKey, Documents, all_documents

MAX_UNUSED_FILES = 2000
MAX_UNUSED_FILES_PER_SENDER = 50
_COLLECTION = "unused-files"


class TooMuchUnused(Exception):
    def __init__(self, who: str, files: int, mib: int) -> None:
        super().__init__(
            f"{who} may have {files} files, and {mib} MiB, that no message uses. Send or delete some"
        )


class _Unused(Struct, frozen=True):
    sender: str | None
    size: int
    expires_at: float


async def reserve(
    store: Documents, settings: FileSettings, file: Address, sender: str | None, size: int
) -> None:
    """It counts itself in first, so that uploads which race cannot both take the last room."""
    await note_unused(store, settings, file, sender, size)
    counted = []
    async for document in all_documents(store, file.tenant, _COLLECTION):
        if (unused := msgspec.json.decode(document.value, type=_Unused)).expires_at > time.time():
            counted.append(unused)
        else:
            await store.delete_document(document.key)
    if sender is not None:
        own = [unused for unused in counted if unused.sender == sender]
        _require_room("a sender", own, MAX_UNUSED_FILES_PER_SENDER, settings.max_unused_mib_per_sender)
    _require_room("a tenant", counted, MAX_UNUSED_FILES, settings.max_unused_mib)


async def note_unused(
    store: Documents, settings: FileSettings, file: Address, sender: str | None, size: int
) -> None:
    unused = _Unused(sender, size, time.time() + settings.keep_unused)
    await store.write_document(_key(file), msgspec.json.encode(unused))


async def give_back(store: Documents, file: Address) -> None:
    await store.delete_document(_key(file))


def _require_room(who: str, counted: list[_Unused], files: int, mib: int) -> None:
    if len(counted) > files or sum(unused.size for unused in counted) > mib * 2**20:
        raise TooMuchUnused(who, files, mib)


def _key(file: Address) -> DocumentKey:
    return DocumentKey(file.tenant, _COLLECTION, file.name)
