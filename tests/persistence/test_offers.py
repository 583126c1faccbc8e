"""A post that claims its session, on every back end."""

import pytest
import trio

from persistence.actors import SETTINGS, Mail, Offer
from persistence.address import Address
from persistence.errors import OtherAgent
from persistence.redis.opening import open_redis
from tests.persistence.test_conformance import LONG_S, A, change, claim_one, message

B, C = Address("acme", "b"), Address("acme", "c")


class Node:
    def __init__(self):
        self.terms = Offer(LONG_S, None)
        self.settled, self.hinted = [], []

    def offer(self, tenant):
        return self.terms

    def settle(self, claim):
        self.settled.append(claim)


@pytest.fixture
async def node(store):
    node = Node()
    with store.claiming_with_posts(node), store.listen(lambda address, _: node.hinted.append(address)):
        yield node


async def test_a_post_to_an_idle_session_claims_it_and_gives_no_hint(store, node):
    before = trio.current_time()
    await store.post(A, message("one", records={SETTINGS: b"set"}))
    [claim] = node.settled
    assert (claim.inbox.mail, claim.inbox.settings, claim.has_slot) == ([Mail(1, b"one")], b"set", True)
    assert before <= claim.asked_at < trio.current_time()
    assert not node.hinted and not await store.claim(9, LONG_S, {})
    await store.commit(claim.lease, change(consumed={1: b"done"}, entries=[b"e"], release=True))

    assert await store.post(A, message("two")) == 1
    assert node.settled[1].state == b"state" and node.settled[1].lease.epoch > claim.lease.epoch


async def test_a_session_that_is_leased_or_scheduled_is_only_hinted(store, node):
    await store.post(A, message("one"))
    await store.post(A, message("two"))
    await store.commit(node.settled[0].lease, change(seen=2, release=True, wake_after_s=LONG_S))
    await store.post(A, message("three"))
    assert (node.settled[1:], node.hinted) == ([None, None], [A, A])
    assert (await claim_one(store)).inbox.last_position == 3


async def test_a_duplicate_a_refusal_and_a_background_actor_claim_nothing(store, node):
    await store.post(A, message("one"))
    await store.commit(node.settled[0].lease, change(consumed={1: b"done"}, release=True))
    await store.post(A, message("one"))
    with pytest.raises(OtherAgent):
        await store.post(A, message("two", agent="other"))
    await store.post(Address("acme", "a", "job"), message("one"))
    assert node.settled[1:] == [None, None]


async def test_a_post_takes_no_slot_beyond_the_limit_nor_one_that_is_waited_for(store, node):
    node.terms = Offer(LONG_S, 1)
    await store.post(A, message("one"))
    await store.post(B, message("over the limit"))
    await store.commit(node.settled[0].lease, change(release=True))
    await store.post(C, message("behind b"))
    assert node.settled[1:] == [None, None]
    assert (await claim_one(store)).lease.address == B


async def test_a_cancelled_post_still_hands_over_its_claim(store, node):
    with trio.CancelScope() as scope:
        scope.cancel()
        await store.post(A, message("one"))
    assert node.settled[0].lease.address == A


async def test_the_lease_of_a_post_runs_out_like_any_other(store, node):
    node.terms = Offer(0.05, None)
    await store.post(A, message("one"))
    assert (await claim_one(store)).lease.epoch > node.settled[0].lease.epoch


@pytest.mark.parametrize("passes_by", ["a release", "a lease that runs out", "a post that claims nothing"])
async def test_a_reader_that_posts_hears_of_a_session_that_passes_to_another_node(any_redis, passes_by):
    node = Node()
    node.terms = {"a release": Offer(LONG_S, None), "a lease that runs out": Offer(0.05, None)}.get(passes_by)
    async with (
        open_redis(any_redis[0].url) as here,
        open_redis(any_redis[0].url) as there,
        here.subscribe(A, before_posting=True) as subscription,
    ):
        with here.claiming_with_posts(node):
            await here.post(A, message("one"))
        if passes_by == "a release":
            await here.commit(node.settled[0].lease, change(release=True, wake_after_s=0))
        await claim_one(there)
        with trio.fail_after(10):
            assert await subscription.receive() == [b""]
            there.publish(A, b"from afar")
            while b"from afar" not in await subscription.receive():
                pass


async def test_a_reader_whose_post_claims_needs_no_subscription_in_redis(redis):
    async with open_redis(redis.url) as store, store.subscribe(A, before_posting=True) as subscription:
        with store.claiming_with_posts(Node()):
            await store.post(A, message("one"))
        store.publish(A, b"from here")
        assert await subscription.receive() == [b"from here"]
        async with store.subscribe(B):  # Confirmed after any that was asked for earlier.
            with redis.client() as client:
                assert client.pubsub_channels("*:live:*") == [b"turnkeeper:0:live:acme:session:b"]
