"""Archiving, on a real Redis and a real folder. Each race is run in the order that would do harm."""

import os
import random
from contextlib import suppress

import pytest
import trio

from persistence.actors import SETTINGS, Post
from persistence.address import Address
from persistence.backup.restore import TIDY_EVERY, restore
from persistence.backup.save import back_up
from persistence.catalog import Selection
from persistence.errors import ObjectLost, ObjectsUnavailable, StoreUnavailable, UnknownActor
from persistence.redis.archive import archiver
from persistence.redis.archive import store as archiving
from persistence.redis.store import RedisStore
from persistence.references import LARGE_BYTES
from tests.support.objects import TENANT, A, after_upload, open_shelf, out_of_order

B = Address(TENANT, "b")
LARGE = os.urandom(LARGE_BYTES)
FROZEN = {"actor"}


@pytest.fixture
async def shelf(redis, tmp_path, monkeypatch):
    monkeypatch.setattr(archiver, "SEGMENT_BYTES", 100)
    monkeypatch.setattr(archiver, "WORTH_MOVING_BYTES", 30)
    monkeypatch.setattr(archiving, "_FIELDS_PER_SCRIPT", 2)
    async with open_shelf(redis.url, tmp_path / "objects") as opened:
        yield opened


async def converse(shelf, turns, address=A):
    for number in turns:
        seq = 0
        with suppress(UnknownActor):
            seq = (await shelf.store.head(address)).last_seq
        entries = [b"turn %d, entry %d" % (number, n) for n in range(3)]
        await shelf.write(
            f"m{number}", address, entries=entries, records={f"t{number}": b"%d" % seq}, feed=[seq + 3]
        )


async def all_reads(shelf):
    store = shelf.store
    snapshot, feed = await store.snapshot(A), await store.read_feed(TENANT, 0, 1000)
    return {
        "head": (snapshot.head.state, snapshot.head.last_seq, snapshot.head.pending, snapshot.last_position),
        "log": await shelf.log(),
        "receipts": {
            name: (value, await store.read_receipt(A, name)) for name, value in snapshot.receipts.items()
        },
        "records": {name: await store.read_record(A, name) for name in snapshot.records},
        "absent": (
            await store.read_record(A, "none"),
            await store.read_receipt(A, "none"),
            await store.read_mail(A),
        ),
        "feed": [(item.position, item.seq, item.entry) for item in feed.entries],
    }


async def test_an_idle_session_keeps_only_its_head_and_reads_as_before_on_any_node(shelf):
    await shelf.store.configure(A, "default", b"settings", None)
    await converse(shelf, range(5))
    await shelf.write(entries=[LARGE], records={"image": LARGE})
    before = await all_reads(shelf)
    await shelf.tidy()
    assert "log" in shelf.parts_in_redis(), "it is not old yet"
    await shelf.archive()
    await shelf.collect_all()
    async with shelf.another_node() as other:
        assert await all_reads(other) == before
    assert shelf.parts_in_redis() == FROZEN


async def test_any_page_is_the_one_that_redis_gave(shelf):
    await converse(shelf, range(8))
    await shelf.archive()
    await converse(shelf, range(8, 10))
    async with shelf.another_node(objects=False) as plain:
        await converse(plain, range(10), B)
    whole, seeded = await shelf.log(B), random.Random(1)
    for _ in range(100):
        seq, limit, size = seeded.randrange(33), seeded.randrange(20), seeded.choice([1, 40, 200, 9999])
        ours, theirs = [await shelf.store.read_log(address, seq, limit, size) for address in (A, B)]
        assert (ours.entries, ours.last_seq) == (theirs.entries, 30)
        page = (await shelf.store.read_log_backwards(A, seq + 2, limit + 1)).entries
        assert 1 <= len(page) <= limit + 1 and page == whole[: seq + 1][::-1][: len(page)]
    feed = await shelf.store.read_feed(TENANT, 1, 9, max_bytes=20)
    assert ([item.seq for item in feed.entries], feed.read_to) == ([6, 9], 3)


@pytest.mark.parametrize("write", ["post", "repeat", "configure", "send"])
async def test_a_write_thaws_it_and_it_is_archived_again_later(shelf, write):
    await shelf.store.configure(A, "default", b"settings", None)
    await converse(shelf, range(5))
    before = await all_reads(shelf)
    await shelf.archive()
    if write == "configure":
        await shelf.store.configure(A, "default", b"settings", b"settings")
    elif write == "send":
        await shelf.write(address=B, sends=[(A, Post(b"mail", "m0")), (A, Post(b"mail"))])
    else:
        assert await shelf.store.post(A, Post(b"mail", "m0" if write == "repeat" else None)) == 15
    assert len(await shelf.store.read_mail(A)) == (write in ("post", "send"))
    if write in ("post", "send"):
        claim = await shelf.claim()
        assert claim.inbox.settings == b"settings"
        await shelf.commit(claim)
    assert {"records", "receipts"} < shelf.parts_in_redis()
    await shelf.archive()
    assert shelf.parts_in_redis() == FROZEN
    assert await all_reads(shelf) | {"head": None} == before | {"head": None}


async def test_a_session_in_use_loses_only_its_old_entries(shelf, redis):
    await converse(shelf, range(4))
    await shelf.store.post(A, Post(b"mail"))
    claim = await shelf.claim()
    await shelf.archive()
    assert shelf.parts_in_redis() == {"actor", "mail", "records", "receipts"}
    shelf.age_sessions()
    await shelf.commit(claim, entries=[b"recent" * 50])
    await shelf.tidy()
    with redis.client() as client:
        assert client.lrange(*client.keys("*:log:*"), 0, -1) == [b"recent" * 50]
    assert len(await shelf.log()) == 13


async def test_a_frozen_head_is_compact_and_keeps_its_state_and_labels(shelf, redis):
    state, labels = bytes(range(256)), {"owner": "ada", "title": "é" * 80}
    await shelf.write(entries=[b"entry"], state=state, labels=labels)
    await shelf.archive()
    with redis.client() as client:
        assert client.object("encoding", "turnkeeper:{acme}:actor:session:a") in (b"listpack", b"ziplist")
    [head] = (await shelf.store.select("acme", Selection(labels={"owner": "ada"}), None, 9)).heads
    assert (head.state, head.labels) == (state, labels)
    with pytest.raises(UnknownActor):
        await shelf.store.post(A, Post(b"mail", only_for_owner="bob"))
    await shelf.store.post(A, Post(b"mail", only_for_owner="ada"))
    assert (await shelf.claim()).state == state and (await shelf.store.head(A)).labels == labels


async def test_a_session_that_will_be_due_is_not_frozen(shelf):
    await shelf.write(records={"r": b"kept"}, wake_after_s=86400)
    await shelf.archive()
    assert "records" in shelf.parts_in_redis() and not shelf.files()


async def test_what_was_stored_without_objects_is_archived_once_there_are_some(shelf):
    async with shelf.another_node(objects=False) as earlier:
        await earlier.write(entries=[LARGE], records={"image": LARGE, SETTINGS: LARGE})
    before = await all_reads(shelf)
    await shelf.archive()
    await shelf.collect_all()
    assert shelf.parts_in_redis() == FROZEN and await all_reads(shelf) == before
    await shelf.store.post(A, Post(b"mail"))
    assert (await shelf.claim()).inbox.settings == LARGE


@pytest.mark.parametrize("upload", [1, 2, 3])
@pytest.mark.parametrize("rival", ["message", "turn", "settings", "archiver", "erasure", "successor", "kill"])
async def test_whatever_gets_in_first_wins(shelf, monkeypatch, rival, upload):
    await converse(shelf, range(3))
    expected = []

    async def interfere():
        if rival in ("erasure", "successor"):
            await shelf.store.erase(A)
        if rival in ("turn", "successor"):
            await converse(shelf, range(3, 6))
        elif rival == "message":
            await shelf.store.post(A, Post(b"mail", "late"))
        elif rival == "settings":
            await shelf.store.configure(A, "default", b"late", None)
        elif rival == "archiver":
            await shelf.archive()
        if rival != "erasure":
            expected.append(await all_reads(shelf))
        if rival == "kill":
            life.cancel()
            await trio.sleep_forever()

    with after_upload(monkeypatch, interfere, upload), trio.CancelScope() as life:
        await shelf.archive()
    for _ in range(2):
        await shelf.collect_all()
        async with shelf.another_node() as other:
            assert expected == ([] if rival == "erasure" else [await all_reads(other)])
        await shelf.archive()
    if rival != "erasure":
        assert (shelf.parts_in_redis() == FROZEN) == (rival != "message")
        await shelf.store.erase(A)
    await shelf.collect_all()
    assert not shelf.files() and not shelf.parts_in_redis()


async def test_a_log_that_a_failover_has_changed_is_not_trimmed(shelf, redis, monkeypatch):
    async def rewrite():
        with redis.client() as client:
            client.lset(*client.keys("*:log:*"), 2, b"what the new primary has")

    await converse(shelf, range(1))
    with after_upload(monkeypatch, rewrite):
        await shelf.archive()
    assert (await shelf.log())[2] == b"what the new primary has"


@pytest.mark.parametrize("rival", ["kill", "thawer", "erasure"])
async def test_a_thaw_may_be_overtaken_half_way(shelf, monkeypatch, rival):
    await converse(shelf, range(5))
    before, run_on, steps = await all_reads(shelf), RedisStore.run_on, []
    await shelf.archive()

    async def interfering(store, script, *arguments, **options):
        steps.extend([script] * (script == "thaw"))
        if script == "thaw" and len(steps) == 2:
            if rival == "kill":
                raise StoreUnavailable
            await (shelf.store.erase(A) if rival == "erasure" else shelf.write(records={"t2": b"newer"}))
        return await run_on(store, script, *arguments, **options)

    monkeypatch.setattr(RedisStore, "run_on", interfering)
    with suppress(StoreUnavailable):
        await shelf.store.post(A, Post(b"mail", "m4", "default"))
    now = await all_reads(shelf)
    if rival == "erasure":
        assert (now["records"], list(now["receipts"])) == ({}, ["m4"])
    else:
        assert now["records"] == before["records"] | ({"t2": b"newer"} if rival == "thawer" else {})
        assert now["receipts"] == before["receipts"] and not await shelf.store.read_mail(A)


async def test_while_objects_fail_nothing_leaves_redis_and_nothing_frozen_reads_as_empty(shelf):
    await converse(shelf, range(3))
    await shelf.archive()
    await converse(shelf, range(3), B)
    async with shelf.another_node() as node:
        with out_of_order(shelf.folder):
            with pytest.raises(ObjectsUnavailable):
                await node.archive()
            assert len(await node.log(B)) == 9
            for call in (
                node.store.post(A, Post(b"mail")),
                node.store.read_receipt(A, "m0"),
                node.store.read_record(A, "t0"),
                node.store.read_feed(TENANT, 0, 9),
                node.log(),
            ):
                with pytest.raises(ObjectsUnavailable):
                    await call
            await node.store.erase(A)
            assert len((await node.store.read_feed(TENANT, 0, 9)).entries) == 3


async def test_a_lost_archive_holds_up_nobody_who_writes_to_it(shelf):
    await converse(shelf, range(1))
    await shelf.archive()
    [index] = shelf.files()
    index.write_bytes(bytes(index.stat().st_size))
    await shelf.write(address=B, entries=[b"went on"], sends=[(A, Post(b"mail"))])
    assert await shelf.log(B) == [b"went on"]
    with pytest.raises(ObjectLost, match=r"damaged .* the session 'a'"):
        await shelf.store.post(A, Post(b"mail"))


async def test_a_restore_archives_as_it_goes(shelf, redis, tmp_path):
    def count_logs(_):
        with redis.client() as client:
            logs_in_redis.append(len(client.keys("*:log:*")))

    await converse(shelf, range(3))
    for number in range(TIDY_EVERY + 2):
        await converse(shelf, range(1), Address(TENANT, f"idle-{number}"))
    await shelf.archive()
    await converse(shelf, range(1), B)
    before, logs_in_redis = await all_reads(shelf), []
    await back_up(shelf.store, tmp_path / "saved", lambda _: None)
    with redis.client() as client:
        client.flushall()
    await restore(shelf.store, tmp_path / "saved", count_logs)
    assert max(logs_in_redis) == TIDY_EVERY and logs_in_redis[-1] == 1
    assert await all_reads(shelf) == before and shelf.parts_in_redis() == FROZEN


@pytest.mark.parametrize("frozen_first", [True, False])
async def test_a_node_that_runs_during_a_restore_hides_no_part(shelf, monkeypatch, frozen_first):
    async def load_the_rest():
        await shelf.store.load_parts(A, (), {"late": b"value"})

    await converse(shelf, range(1))
    if frozen_first:
        await shelf.archive()
        await load_the_rest()
    else:
        with after_upload(monkeypatch, load_the_rest):
            await shelf.archive()
    assert await shelf.store.read_record(A, "late") == b"value"
