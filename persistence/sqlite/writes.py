"""The store's changes. Each runs on the writer's thread, and refuses before it writes anything."""

from collections.abc import Mapping
from contextlib import suppress
from sqlite3 import Connection

from persistence.actors import MAX_MAILBOX_BYTES, SETTINGS, AccountRate, Commit, Lease, Post
from persistence.address import SESSION, Address
from persistence.errors import (
    ActorBusy,
    ActorExists,
    LeaseLost,
    MailboxFull,
    OtherAgent,
    Outdated,
    Refusal,
    UnknownActor,
)
from persistence.logs import FEED_RETENTION_MS
from persistence.references import MAX_REFERENCE_BYTES, size_of
from persistence.sqlite import catalog, counters, ledger
from persistence.sqlite.reads import ActorRow, check_rate, existing, find, now_ms, receipt_of, record_of


def post(db: Connection, address: Address, mail: Post) -> int:
    actor = find(db, address)
    if actor is None:
        if mail.agent is None:
            raise UnknownActor
    elif not _admits(db, actor, mail):
        return actor.last_seq
    objects = ledger.reserved_in(db, address.tenant, actor and actor.id, (mail.body, *mail.records.values()))
    if mail.account_rate:
        check_rates(db, address.tenant, mail.per_minute, mail.account_rate)
        counters.count_post(db, address.tenant, mail.account_rate)
    if mail.per_minute is not None:
        _count_post(db, address.tenant, mail.per_minute)
    moves = not (actor and mail.control) and (mail.labels or address.kind == SESSION)
    actor = actor or create(db, address, mail.agent or "", ephemeral=mail.ephemeral)
    if moves:
        catalog.move_to_front(db, actor.id, defaults=mail.labels)

    now, position = now_ms(), actor.last_position + 1
    db.execute(
        "INSERT INTO mail VALUES (?, ?, ?, ?, ?)", (actor.id, position, mail.id, mail.control, mail.payload)
    )
    add_body(db, actor.id, position, mail.body)
    ledger.forget(db, address.tenant, objects)
    if mail.id is not None:
        db.execute("INSERT INTO receipts VALUES (?, ?, x'')", (actor.id, mail.id))
    for key in mail.dedup_keys:
        db.execute("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", (actor.id, key, b"seen"))
    count, size = (0, 0) if mail.control else (1, len(mail.payload) + size_of(mail.body))
    db.execute(
        "UPDATE actors SET last_position = ?, pending = pending + ?, pending_bytes = pending_bytes + ?"
        " WHERE id = ?",
        (position, count, size, actor.id),
    )
    put_records(db, address.tenant, actor.id, mail.records)
    db.execute(
        "INSERT INTO schedule (actor, tenant, chore, due_ms, urgent) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE"
        " SET due_ms = min(due_ms, excluded.due_ms), urgent = urgent OR excluded.urgent WHERE epoch IS NULL",
        (actor.id, address.tenant, address.kind != SESSION, now, mail.control),
    )
    return actor.last_seq


def _admits(db: Connection, actor: ActorRow, mail: Post) -> bool:
    """False for a duplicate."""
    if mail.only_if_new:
        raise ActorExists
    catalog.require_owner(db, actor.id, mail.only_for_owner)
    if any(
        key is not None and receipt_of(db, actor.id, key) is not None for key in (mail.id, *mail.dedup_keys)
    ):
        return False
    if mail.agent not in (None, actor.agent):
        raise OtherAgent(actor.agent)
    if mail.only_if_idle and (actor.busy or actor.pending):
        raise ActorBusy
    if mail.limit is not None and (actor.pending >= mail.limit or actor.pending_bytes >= MAX_MAILBOX_BYTES):
        raise MailboxFull
    return True


def withdraw(db: Connection, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
    actor = existing(db, address)
    row = db.execute("SELECT position FROM mail WHERE actor = ? AND id = ?", (actor.id, mail_id)).fetchone()
    if row:
        _consume(db, address.tenant, actor.id, {row[0]: receipt})
        post(db, address, Post(notice, control=True))
    return row is not None


def configure(
    db: Connection,
    address: Address,
    agent: str,
    settings: bytes,
    replacing: bytes | None,
    labels: Mapping[str, str],
    only_for_owner: str | None,
) -> None:
    if actor := find(db, address):
        catalog.require_owner(db, actor.id, only_for_owner)
    if (record_of(db, actor.id, SETTINGS) if actor else None) != replacing:
        raise Outdated
    actor = actor or create(db, address, agent)
    db.execute("UPDATE actors SET agent = ? WHERE id = ?", (agent, actor.id))
    catalog.move_to_front(db, actor.id, labels=labels)
    put_records(db, address.tenant, actor.id, {SETTINGS: settings})


def commit(db: Connection, lease: Lease, change: Commit) -> int:
    actor = find(db, lease.address)
    if actor and actor.commit_epoch == lease.epoch and change.number <= (actor.commit_number or 0):
        return actor.last_position
    if not actor or not actor.is_held_by(lease) or actor.last_seq != change.after_seq:
        raise LeaseLost
    if change.defer_to_controls and _has_control_after(db, actor, change.seen):
        raise Outdated
    for position in change.consumed:
        if not db.execute(
            "SELECT 1 FROM mail WHERE actor = ? AND position = ?", (actor.id, position)
        ).fetchone():
            raise Outdated
    tenant = lease.address.tenant
    objects = ledger.reserved_in(db, tenant, actor.id, (*change.entries, *change.records.values()))

    ledger.forget(db, tenant, objects)
    _consume(db, tenant, actor.id, change.consumed)
    for key in change.expired_keys:
        db.execute("DELETE FROM receipts WHERE actor = ? AND id = ?", (actor.id, key))
    db.executemany(
        "INSERT INTO log VALUES (?, ?, ?)",
        [(actor.id, seq, entry) for seq, entry in enumerate(change.entries, actor.last_seq + 1)],
    )
    db.execute(
        "UPDATE actors SET state = ?, busy = ?, last_seq = last_seq + ?, commit_epoch = ?, commit_number = ?,"
        " updated_ms = coalesce(?, updated_ms) WHERE id = ?",
        (
            change.state,
            change.busy,
            len(change.entries),
            lease.epoch,
            change.number,
            now_ms() if change.entries else None,
            actor.id,
        ),
    )
    if change.entries and not change.busy and lease.address.kind == SESSION:
        catalog.move_to_front(db, actor.id, labels=change.labels)
    else:
        catalog.set_labels(db, actor.id, change.labels)
    put_records(db, tenant, actor.id, change.records)
    counters.add_counts(db, tenant, change.day, change.counts)
    counters.add_shares(db, tenant, change.day, change.shares)
    counters.add_counts(db, tenant, change.month, change.month_counts)
    for seq in change.feed:
        _add_to_feed(db, tenant, actor.id, seq)
    if change.release:
        _release(db, actor, change)
    for address, mail in change.sends:
        with suppress(Refusal):
            post(db, address, mail)
    return existing(db, lease.address).last_position if change.sends else actor.last_position


def _release(db: Connection, actor: ActorRow, change: Commit) -> None:
    wake_after_s = 0 if actor.last_position > change.seen else change.wake_after_s
    if wake_after_s is None:
        db.execute("DELETE FROM schedule WHERE actor = ?", (actor.id,))
    else:
        now = now_ms()
        deadline_ms = None if change.deadline_after_s is None else now + round(change.deadline_after_s * 1000)
        db.execute(
            "UPDATE schedule SET epoch = NULL, slot = 0, due_ms = ?, urgent = ?, deadline_ms = ?"
            " WHERE actor = ?",
            (
                now + round(wake_after_s * 1000),
                _has_control_after(db, actor, change.seen),
                deadline_ms,
                actor.id,
            ),
        )


def create(db: Connection, address: Address, agent: str, *, ephemeral: bool = False) -> ActorRow:
    now = now_ms()
    db.execute("INSERT OR IGNORE INTO tenants (name) VALUES (?)", (address.tenant,))
    db.execute(
        "INSERT INTO actors (tenant, kind, name, agent, scratch, created_ms, updated_ms)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        (address.tenant, address.kind, address.name, agent, ephemeral, now, now),
    )
    return existing(db, address)


def check_rates(
    db: Connection, tenant: str, per_minute: int | None, account_rate: AccountRate | None
) -> None:
    if account_rate:
        counters.check_rate(db, tenant, account_rate)
    if per_minute is not None:
        check_rate(db, tenant, per_minute)


def _count_post(db: Connection, tenant: str, per_minute: int) -> None:
    check_rate(db, tenant, per_minute)
    [(number,)] = db.execute(
        "INSERT INTO tenants (name, posts) VALUES (?, 1)"
        " ON CONFLICT DO UPDATE SET posts = posts + 1 RETURNING posts",
        (tenant,),
    )
    db.execute("INSERT INTO recent_posts VALUES (?, ?, ?)", (tenant, number, now_ms()))
    db.execute("DELETE FROM recent_posts WHERE tenant = ? AND number <= ?", (tenant, number - per_minute))


def _add_to_feed(db: Connection, tenant: str, actor_id: int, seq: int) -> None:
    now = now_ms()
    [(end,)] = db.execute(
        "UPDATE tenants SET feed_end = feed_end + 1 WHERE name = ? RETURNING feed_end", (tenant,)
    )
    db.execute("INSERT INTO feed VALUES (?, ?, ?, ?, ?)", (tenant, end, now, actor_id, seq))
    # Dropping up to two for each one added keeps up with any rate, at a constant cost.
    db.execute(
        "DELETE FROM feed WHERE tenant = ?1 AND at_ms < ?2"
        " AND position <= (SELECT min(position) + 1 FROM feed WHERE tenant = ?1)",
        (tenant, now - FEED_RETENTION_MS),
    )


def _has_control_after(db: Connection, actor: ActorRow, position: int) -> bool:
    query = "SELECT 1 FROM mail WHERE actor = ? AND position > ? AND control"
    return actor.last_position > position and db.execute(query, (actor.id, position)).fetchone() is not None


def _consume(db: Connection, tenant: str, actor_id: int, receipts: Mapping[int, bytes]) -> None:
    for position, receipt in receipts.items():
        [(mail_id, control, size)] = db.execute(
            "DELETE FROM mail WHERE actor = ? AND position = ? RETURNING id, control, length(payload)",
            (actor_id, position),
        )
        for body_size, start in db.execute(
            "DELETE FROM bodies WHERE actor = ? AND position = ? RETURNING size, substr(body, 1, ?)",
            (actor_id, position, MAX_REFERENCE_BYTES),
        ).fetchall():
            size += body_size
            ledger.discard(db, tenant, [(start,)])
        if mail_id is not None:
            db.execute(
                "UPDATE receipts SET receipt = ? WHERE actor = ? AND id = ?", (receipt, actor_id, mail_id)
            )
        if not control:
            db.execute(
                "UPDATE actors SET pending = pending - 1, pending_bytes = pending_bytes - ? WHERE id = ?",
                (size, actor_id),
            )


def add_body(db: Connection, actor_id: int, position: int, body: bytes) -> None:
    if body:
        db.execute("INSERT INTO bodies VALUES (?, ?, ?, ?)", (actor_id, position, size_of(body), body))


def put_records(db: Connection, tenant: str, actor_id: int, records: Mapping[str, bytes]) -> None:
    for name, value in records.items():
        if not db.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", (actor_id, name, value)).rowcount:
            query = "SELECT substr(value, 1, ?) FROM records WHERE actor = ? AND name = ? AND length(value)"
            ledger.discard(db, tenant, db.execute(query, (MAX_REFERENCE_BYTES, actor_id, name)))
            db.execute("UPDATE records SET value = ? WHERE actor = ? AND name = ?", (value, actor_id, name))
