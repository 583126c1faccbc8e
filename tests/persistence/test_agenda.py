"""How a node finds work on Redis that no hint has told it of. Each crash is a store that is left as it is."""

from contextlib import suppress

import pytest
import trio

from persistence.actors import Commit, Post
from persistence.address import Address
from persistence.documents import DocumentKey
from persistence.errors import StoreUnavailable
from persistence.redis import agenda, leasing, scripts
from persistence.redis.link import Link
from persistence.redis.opening import open_redis

A = Address("acme", "a")
MESSAGE = Post(b"hello", agent="default")
LONG_S, BRIEF_S = 60, 0.05


@pytest.fixture(autouse=True)
def nothing_is_found_by_luck(monkeypatch):
    monkeypatch.setattr(agenda, "REMINDER_MS", 0)
    monkeypatch.setattr(agenda, "SHARED_FOR_MS", 10**9)
    monkeypatch.setattr(leasing, "POLL_INTERVAL_S", 0)
    monkeypatch.setattr(agenda.Agenda, "_is_time_to_draw", lambda _: False)


@pytest.fixture
async def nodes(any_redis):
    async with open_redis(any_redis[0].url) as one, open_redis(any_redis[0].url) as other:
        yield one, other


@pytest.fixture
def before(monkeypatch):
    """Runs something once, just before a script is next sent on its own."""
    run, steps = Link.run, {}

    async def interfering(link, call, *arguments):
        if step := steps.pop(call.script, None):
            await step()
        return await run(link, call, *arguments)

    monkeypatch.setattr(Link, "run", interfering)
    yield steps.__setitem__
    assert not steps


async def claim_one(store, ttl_s=LONG_S):
    with trio.fail_after(10):
        while not (claims := await store.claim(1, ttl_s, {})):
            await trio.sleep(0.01)
    return claims[0]


def listed(servers, name="agenda"):
    found = []
    for server in servers:
        with server.client() as client:
            found += [member for key in client.keys(f"*:{name}") for member in client.zrange(key, 0, -1)]
    return found


async def settle(store, servers):
    with trio.fail_after(10):
        while listed(servers):
            assert not await store.claim(1, LONG_S, {})


def release(**fields):
    return Commit(number=1, after_seq=0, state=b"", busy=False, seen=1, release=True, **fields)


def test_the_shards_keep_their_stored_names():
    assert (len(agenda.SHARDS), agenda.SHARDS[0], agenda.SHARDS[-1]) == (16, "*10", "*40")


async def test_a_dead_nodes_message_and_then_its_lease_are_found(nodes, any_redis):
    await nodes[0].post(A, MESSAGE)
    lost = await claim_one(nodes[1], BRIEF_S)
    async with open_redis(any_redis[0].url) as third:
        assert (await claim_one(third)).lease.epoch > lost.lease.epoch


async def test_what_a_holder_commits_before_it_dies_is_found_at_the_end_of_its_lease(nodes, monkeypatch):
    monkeypatch.setattr(agenda.Agenda, "remind_if_possible", lambda *_: None)
    await nodes[0].post(A, MESSAGE)
    lease = (await claim_one(nodes[0], 1)).lease
    await nodes[1].claim(1, LONG_S, {})
    await nodes[0].commit(lease, release(sends=[(job := Address("acme", "j", "job"), MESSAGE)]))
    assert (await claim_one(nodes[1])).lease.address == job


async def test_a_write_that_comes_after_its_reminder_was_spent_is_still_found(nodes, any_redis, before):
    await nodes[0].write_document(DocumentKey("acme", "notes", "n"), b"")
    before("post", lambda: settle(nodes[1], any_redis))
    await nodes[0].post(A, MESSAGE)
    assert len((await claim_one(nodes[1])).inbox.mail) == 1


async def test_a_node_that_dies_in_the_middle_of_a_look_loses_nothing(nodes, before):
    async def die():
        raise StoreUnavailable

    await nodes[0].post(A, MESSAGE)
    before("agenda_update", die)
    with suppress(StoreUnavailable):
        await nodes[0].agenda.poll(leasing.Errands(nodes[0]._link), lambda _: None)
    assert (await claim_one(nodes[1])).lease.address == A


@pytest.mark.parametrize("sees_the_entry", [True, False])
async def test_a_slow_look_does_not_undo_a_later_one(nodes, any_redis, before, sees_the_entry):
    async def leave_work_and_an_entry():
        await nodes[0].post(A, MESSAGE)
        shard = agenda.shard_of(nodes[0]._link.primaries, A.tenant)
        due = [word for one in listed(any_redis) if b" " in one for word in (one, b"0")]
        if sees_the_entry:
            await nodes[0].agenda.poll(errands, lambda _: None)
        else:
            await nodes[0].agenda._look_at(shard, agenda._updates_for(due), lambda _: None)

    errands = leasing.Errands(nodes[0]._link)
    await nodes[0].post(A, MESSAGE)
    await nodes[0].agenda.poll(errands, lambda _: None)
    await nodes[0].erase(A)
    await trio.sleep(0.002)  # An entry is never due within its own millisecond.
    before("agenda_update", leave_work_and_an_entry)
    await nodes[1].agenda.poll(leasing.Errands(nodes[1]._link), lambda _: None)
    assert listed(any_redis) == [b"acme"]


async def test_tenants_without_work_cost_nothing(nodes, any_redis, monkeypatch):
    tenants = [f"t{number}" for number in range(30)]
    for tenant in tenants:
        await nodes[0].configure(Address(tenant, "a"), "default", b"", None)
    await settle(nodes[1], any_redis)
    called, call = [], scripts.Scripts.command
    monkeypatch.setattr(
        scripts.Scripts, "command", lambda *it, **how: called.append(it[1]) or call(*it, **how)
    )
    await nodes[1].claim(1, LONG_S, {})
    assert {one.script for one in called} == {"agenda_due"}
    assert await nodes[1].tenants() == sorted(tenants)


async def test_tenants_come_up_for_chores_until_those_are_done(nodes, any_redis, monkeypatch):
    async def untidy(archive_after_s):
        await settle(nodes[1], any_redis)
        for server in any_redis:  # So that none is drawn.
            with server.client() as client:
                for key in client.keys("*:agenda_tenants"):
                    client.delete(key)
        return set(await nodes[1].agenda.untidy_tenants(archive_after_s))

    monkeypatch.setattr(agenda, "LOOK_AGAIN_MS", 0)
    await nodes[0].configure(A, "default", b"", None)
    await nodes[0].reserve_objects("bolt", ["mail/x"])
    assert [await untidy(LONG_S), await untidy(0), await untidy(0)] == [set(), {"acme"}, {"acme"}]
    await nodes[0].erase(A)
    await untidy(0)
    assert await untidy(0) == set()
    assert listed(any_redis, "agenda_garbage") == [b"bolt"]


async def test_a_tenant_whose_entry_redis_has_lost_is_drawn(redis, monkeypatch):
    async with open_redis(redis.url) as one, open_redis(redis.url) as other:
        await one.post(A, MESSAGE)
        with redis.client() as client:
            client.delete(*client.keys("*:agenda"))
        assert not await other.claim(1, LONG_S, {})
        monkeypatch.setattr(agenda.Agenda, "_is_time_to_draw", lambda _: True)
        assert (await claim_one(other)).lease.address == A
