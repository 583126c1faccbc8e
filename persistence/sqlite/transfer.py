"""Moves actors out of the store and into it, for backups."""

import json
from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from persistence.address import SESSION, Address
from persistence.logs import FeedEntry
from persistence.references import size_of
from persistence.sqlite import ledger
from persistence.sqlite.counters import add_counts
from persistence.sqlite.reads import existing, head
from persistence.sqlite.rows import update_actor
from persistence.sqlite.writes import add_body, append_to_log, create, put_records
from persistence.transfer import Snapshot, StoredMail


def snapshot(db: Connection, address: Address, version: int) -> Snapshot:
    actor = existing(db, address)
    query = "SELECT position, body FROM bodies WHERE actor = ?"
    bodies = dict(db.execute(query, (actor.id,))) if version > 1 else {}
    query = "SELECT position, id, control, payload FROM mail WHERE actor = ? ORDER BY position"
    mail = [
        StoredMail(position, mail_id, bool(control), payload, bodies.get(position, b""))
        for position, mail_id, control, payload in db.execute(query, (actor.id,))
    ]
    receipts = dict(db.execute("SELECT id, receipt FROM receipts WHERE actor = ?", (actor.id,)))
    records = [name for (name,) in db.execute("SELECT name FROM records WHERE actor = ?", (actor.id,))]
    due_ms = actor.due_ms if actor.lease_epoch is None else 0
    return Snapshot(head(db, address), actor.last_position, due_ms, mail, receipts, records)


def load_actor(db: Connection, address: Address, saved: Snapshot) -> None:
    was = saved.head
    bodies = [mail.body for mail in saved.mail]
    ledger.forget(db, address.tenant, ledger.reserved_in(db, address.tenant, None, bodies))
    actor = create(db, address, was.agent, ephemeral=was.ephemeral)
    size = sum(len(mail.payload) + size_of(mail.body) for mail in saved.mail if not mail.control)
    db.execute(
        "UPDATE actors SET state = ?, busy = ?, pending = ?, pending_bytes = ?, last_position = ?,"
        " created_ms = ?, updated_ms = ?, recent_ms = ?, labels = ? WHERE id = ?",
        (
            was.state,
            was.busy,
            was.pending,
            size,
            saved.last_position,
            was.created_ms,
            was.updated_ms,
            was.recent_ms or was.updated_ms,
            json.dumps(was.labels),
            actor.id,
        ),
    )
    db.executemany(
        "INSERT INTO mail VALUES (?, ?, ?, ?, ?)",
        [(actor.id, m.position, m.id, m.control, m.payload) for m in saved.mail],
    )
    for mail in saved.mail:
        add_body(db, actor.id, mail.position, mail.body)
    db.executemany(
        "INSERT INTO receipts VALUES (?, ?, ?)", [(actor.id, *pair) for pair in saved.receipts.items()]
    )
    if saved.due_ms is not None:
        db.execute(
            "INSERT INTO schedule (actor, tenant, chore, due_ms) VALUES (?, ?, ?, ?)",
            (actor.id, address.tenant, address.kind != SESSION, saved.due_ms),
        )


def load_parts(
    db: Connection, address: Address, entries: Sequence[bytes], records: Mapping[str, bytes]
) -> None:
    actor = existing(db, address)
    objects = ledger.reserved_in(db, address.tenant, actor.id, (*entries, *records.values()))
    ledger.forget(db, address.tenant, objects)
    append_to_log(db, actor, entries)
    update_actor(db, actor.id, {"last_seq": actor.last_seq + len(entries)})
    put_records(db, address.tenant, actor.id, records)


def load_tenant(
    db: Connection,
    tenant: str,
    counts: Mapping[int, Mapping[str, int]],
    feed: Sequence[FeedEntry],
    feed_end: int,
) -> None:
    db.execute(
        "INSERT INTO tenants (name, feed_end) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET feed_end = ?2",
        (tenant, feed_end),
    )
    for day, of_day in counts.items():
        add_counts(db, tenant, day, of_day)
    db.executemany(
        "INSERT INTO feed SELECT ?1, ?2, ?3, coalesce(max(id), 0), ?4 FROM actors"
        " WHERE tenant = ?1 AND kind = ?5 AND name = ?6",
        [(tenant, entry.position, entry.at_ms, entry.seq, entry.kind, entry.name) for entry in feed],
    )
