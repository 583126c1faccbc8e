"""The store's role of keeping documents: named values that have no mailbox and need no lease."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Protocol

from msgspec import Struct

from persistence.errors import Outdated

ABSENT = 0
"""The version of a document that does not exist."""
NODES = "node"
"""The collection of running daemons' reports of themselves. Backups pass it over."""
_PAGE = 500


class DocumentKey(Struct, frozen=True):
    tenant: str
    collection: str
    name: str


class Document(Struct, frozen=True):
    key: DocumentKey
    value: bytes
    version: int
    """Rises with every write, even if the document was deleted in between."""


class Documents(Protocol):
    async def read_document(self, key: DocumentKey) -> Document | None: ...

    async def write_document(self, key: DocumentKey, value: bytes, if_version: int | None = None) -> None:
        """With a version, it raises `Outdated` unless that is the document's."""

    async def delete_document(self, key: DocumentKey, if_version: int | None = None) -> None:
        """As `write_document`. Deleting what is absent is no error."""

    async def list_documents(
        self, tenant: str, collection: str, prefix: str, after: str, limit: int
    ) -> list[Document]:
        """Those whose names begin with `prefix`, in order. A page ends once it passes `MAX_PAGE_BYTES`."""

    async def revision(self, tenant: str, collection: str) -> object:
        """Differs from an earlier one if the collection does. It is far cheaper than a listing."""

    async def collections(self, tenant: str) -> list[str]:
        """Those in which the tenant has a document."""


async def read_value(store: Documents, key: DocumentKey) -> bytes | None:
    document = await store.read_document(key)
    return document.value if document else None


async def change_document(store: Documents, key: DocumentKey, edit: Callable[[bytes | None], bytes]) -> None:
    """Loses no other writer's change: `edit` is called again if one was first."""
    while True:
        stored = await store.read_document(key)
        value, version = (stored.value, stored.version) if stored else (None, ABSENT)
        with suppress(Outdated):
            return await store.write_document(key, edit(value), version)


async def all_documents(
    store: Documents, tenant: str, collection: str, prefix: str = ""
) -> AsyncIterator[Document]:
    """Deleting them on the way is safe."""
    after = ""
    while page := await store.list_documents(tenant, collection, prefix, after, _PAGE):
        for document in page:
            yield document
        after = page[-1].key.name
