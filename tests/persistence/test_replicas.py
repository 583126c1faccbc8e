"""With `store.replicas`, no call's outcome rests on a write that a failover could undo."""

from contextlib import contextmanager

import pytest

from persistence.actors import Post
from persistence.address import Address
from persistence.errors import StoreUnavailable
from persistence.redis import pipeline
from persistence.redis.opening import open_redis
from tests.support.daemon import wait_until
from tests.support.redis_servers import redis_server

A = Address("acme", "a")
MESSAGE = Post(b"hello", id="m", agent="default")


@pytest.fixture
def replica(tmp_path, redis):
    with redis.client() as primary:
        primary.config_set("repl-diskless-sync-delay", 0)
        with redis_server(tmp_path, "--replicaof", "127.0.0.1", redis.port) as server:
            primary.set("any", "write")
            wait_until(lambda: primary.wait(1, 100))
            yield server


@contextmanager
def held_back(replica, monkeypatch):
    with replica.client() as client, monkeypatch.context() as patch:
        patch.setattr(pipeline, "REPLICA_TIMEOUT_MS", 20)
        client.client_pause(60_000, all=False)
        yield
        client.client_unpause()


async def test_neither_a_write_nor_its_repeat_nor_a_read_of_it_is_answered_before_the_replica_has_it(
    redis, replica, monkeypatch
):
    async with open_redis(redis.url, replicas=1) as one, open_redis(redis.url, replicas=1) as other:
        for store in one, other:
            await store.post(A, Post(b"first", agent="default"))
        with held_back(replica, monkeypatch):
            for call in (
                lambda: one.post(A, MESSAGE),
                lambda: other.post(A, MESSAGE),
                lambda: other.read_receipt(A, "m"),
                lambda: other.garbage("acme", 1),
            ):
                with pytest.raises(StoreUnavailable, match="replicas is 1, but 0"):
                    await call()
        await other.post(A, MESSAGE)

    redis.kill()
    with replica.client() as client:
        client.replicaof("NO", "ONE")
    async with open_redis(replica.url) as store:
        assert [mail.payload for mail in await store.read_mail(A)] == [b"first", b"first", b"hello"]
