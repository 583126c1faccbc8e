"""A tenant's definitions as stored: in one document, so that a change is checked against them all."""

from datetime import datetime

import msgspec
from msgspec import Struct

from actors.conversation import Json
from gateway.config.ownership import Key
from persistence.documents import ABSENT, DocumentKey, Documents

COLLECTION = "definitions"


class Definition(Struct, frozen=True):
    kind: str
    name: str
    settings: Json
    """As they were written, but with each secret sealed."""
    version: int
    updated_at: datetime


class Definitions(Struct, frozen=True):
    latest_version: int = 0
    """All draw from one count, so that a version never comes back, even after a removal."""
    entries: tuple[Definition, ...] = ()

    @property
    def by_key(self) -> dict[Key, Definition]:
        return {Key(entry.kind, entry.name): entry for entry in self.entries}

    def without(self, key: Key) -> "Definitions":
        return Definitions(
            self.latest_version, tuple(one for one in self.entries if (one.kind, one.name) != key)
        )

    def including(self, new: Definition) -> "Definitions":
        return Definitions(new.version, (*self.without(Key(new.kind, new.name)).entries, new))


def document_of(tenant: str) -> DocumentKey:
    return DocumentKey(tenant, COLLECTION, "all")


async def read_definitions(store: Documents, tenant: str) -> tuple[Definitions, int]:
    """Also gives the document's version."""
    if not (document := await store.read_document(document_of(tenant))):
        return Definitions(), ABSENT
    return msgspec.json.decode(document.value, type=Definitions), document.version
