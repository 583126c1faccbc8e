"""Large values, on each back end, with a real folder."""

import os

import pytest
import trio

from persistence.actors import MAX_MAILBOX_BYTES, SETTINGS, Blob, Post
from persistence.address import Address
from persistence.backup.restore import restore
from persistence.backup.save import back_up
from persistence.errors import LeaseLost, MailboxFull, ObjectLost, ObjectsUnavailable, OtherAgent
from persistence.ledger import RESERVATION_MS
from persistence.references import LARGE_BYTES, Reference
from persistence.retry import OBJECTS_PATIENCE_S, retry_store
from tests.support.objects import TENANT, A, after_upload, open_shelf, out_of_order

LARGE, OTHER = os.urandom(LARGE_BYTES), os.urandom(LARGE_BYTES)
B = Address(TENANT, "b")


@pytest.fixture
async def shelf(store_url, tmp_path):
    async with open_shelf(store_url, tmp_path / "objects") as opened:
        yield opened


def letter(name="m", body=LARGE, **options):
    return Post(b"stand-in", name, **{"agent": "default", "body": body} | options)


async def test_what_is_large_or_a_blob_is_an_object_and_reads_as_it_was_written(shelf):
    records = {"large": OTHER, "image": Blob(b"tiny"), "small": b"text", "empty": b""}
    await shelf.write(entries=[b"small", LARGE], records=records, feed=[1, 2])
    await shelf.collect_all()
    assert {path.read_bytes() for path in shelf.files()} == {LARGE, OTHER, b"tiny"}
    assert await shelf.log() == [b"small", LARGE]
    assert (await shelf.store.read_log_backwards(A, 9, 9)).entries == [LARGE, b"small"]
    assert [item.entry for item in (await shelf.store.read_feed(TENANT, 0, 9)).entries] == [b"small", LARGE]
    assert {name: await shelf.store.read_record(A, name) for name in records} == records


async def test_a_page_counts_an_object_at_its_whole_size(shelf):
    await shelf.write(entries=[LARGE, OTHER, LARGE], feed=[1, 2, 3])
    assert (await shelf.store.read_log(A, 0, 9, LARGE_BYTES + 1)).entries == [LARGE, OTHER]
    page = await shelf.store.read_feed(TENANT, 0, 9, LARGE_BYTES + 1)
    assert (len(page.entries), page.read_to) == (2, 2)


async def test_large_settings_stay_where_a_claim_finds_them(shelf):
    await shelf.write()
    await shelf.store.post(A, letter(body=b"", records={SETTINGS: LARGE}))
    assert (await shelf.claim()).inbox.settings == LARGE


@pytest.mark.parametrize("objects", [True, False])
async def test_nobodys_bytes_pass_for_a_reference(shelf, objects):
    await shelf.write(records={"secret": LARGE})
    [path] = shelf.files()
    forged = Reference(len(LARGE), f"{path.parent.name}/{path.name}").encode()
    async with shelf.another_node(objects=objects) as node:
        await node.store.post(B, letter(body=forged, records={"posted": forged}))
        assert await node.store.read_body(B, 1) == forged
        await node.commit(await node.claim(), entries=[forged], records={"r": forged})
        assert [*await node.log(B), *[await node.store.read_record(B, n) for n in ("r", "posted")]] == [
            forged
        ] * 3
        await node.write(address=B, records={"r": b"replaced"})
    await shelf.collect_all()
    assert await shelf.store.read_record(A, "secret") == LARGE


async def test_a_body_is_read_only_on_request_and_goes_with_its_mail(shelf):
    for name, body in {"taken": LARGE, "withdrawn": OTHER, "inline": b"short", "waiting": Blob(b"w")}.items():
        await shelf.store.post(A, letter(name, body))
    assert await shelf.store.withdraw(A, "withdrawn", b"gone", b"notice")
    claim = await shelf.claim()
    assert {mail.payload for mail in claim.inbox.mail} == {b"stand-in", b"notice"}
    assert [await shelf.store.read_body(A, position) for position in (1, 2, 3)] == [LARGE, None, b"short"]
    await shelf.commit(claim, consumed={1: b"read", 3: b"read"})
    await shelf.tidy()
    assert len(shelf.files()) == 3, "a reader may still be on its way"
    await shelf.collect()
    assert [path.read_bytes() for path in shelf.files()] == [b"w"]
    assert await shelf.store.read_body(A, 3) is None


async def test_bodies_count_against_the_mailboxs_limit_until_they_go(shelf):
    await shelf.store.post(A, letter("full", bytes(MAX_MAILBOX_BYTES)))
    with pytest.raises(MailboxFull):
        await shelf.store.post(A, letter(body=b"", limit=9))
    await shelf.store.withdraw(A, "full", b"gone", b"notice")
    await shelf.store.post(A, letter(body=b"", limit=9))


async def test_repeats_refusals_and_replaced_values_leave_no_object(shelf):
    await shelf.write(records={"r": LARGE})
    await shelf.write(records={"r": OTHER})
    for _ in range(2):
        await shelf.store.post(A, letter(body=Blob(b"once")))
    with pytest.raises(OtherAgent):
        await shelf.store.post(A, letter("refused", agent="other", records={"s": LARGE}))
    await shelf.collect()
    assert sorted(path.read_bytes() for path in shelf.files()) == sorted([OTHER, b"once"])


async def test_erasure_takes_an_actors_objects_and_none_of_its_successors(shelf):
    await shelf.write(entries=[LARGE], records={f"image{n}": Blob(b"old") for n in range(501)})
    await shelf.store.post(A, letter())
    await shelf.store.erase(A)
    await shelf.write(entries=[OTHER])
    await shelf.collect()
    assert [path.read_bytes() for path in shelf.files()] == await shelf.log() == [OTHER]
    await shelf.store.erase(A)
    await shelf.store.erase_tenant(TENANT)
    await shelf.collect()
    assert not list(shelf.folder.iterdir())


async def test_an_upload_whose_writer_was_killed_is_collected_in_the_end(shelf, monkeypatch):
    with trio.CancelScope() as writer:

        async def kill():
            writer.cancel()
            await trio.sleep_forever()

        with after_upload(monkeypatch, kill):
            await shelf.store.post(A, letter())
    [path] = shelf.files()
    path.rename(f"{path}#1")  # As if it had died a moment sooner.
    await shelf.collect()
    assert shelf.files()
    await shelf.collect_all()
    assert not shelf.files()


async def test_an_object_that_may_have_been_collected_cannot_be_named(shelf, monkeypatch):
    async def outlast_the_reservation():
        shelf.age_garbage(RESERVATION_MS)

    await shelf.write()
    with after_upload(monkeypatch, outlast_the_reservation), pytest.raises(ObjectsUnavailable):
        await shelf.store.post(A, letter())
    assert await shelf.store.read_receipt(A, "m") is None
    with after_upload(monkeypatch, outlast_the_reservation), pytest.raises(ObjectsUnavailable):
        await shelf.write(entries=[LARGE])
    assert await shelf.log() == []


async def test_an_erasure_during_an_upload_leaves_neither_a_reference_nor_the_object(shelf, monkeypatch):
    await shelf.write()
    with after_upload(monkeypatch, lambda: shelf.store.erase(A)), pytest.raises(LeaseLost):
        await shelf.write(entries=[LARGE])
    await shelf.write()
    with after_upload(monkeypatch, lambda: shelf.store.erase(A)), pytest.raises(ObjectsUnavailable):
        await shelf.store.post(A, letter(body=b"", records={"r": LARGE}))
    await shelf.collect()
    assert not shelf.files()


async def test_while_objects_fail_only_what_needs_them_does(shelf):
    await shelf.write(entries=[LARGE])
    with out_of_order(shelf.folder):
        with pytest.raises(ObjectsUnavailable, match="the object store"):
            await shelf.store.post(B, letter())
        with pytest.raises(ObjectsUnavailable, match="the object store"):
            await shelf.log()
        await shelf.write(address=B, entries=[OTHER])
        assert await shelf.log(B) == [OTHER]
    assert await shelf.log() == [LARGE]


async def test_a_folder_that_is_away_has_lost_nothing_and_is_not_made_anew(redis, tmp_path):
    async with open_shelf(redis.url, tmp_path / "objects") as shelf, shelf.another_node() as unused:
        await shelf.write(entries=[LARGE])
        await shelf.write(address=B, entries=[OTHER])
        await shelf.store.erase(B)
        aside = shelf.folder.rename(tmp_path / "aside")
        for node in shelf, unused:
            for call in node.log(), node.store.post(B, letter()), node.collect():
                with pytest.raises(ObjectsUnavailable, match="objects is gone"):
                    await call
        aside.rename(shelf.folder)
        await shelf.collect_all()
        assert await shelf.log() == [LARGE] and len(shelf.files()) == 1


@pytest.mark.parametrize("fault", ["lost", "damaged", "store.objects is not set"])
async def test_a_missing_object_never_reads_as_empty(shelf, tmp_path, fault):
    await shelf.write(records={"r": LARGE})
    [path] = shelf.files()
    path.write_bytes(b"") if fault == "damaged" else path.unlink()
    async with shelf.another_node(objects="not set" not in fault) as node:
        with pytest.raises(ObjectsUnavailable, match=fault):
            await node.store.read_record(A, "r")
        with pytest.raises(ObjectsUnavailable, match=fault):
            await back_up(node.store, tmp_path / "saved", lambda _: None)
    assert not (tmp_path / "saved").exists()


@pytest.mark.parametrize("objects", [True, False])
async def test_a_backup_holds_the_objects(shelf, tmp_path, objects):
    await shelf.write(entries=[LARGE], records={"r": OTHER})
    await shelf.store.post(A, letter())
    await back_up(shelf.store, tmp_path / "saved", lambda _: None)
    async with open_shelf(f"sqlite:///{tmp_path}/new.db", tmp_path / "new" if objects else None) as new:
        await restore(new.store, tmp_path / "saved", lambda _: None)
        if objects:
            await new.collect_all()
            assert len(new.files()) == 3
        restored = await new.log(), await new.store.read_record(A, "r"), await new.store.read_body(A, 2)
        assert restored == ([LARGE], OTHER, LARGE)


@pytest.mark.parametrize(("error", "patience_s"), [(ObjectsUnavailable, OBJECTS_PATIENCE_S), (ObjectLost, 0)])
async def test_the_wait_for_objects_has_an_end(autojump_clock, error, patience_s):
    async def fail():
        raise error

    with pytest.raises(error):
        await retry_store(fail)
    assert trio.current_time() == pytest.approx(patience_s, abs=1)
