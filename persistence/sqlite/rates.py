"""The rate of a tenant's posts, and of an account's. Each has the times of its latest posts, numbered."""

from sqlite3 import Connection

from persistence.actors import RATE_WINDOW_MS, AccountRate
from persistence.errors import RateLimited
from persistence.sqlite.reads import now_ms

_OF_ACCOUNT = "FROM account_posts WHERE tenant = ?1 AND account = ?2"
_LATEST_OF_ACCOUNT = f"(SELECT coalesce(max(number), 0) {_OF_ACCOUNT})"


def check(db: Connection, tenant: str, per_minute: int | None, account_rate: AccountRate | None) -> None:
    if account_rate:
        query = f"SELECT at_ms {_OF_ACCOUNT} AND number = {_LATEST_OF_ACCOUNT} + 1 - ?3"
        _require_expired(db.execute(query, (tenant, *account_rate)).fetchone(), of_account=True)
    if per_minute is not None:
        query = (
            "SELECT at_ms FROM recent_posts JOIN tenants ON name = tenant"
            " WHERE tenant = ? AND number = posts + 1 - ?"
        )
        _require_expired(db.execute(query, (tenant, per_minute)).fetchone(), of_account=False)


def count_post(db: Connection, tenant: str, per_minute: int | None, account_rate: AccountRate | None) -> None:
    """A post that either limit refuses counts for neither."""
    check(db, tenant, per_minute, account_rate)
    if account_rate:
        db.execute("DELETE FROM account_posts WHERE at_ms <= ?", (now_ms() - RATE_WINDOW_MS,))
        db.execute(
            f"INSERT INTO account_posts VALUES (?1, ?2, {_LATEST_OF_ACCOUNT} + 1, ?3)",
            (tenant, account_rate.account, now_ms()),
        )
    if per_minute is not None:
        [(number,)] = db.execute(
            "INSERT INTO tenants (name, posts) VALUES (?, 1)"
            " ON CONFLICT DO UPDATE SET posts = posts + 1 RETURNING posts",
            (tenant,),
        )
        db.execute("INSERT INTO recent_posts VALUES (?, ?, ?)", (tenant, number, now_ms()))
        db.execute("DELETE FROM recent_posts WHERE tenant = ? AND number <= ?", (tenant, number - per_minute))


def _require_expired(oldest: tuple[int] | None, *, of_account: bool) -> None:
    if oldest and (wait_ms := oldest[0] + RATE_WINDOW_MS - now_ms()) > 0:
        raise RateLimited(wait_ms / 1000, of_account=of_account)
