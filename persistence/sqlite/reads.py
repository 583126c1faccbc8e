"""The store's queries. Each runs on a worker's thread, inside its transaction."""

import time
from collections.abc import Iterable
from sqlite3 import Connection
from typing import Any, NamedTuple

import msgspec

from persistence.actors import SETTINGS, ActorSummary, Inbox, Lease, Mail
from persistence.address import Address
from persistence.errors import LeaseLost, UnknownActor
from persistence.logs import MAX_PAGE_BYTES, FeedEntry, FeedPage, LogPage, page_of

_NAMED = "tenant = ? AND kind = +? AND name = ?"
"""Without the plus, SQLite plans the query anew on each call, to see whether an index of sessions fits."""
FEED_END = (
    "max(coalesce((SELECT max(position) FROM feed WHERE tenant = ?1), 0),"
    " coalesce((SELECT feed_end FROM tenants WHERE name = ?1), 0))"
)


class ActorRow(NamedTuple):
    id: int
    agent: str
    busy: bool
    pending: int
    pending_bytes: int
    last_seq: int
    last_position: int
    commit_epoch: int | None
    commit_number: int | None
    lease_epoch: int | None
    due_ms: int | None

    def is_held_by(self, lease: Lease) -> bool:
        return self.lease_epoch == lease.epoch and self.due_ms is not None and self.due_ms > now_ms()


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def find(db: Connection, address: Address) -> ActorRow | None:
    row = db.execute(
        "SELECT id, agent, busy, pending, pending_bytes, last_seq, last_position, commit_epoch,"
        " commit_number, epoch, due_ms FROM actors LEFT JOIN schedule ON actor = id"
        f" WHERE actors.{_NAMED}",
        (address.tenant, address.kind, address.name),
    ).fetchone()
    return ActorRow(*row) if row else None


def existing(db: Connection, address: Address) -> ActorRow:
    if actor := find(db, address):
        return actor
    raise UnknownActor


def head(db: Connection, address: Address) -> ActorSummary:
    if found := heads_from(
        db, f"SELECT * FROM actors WHERE {_NAMED}", address.tenant, address.kind, address.name
    ):
        return found[0]
    raise UnknownActor


def heads(db: Connection, tenant: str, kind: str, after: str, limit: int) -> list[ActorSummary]:
    query = "SELECT * FROM actors WHERE tenant = ? AND kind = ? AND name > ? ORDER BY name LIMIT ?"
    return heads_from(db, query, tenant, kind, after, limit)


def count(db: Connection, tenant: str, kind: str) -> int:
    [(actors,)] = db.execute("SELECT count(*) FROM actors WHERE tenant = ? AND kind = ?", (tenant, kind))
    return int(actors)


def heads_from(db: Connection, query: str, *parameters: object) -> list[ActorSummary]:
    cursor = db.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [_head(dict(zip(names, row, strict=True))) for row in cursor]


def _head(row: dict[str, Any]) -> ActorSummary:
    """Its columns go by name, since a file of format 1 lacks the last ones."""
    return ActorSummary(
        row["name"],
        row["agent"],
        row["state"],
        bool(row["busy"]),
        bool(row["scratch"]),
        row["pending"],
        row["last_seq"],
        row["created_ms"],
        row["updated_ms"],
        labels=msgspec.json.decode(row.get("labels", "{}")),
        recent_ms=row.get("recent_ms") or row["updated_ms"],
    )


def inbox(db: Connection, lease: Lease, after: int) -> Inbox:
    actor = find(db, lease.address)
    if not actor or not actor.is_held_by(lease):
        raise LeaseLost
    settings = record_of(db, actor.id, SETTINGS)
    return Inbox(mail_of(db, actor.id, after), actor.last_position, actor.agent, settings)


def mail(db: Connection, address: Address) -> list[Mail]:
    return mail_of(db, existing(db, address).id, 0)


def mail_of(db: Connection, actor_id: int, after: int, limit: int | None = None) -> list[Mail]:
    query = "SELECT position, payload FROM mail WHERE actor = ? AND position > ? ORDER BY position"
    return [Mail(*row) for row in db.execute(f"{query} LIMIT {limit or -1}", (actor_id, after))]


def body(db: Connection, address: Address, position: int) -> bytes | None:
    query = "SELECT body FROM bodies WHERE actor = ? AND position = ?"
    return _blob(db, query, existing(db, address).id, position)


def log(db: Connection, address: Address, after: int, limit: int, max_bytes: int) -> LogPage:
    actor = existing(db, address)
    query = "SELECT entry FROM log WHERE actor = ? AND seq > ? ORDER BY seq LIMIT ?"
    return _page(actor, db.execute(query, (actor.id, after, limit)), max_bytes)


def log_backwards(db: Connection, address: Address, before: int, limit: int) -> LogPage:
    actor = existing(db, address)
    query = "SELECT entry FROM log WHERE actor = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
    return _page(actor, db.execute(query, (actor.id, before, limit)), MAX_PAGE_BYTES)


def _page(actor: ActorRow, rows: Iterable[tuple[bytes]], max_bytes: int) -> LogPage:
    return LogPage(actor.id, actor.last_seq, page_of((entry for (entry,) in rows), max_bytes))


def record(db: Connection, address: Address, name: str) -> bytes | None:
    return record_of(db, existing(db, address).id, name)


def record_of(db: Connection, actor_id: int, name: str) -> bytes | None:
    return _blob(db, "SELECT value FROM records WHERE actor = ? AND name = ?", actor_id, name)


def receipt(db: Connection, address: Address, mail_id: str) -> bytes | None:
    return receipt_of(db, existing(db, address).id, mail_id)


def receipt_of(db: Connection, actor_id: int, mail_id: str) -> bytes | None:
    return _blob(db, "SELECT receipt FROM receipts WHERE actor = ? AND id = ?", actor_id, mail_id)


def feed(db: Connection, tenant: str, after: int, limit: int, max_bytes: int) -> FeedPage:
    [(end, first)] = db.execute(f"SELECT {FEED_END}, min(position) FROM feed WHERE tenant = ?1", (tenant,))
    rows = db.execute(
        "SELECT position, at_ms, kind, name, feed.seq, entry FROM feed LEFT JOIN actors ON id = feed.actor"
        " LEFT JOIN log USING (actor, seq) WHERE feed.tenant = ? AND position > ? ORDER BY position LIMIT ?",
        (tenant, after, limit),
    )
    entries, read_to, size = [], end, 0
    for row in rows:
        read_to = row[0]
        if None not in row:  # Neither its actor nor its entry has been erased.
            entries.append(FeedEntry(*row))
            if (size := size + len(row[-1])) >= max_bytes:
                break
    return FeedPage(entries, read_to, first - 1 if first else end, end)


def counts(db: Connection, tenant: str, first_day: int, last_day: int) -> dict[int, dict[str, int]]:
    days: dict[int, dict[str, int]] = {}
    query = "SELECT day, name, count FROM counts WHERE tenant = ? AND day BETWEEN ? AND ?"
    for day, name, count in db.execute(query, (tenant, first_day, last_day)):
        days.setdefault(day, {})[name] = count
    return days


def tenants(db: Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM tenants")]


def kinds(db: Connection, tenant: str) -> list[str]:
    return [kind for (kind,) in db.execute("SELECT DISTINCT kind FROM actors WHERE tenant = ?", (tenant,))]


def _blob(db: Connection, query: str, *parameters: Any) -> bytes | None:
    row = db.execute(query, parameters).fetchone()
    return row[0] if row else None
