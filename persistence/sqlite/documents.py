"""Documents. Each call runs on a worker's thread, inside its transaction."""

from sqlite3 import Connection

from msgspec.structs import astuple

from persistence.documents import ABSENT, Document, DocumentKey
from persistence.errors import Outdated
from persistence.logs import MAX_PAGE_BYTES

_KEYED = "tenant = ? AND collection = ? AND name = ?"


def read(db: Connection, key: DocumentKey) -> Document | None:
    row = db.execute(f"SELECT value, version FROM documents WHERE {_KEYED}", astuple(key)).fetchone()
    return Document(key, *row) if row else None


def write(db: Connection, key: DocumentKey, value: bytes, if_version: int | None) -> None:
    _require_version(db, key, if_version)
    [(version,)] = db.execute(
        "INSERT INTO tenants (name, epoch) VALUES (?, 1)"
        " ON CONFLICT DO UPDATE SET epoch = epoch + 1 RETURNING epoch",
        (key.tenant,),
    )
    db.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?, ?, ?)", (*astuple(key), version, value))


def delete(db: Connection, key: DocumentKey, if_version: int | None) -> None:
    _require_version(db, key, if_version)
    db.execute(f"DELETE FROM documents WHERE {_KEYED}", astuple(key))


def page(db: Connection, tenant: str, collection: str, prefix: str, after: str, limit: int) -> list[Document]:
    # No UTF-8 text has the byte FF, so it sorts after every name with the prefix.
    rows = db.execute(
        "SELECT name, value, version FROM documents WHERE tenant = ?1 AND collection = ?2"
        " AND name >= max(?3, ?4) AND name != ?4 AND name < ?3 || x'ff' ORDER BY name LIMIT ?5",
        (tenant, collection, prefix, after, limit),
    )
    documents, size = [], 0
    for name, value, version in rows:
        documents.append(Document(DocumentKey(tenant, collection, name), value, version))
        if (size := size + len(value)) >= MAX_PAGE_BYTES:
            break
    return documents


def revision(db: Connection, tenant: str, collection: str) -> object:
    query = "SELECT count(*), max(version) FROM documents WHERE tenant = ? AND collection = ?"
    return db.execute(query, (tenant, collection)).fetchone()


def collections(db: Connection, tenant: str) -> list[str]:
    query = "SELECT DISTINCT collection FROM documents WHERE tenant = ? ORDER BY collection"
    return [collection for (collection,) in db.execute(query, (tenant,))]


def _require_version(db: Connection, key: DocumentKey, version: int | None) -> None:
    row = db.execute(f"SELECT version FROM documents WHERE {_KEYED}", astuple(key)).fetchone()
    if version not in (None, row[0] if row else ABSENT):
        raise Outdated
