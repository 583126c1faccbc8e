import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest
import trio

from persistence.actors import Commit, Offer, Post
from persistence.address import Address
from persistence.bus import MAX_BUFFERED_BYTES, Subscription
from persistence.errors import IncompatibleStore, MailboxFull, StoreFull, StoreUnavailable
from persistence.sqlite import connect, erasure, leasing, reads, transactions, writes
from persistence.sqlite.reserve import Reserve
from persistence.sqlite.store import open_sqlite
from persistence.sqlite.transactions import Call, Writer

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


@pytest.fixture
def db(tmp_path):
    with closing(connect.connect(tmp_path / "s.db")) as db:
        connect.prepare(db, tmp_path / "s.db")
        yield db


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("bad", "failure"),
    [
        (Post(b"bad", records={"\ud800": b"fails once its mail is written"}), StoreUnavailable),
        (Post(b"bad", records={"fails only at the commit": bytes(2**20)}), StoreFull),
        (Post(b"bad", limit=1), MailboxFull),
    ],
)
def test_a_bad_write_fails_alone_and_leaves_nothing(db, tmp_path, bad, failure):
    posts = [Post(b"%d" % number, agent="default") for number in range(6)]
    batch = [Call(writes.post, (A, post)) for post in (*posts[:2], bad, *posts[2:], bad)]
    with files_of_at_most(2**19):
        outcomes = Writer(db, Reserve(tmp_path / "s.db")).write(batch)
    assert list(map(type, outcomes)) == [int, int, failure, int, int, int, int, failure]
    assert [mail.payload for mail in reads.mail(db, A)] == [post.payload for post in posts]


def test_a_bad_read_fails_alone(db):
    writes.post(db, A, Post(b"one", agent="default"))
    bad, good = transactions.read(db, [Call(reads.log, (A, after, 1, 1)) for after in (2**64, 0)])
    assert isinstance(bad, StoreUnavailable) and good.last_seq == 0


async def write_history(store, address, entries):
    await store.post(address, Post(b"mail", agent="default"))
    [claim] = await store.claim(1, 5, {})
    written = {"entries": entries, "feed": [len(entries)], "release": True}
    await store.commit(claim.lease, Commit(number=1, after_seq=0, state=b"", busy=False, seen=1, **written))


async def test_an_erasure_that_is_cut_short_shows_nothing_and_is_finished_later(tmp_path):
    with open_sqlite(path := tmp_path / "s.db") as store:
        await write_history(store, A, [b"a secret" * 50] * 3 * erasure.STEP_ROWS)
        with trio.CancelScope() as scope:
            scope.cancel()
            await store.erase(A)
    assert b"a secret" in path.read_bytes()
    with open_sqlite(path) as store:
        assert not (await store.read_feed("acme", 0, 10)).entries
        assert await store.untidy_tenants() == ["acme"]
        [finish] = store.chores
        while await finish("acme"):
            pass
        assert b"a secret" not in path.read_bytes() and path.stat().st_size < 2**16


def test_a_claim_does_no_work_for_tenants_and_sessions_that_are_not_due(db):
    def steps_of_a_claim(name):
        """SQLite's own instructions. One session is new, and another's node has died."""
        for session in (f"{name}-left", f"{name}-new"):
            leasing.claim(db, 1, -1, {})
            writes.post(db, Address("busy", session), Post(b"mail", agent="default"))
        steps = []
        db.set_progress_handler(lambda: steps.append(1), 1)
        assert len(leasing.claim(db, 10, 3600, {"busy": 10})) == 2
        db.set_progress_handler(None, 1)
        return len(steps)

    db.execute("BEGIN")
    alone = steps_of_a_claim("first")
    for number in range(1000):
        writes.post(db, Address(f"t{number}", "running"), Post(b"mail", agent="default"))
        writes.post(db, Address(f"t{number}", "sleeping", "job"), Post(b"mail", agent="default"))
    while leasing.claim(db, 1000, 3600, {}):
        pass
    assert steps_of_a_claim("second") < 1.2 * alone


def test_a_turn_plans_no_statement_anew(db):
    def turn(number):
        _, claim = leasing.post_and_claim(db, A, Post(b"mail", str(number), "default"), Offer(5, 1))
        written = {"consumed": {number: b"done"}, "entries": [b"e"], "feed": [number], "release": True}
        change = Commit(number=1, after_seq=number - 1, state=b"", busy=False, seen=number, **written)
        writes.commit(db, claim.lease, change)

    planned = []
    db.set_authorizer(lambda *action: planned.append(action) or sqlite3.SQLITE_OK)
    turn(1)
    turn(2)
    planned.clear()
    turn(3)
    assert not planned
