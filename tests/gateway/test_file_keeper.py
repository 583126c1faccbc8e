"""When a file goes. The test runs the file's actor itself, so that it can choose each race's order."""

import time
from contextlib import suppress
from types import SimpleNamespace

import pytest
import trio

from actors.files.storage import FILE, NoSuchFile, find_file, in_one_piece, new_file, write_file
from actors.files.uses import holding, use_records
from gateway.config.schema import Config
from gateway.files import keeper, links
from gateway.runtime.background import BackgroundActor
from persistence.actors import Post
from persistence.address import Address

A, B = Address("acme", "a"), Address("acme", "b")
DAY_S = 86400


class Stored:
    def __init__(self, store, file):
        self.store, self.file = store, file
        self.wakes_after_s = None

    async def bring_to(self, session):
        async with holding(self.store, session, [self.file.name], "m") as gone:
            await self.store.post(
                session, Post(b"{}", agent="default", records=use_records([self.file.name]))
            )
        return not gone

    async def erase(self, session):
        await self.store.erase(session)
        await links.release_files(self.store, session)

    async def survives(self, before_commit=None):
        """Runs its actor once."""
        await self.store.post(
            self.file, Post(b'{"type": "release", "key": "", "was_used": false}', control=True)
        )
        with trio.fail_after(10):
            while not (
                claims := [c for c in await self.store.claim(0, 60, {}) if c.lease.address.kind == FILE]
            ):
                await trio.sleep(0.01)
        actor, interruptions = (
            BackgroundActor(self.store, claims[0]),
            [before_commit] if before_commit else [],
        )
        commit = actor.commit

        async def interrupted_commit(state, **options):
            while interruptions:
                await interruptions.pop()()
            self.wakes_after_s = options.get("wake_after_s")
            await commit(state, **options)

        actor.commit = interrupted_commit
        await keeper.keep_file(self.store, SimpleNamespace(current=Config()), actor)
        return bool(await self.store.count("acme", FILE))


@pytest.fixture
async def stored(store):
    await write_file(store, file := new_file("acme"), "", "a.txt", in_one_piece(b"a"))
    return Stored(store, file)


@pytest.fixture
def a_day_later(monkeypatch):
    return lambda: monkeypatch.setattr(keeper, "time", SimpleNamespace(time=lambda: time.time() + DAY_S))


async def test_it_goes_with_the_last_session_and_leaves_nothing(stored, store):
    assert await stored.bring_to(A) and await stored.bring_to(B)
    assert await stored.survives() and stored.wakes_after_s is None
    await stored.erase(A)
    assert await stored.survives()
    await stored.erase(B)
    assert not await stored.survives() and await store.collections("acme") == []
    assert not await stored.bring_to(A)


async def test_a_message_that_comes_as_it_is_about_to_go_keeps_it(stored, store):
    await stored.bring_to(A)
    await stored.erase(A)
    assert await stored.survives(before_commit=lambda: stored.bring_to(B))
    assert await find_file(store, "acme", stored.file.name)


async def test_a_message_that_is_on_its_way_keeps_it_until_its_node_is_given_up(stored, store, a_day_later):
    await stored.bring_to(A)
    with suppress(SystemError):
        async with holding(store, B, [stored.file.name], "m"):
            await stored.erase(A)
            assert await stored.survives() and stored.wakes_after_s == pytest.approx(DAY_S, abs=60)
            raise SystemError("the node dies")
    a_day_later()
    assert not await stored.survives()


async def test_mail_that_waits_for_days_keeps_it_unless_it_is_withdrawn(stored, store, a_day_later):
    async with holding(store, A, [stored.file.name], "m"):
        await store.post(A, Post(b"{}", "m", "default"))
    assert await stored.survives()
    a_day_later()
    assert await stored.survives() and stored.wakes_after_s
    await store.withdraw(A, "m", b"withdrawn", b"{}")
    assert not await stored.survives()


async def test_the_sweep_makes_good_an_erasure_that_told_no_file(stored, store):
    await stored.bring_to(A)
    await stored.survives()
    await store.erase(A)
    await links.release_forgotten_files(store, "acme")
    assert await store.read_mail(stored.file) and not await stored.survives()


async def test_a_file_whose_keeper_died_after_closing_it_is_gone_for_all(stored, store, monkeypatch):
    async def die(*_):
        pass

    await stored.bring_to(A)
    await stored.erase(A)
    monkeypatch.setattr(keeper, "erase_file", die)
    await stored.survives()
    assert not await stored.bring_to(B)
    with pytest.raises(NoSuchFile):
        await find_file(store, "acme", stored.file.name)
