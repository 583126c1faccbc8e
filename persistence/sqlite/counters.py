"""Counters, of tenants and of their accounts."""

from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from persistence.shares import MAX_COUNT, WHOLE_TENANT, Share
from persistence.sqlite.reads import counts
from persistence.sqlite.rows import insert

_ADD = f"ON CONFLICT DO UPDATE SET count = count + min(excluded.count, {MAX_COUNT} - count)"


def add_counts(db: Connection, tenant: str, day: int, added: Mapping[str, int]) -> None:
    insert(db, "counts", [(tenant, day, *count) for count in added.items()], _ADD)


def add_shares(db: Connection, tenant: str, day: int, added: Mapping[str, Mapping[str, int]]) -> None:
    rows = [(tenant, day, account, *count) for account in added for count in added[account].items()]
    insert(db, "shares", rows, _ADD)


def read(db: Connection, tenant: str, shares: Sequence[Share]) -> list[dict[str, int]]:
    query = "SELECT name, count FROM shares WHERE tenant = ? AND day = ? AND account = ?"
    return [
        counts(db, tenant, day, day).get(day, {})
        if account == WHOLE_TENANT
        else dict(db.execute(query, (tenant, day, account)))
        for day, account in shares
    ]


def accounts(db: Connection, tenant: str, day: int, after: str, limit: int) -> list[str]:
    query = (
        "SELECT DISTINCT account FROM shares WHERE tenant = ? AND day = ? AND account > ? ORDER BY 1 LIMIT ?"
    )
    return [account for (account,) in db.execute(query, (tenant, day, after, limit))]


def erase(db: Connection, tenant: str, shares: Sequence[Share]) -> bool:
    for day, account in shares:
        db.execute("DELETE FROM shares WHERE tenant = ? AND day = ? AND account = ?", (tenant, day, account))
        db.execute("DELETE FROM account_posts WHERE tenant = ? AND account = ?", (tenant, account))
    return False
