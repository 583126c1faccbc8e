import sqlite3
from contextlib import closing

import pytest

from persistence.actors import Post
from persistence.address import Address
from persistence.bus import MAX_BUFFERED_BYTES, Subscription
from persistence.errors import IncompatibleStore, StoreUnavailable
from persistence.sqlite import connect
from persistence.sqlite.store import open_sqlite

A = Address("acme", "a")


async def test_mail_outlives_the_connection_in_a_private_file(tmp_path):
    path = tmp_path / "new" / "store.db"
    with open_sqlite(path) as store:
        await store.post(A, Post(b"kept", agent="default"))
    with open_sqlite(path) as store:
        assert (await store.claim(1, 5, {}))[0].inbox.mail[0].payload == b"kept"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [("PRAGMA user_version = 99", "format version 99"), ("PRAGMA application_id = 7", "another program")],
)
async def test_a_database_that_is_not_for_this_release_is_refused(tmp_path, statement, complaint):
    with open_sqlite(tmp_path / "s.db"), closing(sqlite3.connect(tmp_path / "s.db")) as db:
        db.execute(statement)
    with pytest.raises(IncompatibleStore, match=complaint), open_sqlite(tmp_path / "s.db"):
        pass


async def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes " * 100)
    with (
        pytest.raises(StoreUnavailable, match=r"notes\.txt.*not a database"),
        open_sqlite(tmp_path / "notes.txt"),
    ):
        pass
    assert (tmp_path / "notes.txt").read_text() == "my notes " * 100


async def test_a_locked_database_refuses_writes_but_serves_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "LOCK_WAIT_S", 0.01)
    with open_sqlite(tmp_path / "s.db") as store:
        await store.post(A, Post(b"one", agent="default"))
        with closing(sqlite3.connect(tmp_path / "s.db")) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreUnavailable, match="locked"):
                await store.post(A, Post(b"two"))
            assert (await store.head(A)).pending == 1
        await store.ping()


async def test_a_subscriber_that_does_not_read_keeps_only_the_newest_notices():
    subscription = Subscription()
    for number in range(100):
        subscription.put(bytes([number]) * (MAX_BUFFERED_BYTES // 10))
    kept = []
    while 99 not in kept:
        kept += [notice[0] for notice in await subscription.receive()]
    assert kept == list(range(91, 100))
