"""Counters, of tenants and of their accounts, and the rate of an account's posts."""

from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from persistence.actors import RATE_WINDOW_MS, AccountRate
from persistence.errors import RateLimited
from persistence.shares import MAX_COUNT, WHOLE_TENANT, Share
from persistence.sqlite.reads import counts, now_ms

_ROWS_AT_ONCE = 100


def add_counts(db: Connection, tenant: str, day: int, added: Mapping[str, int]) -> None:
    _add(db, "counts", [(tenant, day, *count) for count in added.items()])


def add_shares(db: Connection, tenant: str, day: int, added: Mapping[str, Mapping[str, int]]) -> None:
    rows = [(tenant, day, account, *count) for account in added for count in added[account].items()]
    _add(db, "shares", rows)


def _add(db: Connection, table: str, rows: Sequence[tuple[object, ...]]) -> None:
    """In few statements, since each gives up the GIL and must win it back."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        marks = f"({', '.join('?' * len(some[0]))})"
        db.execute(
            f"INSERT INTO {table} VALUES {', '.join([marks] * len(some))}"
            f" ON CONFLICT DO UPDATE SET count = count + min(excluded.count, {MAX_COUNT} - count)",
            [value for row in some for value in row],
        )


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


def check_rate(db: Connection, tenant: str, rate: AccountRate) -> int:
    """Gives the number of the account's latest post."""
    own, key = "FROM account_posts WHERE tenant = ? AND account = ?", (tenant, rate.account)
    [(latest,)] = db.execute(f"SELECT coalesce(max(number), 0) {own}", key)
    oldest = db.execute(f"SELECT at_ms {own} AND number = ?", (*key, latest + 1 - rate.per_minute)).fetchone()
    if oldest and (wait_ms := oldest[0] + RATE_WINDOW_MS - now_ms()) > 0:
        raise RateLimited(wait_ms / 1000, of_account=True)
    return int(latest)


def count_post(db: Connection, tenant: str, rate: AccountRate) -> None:
    latest, now = check_rate(db, tenant, rate), now_ms()
    db.execute("DELETE FROM account_posts WHERE at_ms <= ?", (now - RATE_WINDOW_MS,))
    db.execute("INSERT INTO account_posts VALUES (?, ?, ?, ?)", (tenant, rate.account, latest + 1, now))
