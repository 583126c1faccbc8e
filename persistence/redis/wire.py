"""The store's values as the scripts take and give them."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from persistence.actors import AccountRate, ActorSummary, Claim, Commit, Inbox, Lease, Mail, Offer, Post
from persistence.address import Address
from persistence.logs import FeedEntry
from persistence.shares import WHOLE_TENANT
from persistence.transfer import Snapshot, StoredMail

Fields = tuple[object, ...]


def actor_id(address: Address) -> str:
    return f"{address.kind}:{address.name}"


def post(mail: Post) -> Fields:
    checks = mail.only_if_idle, mail.limit, rates(mail.per_minute, mail.account_rate)
    letter = mail.payload, mail.id, mail.agent, mail.control
    return (
        letter,
        checks,
        mail.ephemeral,
        mail.records,
        mail.body,
        mail.labels,
        mail.only_for_owner,
        mail.only_if_new,
        list(mail.dedup_keys),
    )


def offer(made: Offer | None) -> Fields:
    return (round(made.ttl_s * 1000), made.slots) if made else (None, None)


def rates(per_minute: int | None, account_rate: AccountRate | None) -> Fields:
    return per_minute, account_rate or (None, None)


def rate_keys(*account_rates: AccountRate | None) -> list[str]:
    return [f"recent_posts:{rate.account}" for rate in account_rates if rate]


def share_keys(shares: Iterable[tuple[int, str]]) -> Iterator[str]:
    for day, account in shares:
        if account == WHOLE_TENANT:
            yield f"counts:{day}"
        else:
            yield from (f"counts:{day}:{account}", f"accounts:{day}")


def commit_keys(change: Commit) -> list[str]:
    """Those that its script cannot name by itself."""
    keys = [f"counts:{change.day}", *share_keys((change.day, account) for account in change.shares)]
    if change.month_counts:
        keys.append(f"counts:{change.month}")
    return keys + rate_keys(*(mail.account_rate for _, mail in change.sends))


def commit(change: Commit) -> Fields:
    wakes_ms = [
        None if s is None else round(s * 1000) for s in (change.wake_after_s, change.deadline_after_s)
    ]
    sends = [(actor_id(to), post(mail)) for to, mail in change.sends]
    return (
        (change.number, change.after_seq, change.state, change.busy, change.seen, change.defer_to_controls),
        (list(change.entries), change.consumed, change.records, sends),
        (list(change.feed), change.day, change.counts, change.release, *wakes_ms, change.after_number),
        change.labels,
        list(change.expired_keys),
        (change.shares, change.month, change.month_counts),
    )


def saved_actor(saved: Snapshot) -> Fields:
    was = saved.head
    fields: dict[str, object] = {"busy": was.busy, "created_ms": was.created_ms, "updated_ms": was.updated_ms}
    fields |= {"recent_ms": was.recent_ms or was.updated_ms, "last_position": saved.last_position} | (
        {} if was.state is None else {"state": was.state}
    )
    receipts = {mail_id: b"r" + value for mail_id, value in saved.receipts.items()}
    mail = [(one.position, one.id, one.control, one.payload, one.body) for one in saved.mail]
    return was.agent, was.ephemeral, receipts, mail, fields, was.labels, saved.due_ms


def name_range(prefix: str, after: str) -> Fields:
    """No UTF-8 text has the byte FF, so it sorts after every name with the prefix."""
    return f"[{prefix}" if prefix > after else f"({after}", f"({prefix}".encode() + b"\xff"


def address(tenant: str, named: str) -> Address:
    kind, _, name = named.partition(":")
    return Address(tenant, name, kind)


def waiting(mail: list[Any]) -> list[Mail]:
    return [Mail(position, payload) for position, _, _, payload in mail]


def inbox(mail: list[Any], last_position: int, agent: bytes, settings: bytes | None) -> Inbox:
    return Inbox(waiting(mail), last_position, agent.decode(), settings)


def claim(
    tenant: str,
    named: bytes,
    epoch: int,
    incarnation: int,
    state: bytes | None,
    mail: list[Any],
    slot: int | None,
) -> Claim:
    return Claim(Lease(address(tenant, named.decode()), epoch), incarnation, state, inbox(*mail), bool(slot))


def head(
    name: bytes,
    agent: bytes,
    state: bytes | None,
    busy: bytes,
    ephemeral: bytes,
    labels: bytes,
    *numbers: bytes,
) -> ActorSummary:
    pending, last_seq, created_ms, updated_ms, recent_ms = map(int, numbers)
    return ActorSummary(
        name.decode(),
        agent.decode(),
        state,
        busy == b"1",
        ephemeral == b"1",
        pending,
        last_seq,
        created_ms,
        updated_ms,
        msgspec.json.decode(labels),
        recent_ms,
    )


def receipt(stored: bytes) -> bytes:
    return stored[1:] if stored.startswith(b"r") else b""


def feed_entry(position: bytes, at_ms: bytes, named: bytes, seq: bytes, entry: bytes) -> FeedEntry:
    kind, _, name = named.decode().partition(":")
    return FeedEntry(int(position), int(at_ms), kind, name, int(seq), entry)


def snapshot(
    was: list[Any],
    last_position: int,
    due_ms: bytes | None,
    mail: list[Any],
    receipts: list[bytes],
    records: list[bytes],
) -> Snapshot:
    return Snapshot(
        head(*was),
        last_position,
        None if due_ms is None else int(due_ms),
        [
            StoredMail(position, name.decode() or None, bool(control), payload, body)
            for position, name, control, payload, body in mail
        ],
        {mail_id: receipt(stored) for mail_id, stored in pairs(receipts)},
        sorted(name.decode() for name in records),
    )


def pairs(flat: list[bytes]) -> Iterator[tuple[str, bytes]]:
    return zip((name.decode() for name in flat[::2]), flat[1::2], strict=True)
