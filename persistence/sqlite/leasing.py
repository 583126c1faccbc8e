"""Claims, renewals and slots. Each runs on the writer's thread."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from sqlite3 import Connection

import msgspec

from persistence.actors import CLAIMED_MAIL, MAX_URGENT_CLAIMS, SETTINGS, Claim, Inbox, Lease, Offer, Post
from persistence.address import SESSION, Address
from persistence.errors import LeaseLost
from persistence.sqlite import writes
from persistence.sqlite.reads import find, mail_of, now_ms
from persistence.sqlite.rows import as_json


def claim(
    db: Connection, room: int, ttl_s: float, slots: Mapping[str, int], *, background: bool = True
) -> list[Claim]:
    now = now_ms()
    expiry = now + round(ttl_s * 1000)
    claims = _claim_sessions(db, room, slots, now, expiry) if room else []
    # Each tenant's first background actor (the column `chore`) goes before any tenant's second.
    urgent = db.execute(
        "SELECT actor, 0 AS place, due_ms FROM schedule WHERE urgent AND NOT chore"
        " UNION ALL SELECT actor, row_number() OVER (PARTITION BY tenant ORDER BY due_ms), due_ms"
        " FROM schedule WHERE chore AND ?1 AND due_ms <= ?2"
        " UNION ALL SELECT actor, 0, due_ms FROM schedule WHERE ?1 AND deadline_ms <= ?2 AND NOT urgent"
        " ORDER BY place, due_ms LIMIT ?3",
        (background, now, MAX_URGENT_CLAIMS),
    )
    return claims + [_lease(db, actor_id, expiry, has_slot=False) for actor_id, *_ in urgent.fetchall()]


def post_and_claim(
    db: Connection, address: Address, mail: Post, offer: Offer | None
) -> tuple[int, Claim | None]:
    actor, is_added = writes.add_mail(db, address, mail)
    if not is_added:
        return actor.last_seq, None
    now = now_ms()
    if offer and actor.due_ms is None and _has_spare_slot(db, address.tenant, offer.slots, now):
        return actor.last_seq, _lease(db, actor.id, now + round(offer.ttl_s * 1000), has_slot=True)
    writes.make_due(db, address, actor.id, urgent=mail.control)
    return actor.last_seq, None


def _claim_sessions(
    db: Connection, room: int, slots: Mapping[str, int], now: int, expiry: int
) -> list[Claim]:
    query = "SELECT name FROM tenants WHERE due_ms <= ? ORDER BY served_at"
    if not (in_turn := [name for (name,) in db.execute(query, (now,))]):
        return []
    claims: list[Claim] = []
    while in_turn and len(claims) < room:
        share, wanting_more = max(1, (room - len(claims)) // len(in_turn)), []
        for tenant in in_turn:
            allowed = min(share, room - len(claims))
            if allowed and tenant in slots:
                allowed = min(allowed, slots[tenant] - _slots_in_use(db, tenant, now))
            if allowed > 0 and (due := _due_sessions(db, tenant, allowed, now)):
                claims += [_lease(db, actor_id, expiry, has_slot=True) for actor_id in due]
                wanting_more += [tenant] if len(due) == share else []
        in_turn = wanting_more
    earliest = "(SELECT min(due_ms) FROM schedule WHERE NOT chore AND tenant = name)"
    db.execute(
        f"UPDATE tenants SET due_ms = {earliest} WHERE due_ms <= ? AND due_ms IS NOT {earliest}", (now,)
    )
    return claims


def renew(db: Connection, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
    """Two statements for all of them, since after each one this thread must win the interpreter back."""
    now = now_ms()
    asked: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for index, lease in enumerate(leases):
        asked[lease.address.tenant][index] = lease.epoch
    [(actors, positions)] = db.execute(
        "SELECT json_group_array(actor), json_group_object(lease.key, last_position)"
        " FROM json_each(?) AS own CROSS JOIN json_each(own.value) AS lease"
        " CROSS JOIN schedule ON schedule.tenant = own.key AND epoch = lease.value"
        " CROSS JOIN actors ON actors.id = actor WHERE due_ms > ?",
        (as_json(asked), now),
    )
    db.execute(
        "UPDATE schedule SET due_ms = ? WHERE actor IN (SELECT value FROM json_each(?))",
        (now + round(ttl_s * 1000), actors),
    )
    return list(map(msgspec.json.decode(positions, type=dict[int, int]).get, range(len(leases))))


def take_slot(db: Connection, lease: Lease, limit: int) -> bool:
    free_slot(db, lease)
    if _slots_in_use(db, lease.address.tenant, now_ms()) >= limit:
        return False
    _set_slot(db, lease, held=True)
    return True


def free_slot(db: Connection, lease: Lease) -> None:
    _set_slot(db, lease, held=False)


def _set_slot(db: Connection, lease: Lease, *, held: bool) -> None:
    actor = find(db, lease.address)
    if not actor or not actor.is_held_by(lease):
        raise LeaseLost
    db.execute("UPDATE schedule SET slot = ? WHERE actor = ?", (held, actor.id))


def _slots_in_use(db: Connection, tenant: str, now: int) -> int:
    [(count,)] = db.execute(
        "SELECT count(*) FROM schedule INDEXED BY schedule_leases"
        " WHERE tenant = ? AND epoch IS NOT NULL AND slot AND due_ms > ?",
        (tenant, now),
    )
    return int(count)


def _has_spare_slot(db: Connection, tenant: str, limit: int | None, now: int) -> bool:
    """One that none of its sessions is waiting for."""
    return limit is None or (not _due_sessions(db, tenant, 1, now) and _slots_in_use(db, tenant, now) < limit)


def _due_sessions(db: Connection, tenant: str, limit: int, now: int) -> list[int]:
    query = (
        "SELECT actor FROM schedule WHERE NOT chore AND tenant = ? AND due_ms <= ? ORDER BY due_ms LIMIT ?"
    )
    return [actor_id for (actor_id,) in db.execute(query, (tenant, now, limit))]


def _lease(db: Connection, actor_id: int, expiry: int, *, has_slot: bool) -> Claim:
    """One that takes a slot sends its tenant to the back of the rotation."""
    tenant, kind, name, agent, last_position, state, epoch, served_at, settings = db.execute(
        "SELECT tenant, kind, actors.name, agent, last_position, state, epoch + 1, served_at, value"
        " FROM actors JOIN tenants ON tenants.name = tenant"
        " LEFT JOIN records ON actor = id AND records.name = ? WHERE id = ?",
        (SETTINGS, actor_id),
    ).fetchone()
    db.execute(
        "UPDATE tenants SET epoch = ?, served_at = ? WHERE name = ?",
        (epoch, time.time_ns() if has_slot else served_at, tenant),
    )
    db.execute(
        "INSERT OR REPLACE INTO schedule (actor, tenant, chore, due_ms, epoch, slot)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (actor_id, tenant, kind != SESSION, expiry, epoch, has_slot),
    )
    mail = mail_of(db, actor_id, 0, CLAIMED_MAIL if kind == SESSION else None)
    inbox = Inbox(mail, last_position, agent, settings)
    return Claim(Lease(Address(tenant, name, kind), epoch), actor_id, state, inbox, has_slot)
