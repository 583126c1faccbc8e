"""How a session comes to use a file.

1. Whoever brings a file to a session first posts a `Hold` to the file, and then checks that it exists.
   The file cannot close while it has unread mail, so one of the two sees the other.
2. The commit that puts the file into the session's log also writes `use_record`. That record is the truth.
3. A `Release` ends the hold. If none comes, it expires.

`gateway/files/keeper.py` reads that mail, and erases a file that has neither a hold nor such a record.
"""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec
from msgspec import Struct

from actors.files.storage import FILE, Created, NoSuchFile, find_file
from persistence.actors import Actors, Mailboxes, Post
from persistence.address import Address
from persistence.concurrently import map_concurrently
from persistence.errors import Refusal, StoreUnavailable, UnknownActor


class Hold(Struct, frozen=True, tag="hold"):
    session: str
    key: str


class Release(Struct, frozen=True, tag="release"):
    key: str
    was_used: bool


class SessionErased(Struct, frozen=True, tag="session_erased"):
    session: str


FileMail = Created | Hold | Release | SessionErased


def use_record(file: str) -> str:
    return f"file:{file}"


def use_records(files: Iterable[str]) -> dict[str, bytes]:
    return dict.fromkeys(map(use_record, files), b"used")


async def tell_file(store: Mailboxes, tenant: str, file: str, mail: FileMail) -> None:
    try:
        await store.post(Address(tenant, file, FILE), Post(msgspec.json.encode(mail), control=True))
    except UnknownActor:
        raise NoSuchFile(file) from None


@asynccontextmanager
async def holding(
    store: Actors, session: Address, files: Sequence[str], occasion: str
) -> AsyncIterator[list[str]]:
    """For the write that brings the files to the session. Gives those that are gone already.

    A second try at the same `occasion`, such as a message's id, also ends the holds that the first has left.
    """
    key = f"{session.name}/{occasion}"

    async def hold(file: str) -> bool:
        with suppress(NoSuchFile):
            await tell_file(store, session.tenant, file, Hold(session.name, key))
            await find_file(store, session.tenant, file)
            return True
        return False

    async def release(was_used: bool, file: str) -> None:
        with suppress(NoSuchFile, StoreUnavailable):
            await tell_file(store, session.tenant, file, Release(key, was_used))

    held = await map_concurrently(hold, files)
    try:
        yield [file for file, is_held in zip(files, held, strict=True) if not is_held]
    except (Refusal, NoSuchFile):  # After any other failure, the write may yet land.
        await map_concurrently(partial(release, False), files)
        raise
    await map_concurrently(partial(release, True), files)
