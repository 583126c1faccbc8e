"""A file in the store: an actor whose records are its bytes, and whose labels describe it.

So objects, backups and a tenant's erasure take it as they take a session. `uses.py` says how long it stays.
"""

import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import suppress

import msgspec
import trio
from msgspec import Struct

from actors.conversation import Attachment
from actors.files.names import media_type_of, safe_name
from persistence.actors import Actors, Blob, Post
from persistence.address import Address
from persistence.catalog import OWNER
from persistence.errors import StoreUnavailable, UnknownActor
from persistence.store import Store

FILE = "file"
"""The kind of its actor."""
FILE_ID = re.compile(r"f_[0-9a-f]{24}")
MAX_FILE_BYTES = 50 * 2**20
CHUNK_BYTES = 512 * 2**10
CLEAN_UP_TIMEOUT_S = 1
"""After a failed upload. What is left then expires."""


class NoSuchFile(Exception):
    def __init__(self, file: str) -> None:
        super().__init__(f"there is no file {file[:60]!r}")


class FileTooLarge(Exception):
    def __init__(self) -> None:
        super().__init__(f"a file has at most {MAX_FILE_BYTES // 2**20} MiB")


class Created(Struct, frozen=True, tag="created"):
    """A file's first mail. It comes before the bytes, so that an upload which is cut short also expires."""


class FileState(Struct, omit_defaults=True):
    keep_until: float = 0
    """Even if no session has it."""
    holds: dict[str, float] = {}
    """The messages that are on their way to a session with it, each with the time to give up on it."""
    was_used: bool = False
    is_closed: bool = False
    """It is about to be erased."""


def decode_file_state(stored: bytes | None) -> FileState:
    return msgspec.json.decode(stored or b"{}", type=FileState)


def new_file(tenant: str) -> Address:
    return Address(tenant, f"f_{secrets.token_hex(12)}", FILE)


async def write_file(
    store: Store, address: Address, owner: str, name: str, pieces: AsyncIterable[bytes], media_type: str = ""
) -> Attachment:
    """Nobody can find it until it is whole."""
    name, size = safe_name(name), 0
    media_type = media_type_of(name, media_type)
    labels = {OWNER: owner, "name": name, "media_type": media_type}
    await store.post(address, Post(msgspec.json.encode(Created()), agent=FILE, control=True, labels=labels))
    try:
        async for chunk in _in_chunks(pieces):
            if size + len(chunk) > MAX_FILE_BYTES:
                raise FileTooLarge
            await store.load_parts(address, (), {_chunk_record(size): chunk})
            size += len(chunk)
        await store.relabel(address, {"size": str(size)})
    except UnknownActor:
        raise NoSuchFile(address.name) from None
    except BaseException:
        with trio.move_on_after(CLEAN_UP_TIMEOUT_S, shield=True), suppress(StoreUnavailable, UnknownActor):
            await store.erase(address)
        raise
    return Attachment(address.name, name, media_type, size)


async def find_file(store: Actors, tenant: str, file: str, only_for_owner: str | None = None) -> Attachment:
    with suppress(UnknownActor):
        head = await store.head(Address(tenant, file, FILE)) if FILE_ID.fullmatch(file) else None
        if (
            head
            and "size" in head.labels
            and only_for_owner in (None, head.labels[OWNER])
            and not decode_file_state(head.state).is_closed
        ):
            return Attachment(file, head.labels["name"], head.labels["media_type"], int(head.labels["size"]))
    raise NoSuchFile(file)


async def read_file(store: Actors, tenant: str, file: Attachment) -> AsyncGenerator[bytes, None]:
    for offset in range(0, file.size, CHUNK_BYTES):
        chunk = None
        with suppress(UnknownActor):
            chunk = await store.read_record(Address(tenant, file.id, FILE), _chunk_record(offset))
        if not chunk:
            raise NoSuchFile(file.id)
        yield chunk


async def in_one_piece(data: bytes) -> AsyncIterator[bytes]:
    yield data


async def _in_chunks(pieces: AsyncIterable[bytes]) -> AsyncIterator[Blob]:
    chunk = bytearray()
    async for piece in pieces:
        rest = memoryview(piece)
        while len(rest) >= (room := CHUNK_BYTES - len(chunk)):
            chunk += rest[:room]
            yield Blob(chunk)
            chunk, rest = bytearray(), rest[room:]
        chunk += rest
    if chunk:
        yield Blob(chunk)


def _chunk_record(offset: int) -> str:
    return f"bytes:{offset}"
