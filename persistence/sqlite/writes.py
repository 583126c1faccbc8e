"""The store's changes. Each runs on the writer's thread, and refuses before it writes anything."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from sqlite3 import Connection
from typing import NamedTuple

from persistence.actors import MAX_MAILBOX_BYTES, SETTINGS, Commit, Lease, Post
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
from persistence.sqlite import catalog, counters, ledger, rates
from persistence.sqlite.reads import FEED_END, ActorRow, existing, find, now_ms, receipt_of, record_of
from persistence.sqlite.rows import insert, update_actor


class _Waiting(NamedTuple):
    position: int
    id: str | None
    control: bool
    size: int
    body_start: bytes | None


def post(db: Connection, address: Address, mail: Post) -> int:
    actor, is_added = add_mail(db, address, mail)
    if is_added:
        make_due(db, address, actor.id, urgent=mail.control)
    return actor.last_seq


def add_mail(db: Connection, address: Address, mail: Post) -> tuple[ActorRow, bool]:
    """Gives the actor as it was before, and false for a duplicate."""
    actor = find(db, address)
    if actor is None:
        if mail.agent is None:
            raise UnknownActor
    elif not _admits(db, actor, mail):
        return actor, False
    objects = ledger.reserved_in(db, address.tenant, actor and actor.id, (mail.body, *mail.records.values()))
    rates.count_post(db, address.tenant, mail.per_minute, mail.account_rate)

    moves = not (actor and mail.control) and bool(mail.labels or address.kind == SESSION)
    actor = actor or create(db, address, mail.agent or "", ephemeral=mail.ephemeral)
    position = actor.last_position + 1
    db.execute(
        "INSERT INTO mail VALUES (?, ?, ?, ?, ?)", (actor.id, position, mail.id, mail.control, mail.payload)
    )
    add_body(db, actor.id, position, mail.body)
    ledger.forget(db, address.tenant, objects)
    if mail.id is not None:
        db.execute("INSERT INTO receipts VALUES (?, ?, x'')", (actor.id, mail.id))
    for key in mail.dedup_keys:
        db.execute("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", (actor.id, key, b"seen"))
    columns = {"last_position": position}
    if not mail.control:
        size = len(mail.payload) + size_of(mail.body)
        columns |= {"pending": actor.pending + 1, "pending_bytes": actor.pending_bytes + size}
    update_actor(db, actor.id, columns, to_front=moves, default_labels=mail.labels if moves else {})
    put_records(db, address.tenant, actor.id, mail.records)
    return actor, True


def make_due(db: Connection, address: Address, actor_id: int, *, urgent: bool) -> None:
    db.execute(
        "INSERT INTO schedule (actor, tenant, chore, due_ms, urgent) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE"
        " SET due_ms = min(due_ms, excluded.due_ms), urgent = urgent OR excluded.urgent WHERE epoch IS NULL",
        (actor_id, address.tenant, address.kind != SESSION, now_ms(), urgent),
    )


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
        mail = _waiting(db, actor.id, row[0])
        _consume(db, address.tenant, actor.id, mail, receipt)
        update_actor(db, actor.id, _pending_without(actor, [mail]))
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
    update_actor(db, actor.id, {"agent": agent}, to_front=True, labels=labels)
    put_records(db, address.tenant, actor.id, {SETTINGS: settings})


def commit(db: Connection, lease: Lease, change: Commit) -> int:
    actor = find(db, lease.address)
    if actor and actor.commit_epoch == lease.epoch and change.number <= (actor.commit_number or 0):
        return actor.last_position
    if not actor or not actor.is_held_by(lease) or actor.last_seq != change.after_seq:
        raise LeaseLost
    if change.defer_to_controls and _has_control_after(db, actor, change.seen):
        raise Outdated
    consumed = [_waiting(db, actor.id, position) for position in change.consumed]
    tenant = lease.address.tenant
    objects = ledger.reserved_in(db, tenant, actor.id, (*change.entries, *change.records.values()))

    ledger.forget(db, tenant, objects)
    for mail in consumed:
        _consume(db, tenant, actor.id, mail, change.consumed[mail.position])
    for key in change.expired_keys:
        db.execute("DELETE FROM receipts WHERE actor = ? AND id = ?", (actor.id, key))
    append_to_log(db, actor, change.entries)
    columns = {
        "state": change.state,
        "busy": change.busy,
        "last_seq": actor.last_seq + len(change.entries),
        "commit_epoch": lease.epoch,
        "commit_number": change.number,
        **_pending_without(actor, consumed),
    }
    if change.entries:
        columns["updated_ms"] = now_ms()
    moves = bool(change.entries) and not change.busy and lease.address.kind == SESSION
    update_actor(db, actor.id, columns, to_front=moves, labels=change.labels)
    put_records(db, tenant, actor.id, change.records)
    counters.add_counts(db, tenant, change.day, change.counts)
    counters.add_shares(db, tenant, change.day, change.shares)
    counters.add_counts(db, tenant, change.month, change.month_counts)
    for seq in change.feed:
        _add_to_feed(db, tenant, actor.id, seq)
    if change.release:
        _release(db, actor, change)
    for address, sent in change.sends:
        with suppress(Refusal):
            post(db, address, sent)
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


def append_to_log(db: Connection, actor: ActorRow, entries: Sequence[bytes]) -> None:
    insert(db, "log", [(actor.id, seq, entry) for seq, entry in enumerate(entries, actor.last_seq + 1)])


def _add_to_feed(db: Connection, tenant: str, actor_id: int, seq: int) -> None:
    now = now_ms()
    db.execute(f"INSERT INTO feed VALUES (?1, {FEED_END} + 1, ?2, ?3, ?4)", (tenant, now, actor_id, seq))
    # Dropping up to two for each one added keeps up with any rate, at a constant cost.
    db.execute(
        "DELETE FROM feed WHERE tenant = ?1 AND at_ms < ?2"
        " AND position <= (SELECT min(position) + 1 FROM feed WHERE tenant = ?1)",
        (tenant, now - FEED_RETENTION_MS),
    )


def _has_control_after(db: Connection, actor: ActorRow, position: int) -> bool:
    query = "SELECT 1 FROM mail WHERE actor = ? AND position > ? AND control"
    return actor.last_position > position and db.execute(query, (actor.id, position)).fetchone() is not None


def _waiting(db: Connection, actor_id: int, position: int) -> _Waiting:
    row = db.execute(
        "SELECT position, id, control, length(payload) + coalesce(size, 0), substr(body, 1, ?)"
        " FROM mail LEFT JOIN bodies USING (actor, position) WHERE actor = ? AND position = ?",
        (MAX_REFERENCE_BYTES, actor_id, position),
    ).fetchone()
    if not row:
        raise Outdated
    return _Waiting(*row)


def _consume(db: Connection, tenant: str, actor_id: int, mail: _Waiting, receipt: bytes) -> None:
    db.execute("DELETE FROM mail WHERE actor = ? AND position = ?", (actor_id, mail.position))
    if mail.body_start:
        db.execute("DELETE FROM bodies WHERE actor = ? AND position = ?", (actor_id, mail.position))
        ledger.discard(db, tenant, [(mail.body_start,)])
    if mail.id is not None:
        db.execute("UPDATE receipts SET receipt = ? WHERE actor = ? AND id = ?", (receipt, actor_id, mail.id))


def _pending_without(actor: ActorRow, consumed: Sequence[_Waiting]) -> dict[str, int]:
    sizes = [mail.size for mail in consumed if not mail.control]
    return {"pending": actor.pending - len(sizes), "pending_bytes": actor.pending_bytes - sum(sizes)}


def add_body(db: Connection, actor_id: int, position: int, body: bytes) -> None:
    if body:
        db.execute("INSERT INTO bodies VALUES (?, ?, ?, ?)", (actor_id, position, size_of(body), body))


def put_records(db: Connection, tenant: str, actor_id: int, records: Mapping[str, bytes]) -> None:
    for name, value in records.items():
        if not db.execute("INSERT OR IGNORE INTO records VALUES (?, ?, ?)", (actor_id, name, value)).rowcount:
            query = "SELECT substr(value, 1, ?) FROM records WHERE actor = ? AND name = ? AND length(value)"
            ledger.discard(db, tenant, db.execute(query, (MAX_REFERENCE_BYTES, actor_id, name)))
            db.execute("UPDATE records SET value = ? WHERE actor = ? AND name = ?", (value, actor_id, name))
