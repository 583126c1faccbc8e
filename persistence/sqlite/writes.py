"""The store's changes. Each runs on the writer's thread, and refuses before it writes anything."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from sqlite3 import Connection

from persistence.sqlite.reads import ActorRow, existing, find, mail_of, now_ms, receipt_of, record_of
from persistence.store import (
    FORMAT_VERSION,
    MAX_MAILBOX_BYTES,
    MAX_URGENT_CLAIMS,
    SETTINGS,
    ActorBusy,
    Address,
    Commit,
    Grant,
    Inbox,
    Lease,
    LeaseLost,
    MailboxFull,
    OtherAgent,
    Outdated,
    Post,
    Refusal,
    UnknownActor,
)


def ping(db: Connection) -> None:
    # A real write, because a full disk lets an empty transaction through.
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def post(db: Connection, address: Address, mail: Post) -> int:
    actor = find(db, address)
    if actor is None:
        if mail.agent is None:
            raise UnknownActor
        actor = _create(db, address, mail.agent)
    elif mail.id is not None and receipt_of(db, actor.id, mail.id) is not None:
        return actor.last_seq
    elif mail.agent not in (None, actor.agent):
        raise OtherAgent(actor.agent)
    elif mail.only_if_idle and (actor.busy or actor.pending):
        raise ActorBusy
    elif mail.limit is not None and (actor.pending >= mail.limit or actor.pending_bytes >= MAX_MAILBOX_BYTES):
        raise MailboxFull

    now, position = now_ms(), actor.last_position + 1
    db.execute(
        "INSERT INTO mail VALUES (?, ?, ?, ?, ?)", (actor.id, position, mail.id, mail.control, mail.payload)
    )
    if mail.id is not None:
        db.execute("INSERT INTO receipts VALUES (?, ?, x'')", (actor.id, mail.id))
    count, size = (0, 0) if mail.control else (1, len(mail.payload))
    db.execute(
        "UPDATE actors SET last_position = ?, pending = pending + ?, pending_bytes = pending_bytes + ?"
        " WHERE id = ?",
        (position, count, size, actor.id),
    )
    _put_records(db, actor.id, mail.records)
    db.execute(
        "INSERT INTO schedule (actor, tenant, due_ms, urgent) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET due_ms = min(due_ms, excluded.due_ms), urgent = urgent OR excluded.urgent WHERE epoch IS NULL",
        (actor.id, address.tenant, now, mail.control),
    )
    return actor.last_seq


def withdraw(db: Connection, address: Address, mail_id: str, receipt: bytes, notice: bytes) -> bool:
    actor = existing(db, address)
    row = db.execute("SELECT position FROM mail WHERE actor = ? AND id = ?", (actor.id, mail_id)).fetchone()
    if row:
        _consume(db, actor.id, {row[0]: receipt})
        post(db, address, Post(notice, control=True))
    return row is not None


def configure(db: Connection, address: Address, agent: str, settings: bytes, replacing: bytes | None) -> None:
    actor = find(db, address)
    if (record_of(db, actor.id, SETTINGS) if actor else None) != replacing:
        raise Outdated
    actor = actor or _create(db, address, agent)
    db.execute("UPDATE actors SET agent = ?, updated_ms = ? WHERE id = ?", (agent, now_ms(), actor.id))
    _put_records(db, actor.id, {SETTINGS: settings})


def erase(db: Connection, address: Address) -> None:
    actor = existing(db, address)
    for table in ("schedule", "mail", "receipts", "log", "records"):
        db.execute(f"DELETE FROM {table} WHERE actor = ?", (actor.id,))
    db.execute("DELETE FROM actors WHERE id = ?", (actor.id,))


def claim(db: Connection, room: int, ttl_s: float) -> list[Grant]:
    now = now_ms()
    expiry = now + round(ttl_s * 1000)
    grants: list[Grant] = []
    while len(grants) < room and (tenants := _tenants_in_turn(db, now, room - len(grants))):
        share = (room - len(grants)) // len(tenants)
        for tenant in tenants:
            due = db.execute(
                "SELECT actor FROM schedule WHERE tenant = ? AND due_ms <= ? ORDER BY due_ms LIMIT ?",
                (tenant, now, share),
            ).fetchall()
            grants += [_grant(db, actor_id, expiry, has_slot=True) for (actor_id,) in due]
            db.execute(
                "UPDATE tenants SET served_at = (SELECT max(served_at) + 1 FROM tenants) WHERE name = ?",
                (tenant,),
            )
    urgent = db.execute(
        "SELECT actor FROM schedule WHERE urgent ORDER BY due_ms LIMIT ?", (MAX_URGENT_CLAIMS,)
    ).fetchall()
    return grants + [_grant(db, actor_id, expiry, has_slot=False) for (actor_id,) in urgent]


def renew(db: Connection, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
    found = [(find(db, lease.address), lease) for lease in leases]
    held = [actor if actor and actor.is_held_by(lease) else None for actor, lease in found]
    expiry = now_ms() + round(ttl_s * 1000)
    db.executemany(
        "UPDATE schedule SET due_ms = ? WHERE actor = ?", [(expiry, actor.id) for actor in held if actor]
    )
    return [actor.last_position if actor else None for actor in held]


def commit(db: Connection, lease: Lease, change: Commit) -> int:
    actor = find(db, lease.address)
    if actor and (actor.commit_epoch, actor.commit_number) == (lease.epoch, change.number):
        return actor.last_position
    if not actor or not actor.is_held_by(lease):
        raise LeaseLost
    if change.defer_to_controls and _has_control_after(db, actor, change.seen):
        raise Outdated
    for position in change.consumed:
        if not db.execute(
            "SELECT 1 FROM mail WHERE actor = ? AND position = ?", (actor.id, position)
        ).fetchone():
            raise Outdated

    _consume(db, actor.id, change.consumed)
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
    _put_records(db, actor.id, change.records)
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
        db.execute(
            "UPDATE schedule SET epoch = NULL, due_ms = ?, urgent = ? WHERE actor = ?",
            (now_ms() + round(wake_after_s * 1000), _has_control_after(db, actor, change.seen), actor.id),
        )


def _create(db: Connection, address: Address, agent: str) -> ActorRow:
    now = now_ms()
    db.execute("INSERT OR IGNORE INTO tenants (name) VALUES (?)", (address.tenant,))
    db.execute(
        "INSERT INTO actors (tenant, kind, name, agent, created_ms, updated_ms) VALUES (?, ?, ?, ?, ?, ?)",
        (address.tenant, address.kind, address.name, agent, now, now),
    )
    return existing(db, address)


def _tenants_in_turn(db: Connection, now: int, limit: int) -> list[str]:
    query = (
        "SELECT name FROM tenants WHERE EXISTS (SELECT 1 FROM schedule WHERE tenant = name AND due_ms <= ?)"
        " ORDER BY served_at LIMIT ?"
    )
    return [name for (name,) in db.execute(query, (now, limit))]


def _grant(db: Connection, actor_id: int, expiry: int, *, has_slot: bool) -> Grant:
    tenant, kind, name, agent, last_position, state = db.execute(
        "SELECT tenant, kind, name, agent, last_position, state FROM actors WHERE id = ?", (actor_id,)
    ).fetchone()
    [(epoch,)] = db.execute("UPDATE tenants SET epoch = epoch + 1 WHERE name = ? RETURNING epoch", (tenant,))
    db.execute(
        "UPDATE schedule SET epoch = ?, due_ms = ?, urgent = 0 WHERE actor = ?", (epoch, expiry, actor_id)
    )
    inbox = Inbox(mail_of(db, actor_id, 0), last_position, agent, record_of(db, actor_id, SETTINGS))
    return Grant(Lease(Address(tenant, name, kind), epoch), actor_id, state, inbox, has_slot)


def _has_control_after(db: Connection, actor: ActorRow, position: int) -> bool:
    query = "SELECT 1 FROM mail WHERE actor = ? AND position > ? AND control"
    return actor.last_position > position and db.execute(query, (actor.id, position)).fetchone() is not None


def _consume(db: Connection, actor_id: int, receipts: Mapping[int, bytes]) -> None:
    for position, receipt in receipts.items():
        [(mail_id, control, size)] = db.execute(
            "DELETE FROM mail WHERE actor = ? AND position = ? RETURNING id, control, length(payload)",
            (actor_id, position),
        )
        if mail_id is not None:
            db.execute(
                "UPDATE receipts SET receipt = ? WHERE actor = ? AND id = ?", (receipt, actor_id, mail_id)
            )
        if not control:
            db.execute(
                "UPDATE actors SET pending = pending - 1, pending_bytes = pending_bytes - ? WHERE id = ?",
                (size, actor_id),
            )


def _put_records(db: Connection, actor_id: int, records: Mapping[str, bytes]) -> None:
    for name, value in records.items():
        db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (actor_id, name, value))
