"""Documents that a leaf keeps for a session, a job, a person or a tenant, and that are erased with it."""

import hashlib
from typing import Literal

from msgspec import Struct

from persistence.documents import DocumentKey, Documents, all_documents

COLLECTION = "belongings"


class Owner(Struct, frozen=True):
    kind: Literal["sender", "session", "job", "tenant"]
    name: str = ""

    @property
    def digest(self) -> str:
        """A sender's id can be any text, and one can be the start of another."""
        return hashlib.blake2b(f"{self.kind}:{self.name}".encode(), digest_size=16).hexdigest()


def belonging(tenant: str, owner_digest: str, topic: str) -> DocumentKey:
    return DocumentKey(tenant, COLLECTION, f"{owner_digest}/{topic}")


async def erase_belongings(store: Documents, tenant: str, owner: Owner) -> None:
    async for document in all_documents(store, tenant, COLLECTION, f"{owner.digest}/"):
        await store.delete_document(document.key)
