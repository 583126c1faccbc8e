import pytest

from gateway.runtime.background import BackgroundActor
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import LeaseLost
from persistence.redis.opening import open_redis

OUTBOX = Address("acme", "chat", "outbox")


async def test_an_actor_does_not_build_on_a_commit_that_a_failover_lost(redis):
    async with open_redis(redis.url) as store:
        await store.post(OUTBOX, Post(b"deliver this", agent="default"))
        [claim] = await store.claim(1, 60, {})
        actor = BackgroundActor(store, claim)
        await actor.commit({"queued": 0})
        with redis.client() as client:
            replicated = {key: client.dump(key) for key in client.scan_iter()}
            await actor.commit({"queued": 1}, records={"1": "a delivery"})
            client.flushall()
            for key, value in replicated.items():
                client.restore(key, 0, value, replace=True)

        with pytest.raises(LeaseLost):
            await actor.commit({"queued": 2}, records={"2": "another"})
        assert (await store.head(OUTBOX)).state == b'{"queued":0}'
