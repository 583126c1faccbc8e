"""Which sessions may use which files, to be found from either side. `actors/files/uses.py` has the truth."""

from collections.abc import AsyncIterator
from contextlib import suppress

from actors.files.storage import NoSuchFile
from actors.files.uses import SessionErased, tell_file
from persistence.address import Address
from persistence.documents import DocumentKey, Documents, all_documents
from persistence.errors import StoreFull, UnknownActor
from persistence.store import Store

_BY_SESSION, _BY_FILE = "files-of-session", "sessions-of-file"


async def link(store: Documents, file: Address, session: str) -> None:
    for key in _keys(file.tenant, file.name, session):
        await store.write_document(key, b"{}")


async def unlink(store: Documents, tenant: str, file: str, session: str) -> None:
    for key in reversed(_keys(tenant, file, session)):
        await store.delete_document(key)


async def sessions_of(store: Documents, file: Address) -> AsyncIterator[str]:
    async for document in all_documents(store, file.tenant, _BY_FILE, f"{file.name}/"):
        yield document.key.name.partition("/")[2]


async def release_files(store: Store, erased: Address) -> None:
    async for document in all_documents(store, erased.tenant, _BY_SESSION, f"{erased.name}/"):
        file = document.key.name.partition("/")[2]
        try:
            with suppress(StoreFull):
                await tell_file(store, erased.tenant, file, SessionErased(erased.name))
        except NoSuchFile:
            await unlink(store, erased.tenant, file, erased.name)


async def release_forgotten_files(store: Store, tenant: str) -> None:
    """Makes good an erasure that met a crash or a full store."""
    checked = None
    async for document in all_documents(store, tenant, _BY_SESSION):
        if (session := Address(tenant, document.key.name.partition("/")[0])) != checked:
            try:
                await store.head(checked := session)
            except UnknownActor:
                await release_files(store, session)


def _keys(tenant: str, file: str, session: str) -> list[DocumentKey]:
    """The first is written first and deleted last, since the sweep finds what is left over by it."""
    return [
        DocumentKey(tenant, _BY_SESSION, f"{session}/{file}"),
        DocumentKey(tenant, _BY_FILE, f"{file}/{session}"),
    ]
