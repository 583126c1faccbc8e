"""One fault stays one fault, and a Redis that is full or locked down can still be used."""

import signal
import threading
from contextlib import contextmanager
from itertools import count

import pytest
import trio
from redis.crc import key_slot

from persistence import catalog
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import StoreUnavailable
from persistence.redis import connect, scripts
from persistence.redis.opening import open_redis
from tests.support.objects import A, open_shelf
from tests.support.redis_servers import redis_cluster, server_of

MESSAGE = Post(b"hello", agent="default")
LONG_S = 60


async def claim_all(store, number):
    claims = []
    with trio.fail_after(10):
        while len(claims) < number:
            claims += await store.claim(10, LONG_S, {})
            await trio.sleep(0.01)
    return sorted((claim.lease for claim in claims), key=lambda lease: lease.address.tenant)


@contextmanager
def hung(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def tenants_on(servers, server):
    return (name for name in map("t{}".format, count()) if server_of(servers, name) is server)


@pytest.mark.parametrize("number", range(3))
async def test_a_hung_primary_holds_up_only_its_own_tenants(empty_cluster, number, monkeypatch):
    """Nothing times out, so whatever waited for that primary would wait for ever."""
    monkeypatch.setattr(connect, "TIMEOUT_S", LONG_S)
    victim, healthy = empty_cluster[number], empty_cluster[number - 1]
    stuck, old, new = next(tenants_on(empty_cluster, victim)), *take(2, tenants_on(empty_cluster, healthy))
    async with open_redis(victim.url) as store, open_redis(victim.url) as other:
        for tenant in stuck, old:
            await store.post(Address(tenant, "a"), MESSAGE)
        leases = {lease.address.tenant: lease for lease in await claim_all(store, 2)}
        await store.post(late := Address(stuck, "late"), MESSAGE)
        with hung(victim), trio.fail_after(20):
            await other.post(address := Address(new, "a"), MESSAGE)
            assert [lease.address for lease in await claim_all(store, 1)] == [address]
            assert await store.renew([leases[stuck], leases[old]], 1) == [None, 1]
            await store.ping()
            async with store.subscribe(address):
                pass
        assert [lease.address for lease in await claim_all(store, 1)] == [late]


def take(number, items):
    return [next(items) for _ in range(number)]


async def test_a_replica_that_takes_over_in_a_cluster_is_followed(tmp_path):
    with redis_cluster(tmp_path, "--repl-diskless-sync-delay", 0, primaries=1, replicas=1) as (old, new):
        async with open_redis(old.url, replicas=1) as store:
            await store.post(A, MESSAGE)
        async with open_redis(old.url) as store:
            old.kill()
            with new.client() as client:
                client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
            with trio.fail_after(10):
                while not (claims := await store.claim(1, LONG_S, {})):
                    await trio.sleep(0.05)
            assert [claim.lease.address for claim in claims] == [A]


async def test_a_tenant_is_refused_while_its_slot_moves_and_then_followed(tmp_path):
    with redis_cluster(tmp_path, primaries=2) as servers:
        source, slot = server_of(servers, A.tenant), key_slot(A.tenant.encode())
        [target] = set(servers) - {source}
        async with open_redis(source.url) as store, open_redis(source.url) as other:
            await store.post(A, MESSAGE)
            with source.client() as old, target.client() as new:
                old_id, new_id = (client.execute_command("CLUSTER", "MYID") for client in (old, new))
                new.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old_id)
                old.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
                for key in old.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 99):
                    old.migrate("127.0.0.1", target.port, key, 0, 5000)
                    with pytest.raises(StoreUnavailable, match="being moved"):
                        await store.post(A, MESSAGE)
                for client in new, old:
                    client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", new_id)
            await store.post(A, MESSAGE)
            [lease] = await claim_all(other, 1)
            assert len((await other.read_inbox(lease, 0)).mail) == 2


async def test_a_tenant_whose_keys_are_damaged_fails_alone(redis):
    async with open_redis(redis.url) as store, open_redis(redis.url) as other:
        for tenant in "bad", "good":
            await store.post(Address(tenant, "a"), MESSAGE)
        leases = await claim_all(store, 2)
        for tenant in "bad", "good":
            await store.post(Address(tenant, "b"), MESSAGE)
        with redis.client() as client:
            client.set("turnkeeper:{bad}:due", "no sorted set")
        assert await store.renew(leases, LONG_S) == [None, 1]
        assert [lease.address for lease in await claim_all(other, 1)] == [Address("good", "b")]
        with pytest.raises(StoreUnavailable, match="WRONGTYPE"):
            await store.post(Address("bad", "c"), MESSAGE)


async def test_a_call_that_cannot_be_encoded_fails_alone(redis):
    async def post_badly():
        with pytest.raises(UnicodeEncodeError):
            await store.post(A, Post(b"", id="\ud83d", agent="default"))

    async with open_redis(redis.url) as store:
        async with trio.open_nursery() as calls:
            for _ in range(20):
                calls.start_soon(post_badly)
                calls.start_soon(store.post, A, MESSAGE)
        assert len(await store.read_mail(A)) == 20


async def test_these_tests_would_notice_a_key_that_is_not_declared(redis, monkeypatch):
    async with open_redis(redis.url) as store:
        monkeypatch.setattr(scripts, "_declared", lambda *_: ([b"tenant"], [], []))
        with pytest.raises(StoreUnavailable, match="undeclared key turnkeeper:"):
            await store.head(A)


async def test_a_cluster_is_recognised_without_info(tmp_path):
    with redis_cluster(tmp_path, "--rename-command", "INFO", "", primaries=2) as servers:
        async with open_redis(servers[0].url) as store:
            for server in servers:
                await store.post(Address(next(tenants_on(servers, server)), "a"), MESSAGE)
            assert len(await claim_all(store, 2)) == 2 and "INFO" in store.warnings[0]


async def test_a_full_redis_can_be_opened_and_archives_and_erases(redis, tmp_path):
    async with open_shelf(redis.url, tmp_path / "objects") as shelf:
        await shelf.write("m", entries=[b"entry"], records={"r": b"v"})
    shelf.age_sessions()
    with redis.client() as client:
        client.config_set("maxmemory", 1)
    async with shelf.another_node() as node:
        with pytest.raises(StoreUnavailable, match="maxmemory"):
            await node.store.post(A, MESSAGE)
        assert not await node.store.claim(1, LONG_S, {})
        assert A.tenant in await node.store.untidy_tenants()
        await node.tidy()
        assert node.parts_in_redis() == {"actor"} and await node.log() == [b"entry"]
        await node.store.erase(A)
        await node.store.erase_tenant(A.tenant)
        assert not node.parts_in_redis()


async def test_a_search_folds_no_title_on_the_event_loop(redis, monkeypatch):
    threads = []
    monkeypatch.setattr(catalog, "folded", lambda text: threads.append(threading.current_thread()) or text)
    async with open_redis(redis.url) as store:
        await store.configure(A, "default", b"", None, {"title": "a needle"})
        assert (await store.select(A.tenant, catalog.Selection(text="needle"), None, 9)).heads
    assert threads and threading.current_thread() not in threads
