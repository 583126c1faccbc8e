"""Claims, renewals and slots. Each runs on the writer's thread."""

import time
from collections.abc import Mapping, Sequence
from sqlite3 import Connection

import msgspec
from msgspec.structs import astuple

from persistence.actors import CLAIMED_MAIL, MAX_URGENT_CLAIMS, SETTINGS, Claim, Inbox, Lease
from persistence.address import SESSION, Address
from persistence.errors import LeaseLost
from persistence.sqlite.reads import find, mail_of, now_ms, record_of


def claim(
    db: Connection, room: int, ttl_s: float, slots: Mapping[str, int], *, background: bool = True
) -> list[Claim]:
    now = now_ms()
    expiry = now + round(ttl_s * 1000)
    claims: list[Claim] = []
    in_turn = _tenants_with_work(db, now) if room else []
    while in_turn and len(claims) < room:
        share, wanting_more = max(1, (room - len(claims)) // len(in_turn)), []
        for tenant in in_turn:
            allowed = min(share, room - len(claims))
            if allowed and tenant in slots:
                allowed = min(allowed, slots[tenant] - _slots_in_use(db, tenant, now))
            if allowed > 0 and (served := _serve(db, tenant, allowed, now, expiry)):
                claims += served
                wanting_more += [tenant] if len(served) == share else []
        in_turn = wanting_more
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


def renew(db: Connection, leases: Sequence[Lease], ttl_s: float) -> list[int | None]:
    """Two statements for all of them, since after each one this thread must win the interpreter back."""
    now = now_ms()
    asked = [(*astuple(lease.address), lease.epoch) for lease in leases]
    [(actors, positions)] = db.execute(
        "SELECT json_group_array(actors.id), json_group_object(CAST(asked.key AS TEXT), last_position)"
        " FROM json_each(?) AS asked CROSS JOIN actors CROSS JOIN schedule"
        " WHERE actors.tenant = json_extract(value, '$[0]') AND name = json_extract(value, '$[1]')"
        " AND kind = json_extract(value, '$[2]') AND epoch = json_extract(value, '$[3]')"
        " AND actor = actors.id AND due_ms > ?",
        (msgspec.json.encode(asked).decode(), now),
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
        "SELECT count(*) FROM schedule WHERE slot AND tenant = ? AND due_ms > ?", (tenant, now)
    )
    return int(count)


def _tenants_with_work(db: Connection, now: int) -> list[str]:
    query = "SELECT name FROM tenants WHERE due_ms <= ? ORDER BY served_at"
    return [name for (name,) in db.execute(query, (now,))]


def _serve(db: Connection, tenant: str, limit: int, now: int, expiry: int) -> list[Claim]:
    query = (
        "SELECT actor FROM schedule WHERE NOT chore AND tenant = ? AND due_ms <= ? ORDER BY due_ms LIMIT ?"
    )
    due = db.execute(query, (tenant, now, limit)).fetchall()
    db.execute("UPDATE tenants SET served_at = ? WHERE name = ?", (time.time_ns(), tenant))
    return [_lease(db, actor_id, expiry, has_slot=True) for (actor_id,) in due]


def _lease(db: Connection, actor_id: int, expiry: int, *, has_slot: bool) -> Claim:
    tenant, kind, name, agent, last_position, state = db.execute(
        "SELECT tenant, kind, name, agent, last_position, state FROM actors WHERE id = ?", (actor_id,)
    ).fetchone()
    [(epoch,)] = db.execute("UPDATE tenants SET epoch = epoch + 1 WHERE name = ? RETURNING epoch", (tenant,))
    db.execute(
        "UPDATE schedule SET epoch = ?, due_ms = ?, slot = ?, urgent = 0, deadline_ms = NULL WHERE actor = ?",
        (epoch, expiry, has_slot, actor_id),
    )
    mail = mail_of(db, actor_id, 0, CLAIMED_MAIL if kind == SESSION else None)
    inbox = Inbox(mail, last_position, agent, record_of(db, actor_id, SETTINGS))
    return Claim(Lease(Address(tenant, name, kind), epoch), actor_id, state, inbox, has_slot)
