"""What every back end must do."""

import pytest
import trio

from persistence.actors import (
    CLAIMED_MAIL,
    MAX_MAILBOX_BYTES,
    MAX_URGENT_CLAIMS,
    SETTINGS,
    AccountRate,
    Commit,
    Mail,
    Post,
)
from persistence.address import Address
from persistence.catalog import AWAITS_APPROVAL, Facet, Selection, folded
from persistence.documents import ABSENT, DocumentKey, all_documents, change_document, read_value
from persistence.errors import (
    ActorBusy,
    ActorExists,
    LeaseLost,
    MailboxFull,
    OtherAgent,
    Outdated,
    RateLimited,
    UnknownActor,
)
from persistence.logs import MAX_PAGE_BYTES
from persistence.shares import MAX_COUNT, PAGE, WHOLE_TENANT, Share

A = Address("acme", "a")
LONG_S, BRIEF_S = 60, 0.05


@pytest.fixture(params=["sqlite", "redis", "cluster"])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    if request.param == "cluster":
        return request.getfixturevalue("empty_cluster")[0].url
    return request.getfixturevalue("redis").url


def message(name, **options):
    return Post(name.encode(), id=name, **{"agent": "default"} | options)


def change(number=1, seen=1, **fields):
    return Commit(number=number, seen=seen, **{"state": b"state", "busy": False, "after_seq": 0} | fields)


async def claim_one(store, ttl_s=LONG_S):
    with trio.fail_after(10):
        while not (claims := await store.claim(1, ttl_s, {})):
            await trio.sleep(0.01)
    [claim] = claims
    return claim


@pytest.fixture
async def lease(store):
    await store.post(A, message("one"))
    return (await claim_one(store)).lease


@pytest.mark.parametrize(("kind", "brought"), [("session", CLAIMED_MAIL), ("job", CLAIMED_MAIL + 2)])
async def test_a_claim_brings_only_the_start_of_a_sessions_mail(store, kind, brought):
    for number in range(CLAIMED_MAIL + 2):
        await store.post(Address("acme", "a", kind), message(str(number)))
    inbox = (await claim_one(store)).inbox
    assert (inbox.mail[-1].position, inbox.last_position) == (brought, CLAIMED_MAIL + 2)


async def test_a_claim_brings_the_mail_in_order(store):
    for name in ("one", "two"):
        await store.post(A, message(name, records={SETTINGS: b"set"}))
    claim = await claim_one(store)
    assert [(mail.position, mail.payload) for mail in claim.inbox.mail] == [(1, b"one"), (2, b"two")]
    assert (claim.lease.address, claim.state, claim.has_slot) == (A, None, True)
    assert (claim.inbox.agent, claim.inbox.settings, claim.inbox.last_position) == ("default", b"set", 2)
    assert await store.claim(10, LONG_S, {}) == []


async def test_payloads_are_opaque(store):
    everything = bytes(range(256))
    await store.post(A, Post(everything, id="é {x} \x00:*", agent="default"))
    claim = await claim_one(store)
    await store.commit(claim.lease, change(entries=[everything], state=everything, consumed={1: everything}))
    assert claim.inbox.mail[0].payload == everything
    assert (await store.read_log(A, 0, 9)).entries == [everything]
    assert (await store.head(A)).state == await store.read_receipt(A, "é {x} \x00:*") == everything


async def test_a_duplicate_is_recognised_before_any_refusal(store, lease):
    strict = {"only_if_idle": True, "limit": 1}
    await store.post(A, message("one", agent="other", **strict))
    with pytest.raises(OtherAgent, match="default"):
        await store.post(A, message("two", agent="other", **strict))
    with pytest.raises(ActorBusy):
        await store.post(A, message("two", **strict))
    with pytest.raises(MailboxFull):
        await store.post(A, message("two", limit=1))
    assert (await store.head(A)).pending == 1
    assert await store.read_receipt(A, "two") is None


async def test_anyone_can_read_the_mail_that_waits(store, lease):
    await store.post(A, message("two"))
    await store.commit(lease, change(consumed={1: b"applied"}))
    assert await store.read_mail(A) == [Mail(2, b"two")]


async def test_a_duplicate_of_consumed_mail_adds_nothing(store, lease):
    assert await store.read_receipt(A, "one") == b""
    await store.commit(lease, change(consumed={1: b"applied"}, entries=[b"e"], release=True))
    assert await store.post(A, message("one")) == 1
    assert await store.read_receipt(A, "one") == b"applied"
    assert await store.claim(10, LONG_S, {}) == []


async def test_concurrent_posts_respect_the_limit(store):
    accepted = []

    async def post(name):
        try:
            await store.post(A, message(name, limit=5))
        except MailboxFull:
            return
        accepted.append(name)

    async with trio.open_nursery() as nursery:
        for number in range(40):
            nursery.start_soon(post, str(number))
    assert len(accepted) == len((await claim_one(store)).inbox.mail) == 5


async def test_a_mailbox_is_bounded_in_bytes_too(store):
    big = bytes(MAX_MAILBOX_BYTES // 8)
    for _ in range(8):
        await store.post(A, Post(big, agent="default", limit=100))
    with pytest.raises(MailboxFull):
        await store.post(A, message("more", limit=100))


async def test_an_open_turn_is_busy_but_control_mail_is_not(store, lease):
    await store.commit(lease, change(consumed={1: b"r"}, busy=True))
    with pytest.raises(ActorBusy):
        await store.post(A, message("two", only_if_idle=True))
    await store.commit(lease, change(2))
    await store.post(A, Post(b"stop", control=True))
    await store.post(A, message("two", only_if_idle=True, limit=1))


async def test_an_unknown_actor_is_not_created_by_accident(store):
    for call in (
        store.post(A, Post(b"stop", control=True)),
        store.head(A),
        store.read_log(A, 0, 1),
        store.read_log_backwards(A, 9, 1),
        store.read_mail(A),
        store.read_receipt(A, "x"),
        store.read_record(A, "x"),
        store.withdraw(A, "x", b"", b""),
        store.erase(A),
    ):
        with pytest.raises(UnknownActor):
            await call


async def test_an_expired_lease_passes_on_and_fences_its_holder(store):
    await store.post(A, message("one"))
    old = (await claim_one(store, BRIEF_S)).lease
    new = (await claim_one(store)).lease
    assert new.epoch > old.epoch
    with pytest.raises(LeaseLost):
        await store.commit(old, change(entries=[b"late"], consumed={1: b"r"}))
    with pytest.raises(LeaseLost):
        await store.read_inbox(old, 0)
    assert await store.renew([old, new], LONG_S) == [None, 1]
    assert (await store.read_log(A, 0, 9)).entries == []


async def test_renewal_sets_the_expiry(store, lease):
    assert await store.renew([lease], BRIEF_S) == [1]
    assert (await claim_one(store)).lease.epoch > lease.epoch


async def test_a_commit_can_be_repeated(store, lease):
    commit = change(entries=[b"e"], consumed={1: b"r"}, release=True)
    assert [await store.commit(lease, commit) for _ in range(2)] == [1, 1]
    assert (await store.read_log(A, 0, 9)).entries == [b"e"]
    with pytest.raises(LeaseLost):
        await store.commit(lease, change(2))


async def test_withdrawn_mail_cannot_be_consumed(store, lease):
    assert await store.withdraw(A, "one", b"withdrawn", b"notice")
    with pytest.raises(Outdated):
        await store.commit(lease, change(entries=[b"e"], consumed={1: b"applied"}))
    assert await store.read_receipt(A, "one") == b"withdrawn"
    assert [mail.payload for mail in (await store.read_inbox(lease, 0)).mail] == [b"notice"]
    assert ((await store.head(A)).pending, (await store.head(A)).last_seq) == (0, 0)
    assert not await store.withdraw(A, "one", b"again", b"notice")


async def test_consumed_mail_cannot_be_withdrawn(store, lease):
    await store.commit(lease, change(consumed={1: b"applied"}))
    assert not await store.withdraw(A, "one", b"withdrawn", b"notice")
    assert await store.read_receipt(A, "one") == b"applied"


async def test_a_commit_defers_to_unread_control_mail_only(store, lease):
    await store.post(A, message("two"))
    assert await store.commit(lease, change(defer_to_controls=True)) == 2
    await store.post(A, Post(b"stop", control=True))
    with pytest.raises(Outdated):
        await store.commit(lease, change(2, defer_to_controls=True))
    await store.commit(lease, change(3, seen=3, defer_to_controls=True))


async def test_mail_that_arrives_during_a_release_leaves_the_actor_due(store, lease):
    await store.post(A, message("two"))
    await store.commit(lease, change(consumed={1: b"r"}, release=True))
    [claim] = await store.claim(1, LONG_S, {})
    assert ([mail.payload for mail in claim.inbox.mail], claim.state) == ([b"two"], b"state")


async def test_seen_mail_waits_for_the_wake_time(store, lease):
    await store.commit(lease, change(release=True, wake_after_s=LONG_S))
    assert await store.claim(1, LONG_S, {}) == []
    await store.post(A, message("two"))
    [claim] = await store.claim(1, LONG_S, {})
    await store.commit(claim.lease, change(seen=2, release=True, wake_after_s=BRIEF_S))
    assert (await claim_one(store)).lease.address == A


async def test_control_mail_is_claimed_without_room(store):
    await store.post(A, message("one"))
    assert await store.claim(0, LONG_S, {}) == []
    await store.post(A, Post(b"stop", control=True))
    [claim] = await store.claim(0, LONG_S, {})
    assert not claim.has_slot
    await store.post(A, Post(b"stop", control=True))
    assert await store.claim(0, LONG_S, {}) == []
    await store.commit(claim.lease, change(seen=2, release=True))
    assert len(await store.claim(0, LONG_S, {})) == 1


async def test_tenants_take_turns(store):
    for number in range(20):
        await store.post(Address("flood", f"s{number}"), message("m"))
    for tenant in ("quiet", "calm"):
        await store.post(Address(tenant, "s"), message("m"))
    served = [(await claim_one(store)).lease.address.tenant for _ in range(3)]
    assert sorted(served) == ["calm", "flood", "quiet"]
    assert len(await store.claim(100, LONG_S, {})) == 19


async def test_a_commit_posts_to_other_actors_in_the_same_step(store, lease):
    other = Address("acme", "b", kind="outbox")
    sends = [(other, message("sent")), (Address("acme", "missing"), Post(b"stop", control=True))]
    await store.commit(lease, change(sends=sends))
    claim = await claim_one(store)
    assert (claim.lease.address, claim.inbox.mail[0].payload) == (other, b"sent")


async def test_the_log_is_read_in_pages_from_either_end(store, lease):
    await store.commit(lease, change(entries=[b"1", b"2", b"3"], records={"r": b"v"}))
    await store.commit(lease, change(2, after_seq=3, entries=[b"4"]))
    page = await store.read_log(A, 1, 2)
    assert (page.entries, page.last_seq) == ([b"2", b"3"], 4)
    assert (await store.read_log_backwards(A, 4, 2)).entries == [b"3", b"2"]
    assert (await store.read_log_backwards(A, 2**53, 9)).entries == [b"4", b"3", b"2", b"1"]
    assert (
        (await store.read_log(A, 2**53, 9)).entries == (await store.read_log_backwards(A, 1, 9)).entries == []
    )
    assert (await store.read_record(A, "r"), await store.read_record(A, "other")) == (b"v", None)


async def test_a_page_is_bounded_in_bytes(store, lease):
    await store.commit(lease, change(entries=[bytes(MAX_PAGE_BYTES)] * 2))
    assert len((await store.read_log(A, 0, 9)).entries) == 1
    assert len((await store.read_log_backwards(A, 9, 9)).entries) == 1


async def test_settings_change_only_from_what_was_read(store):
    await store.configure(A, "first", b"1", None)
    with pytest.raises(Outdated):
        await store.configure(A, "second", b"2", None)
    await store.configure(A, "second", b"2", b"1")
    assert ((await store.head(A)).agent, await store.read_record(A, SETTINGS)) == ("second", b"2")
    assert await store.claim(1, LONG_S, {}) == []


async def test_erasure_leaves_nothing_but_a_higher_epoch(store):
    await store.post(A, message("one", records={"image": b"x"}))
    old = await claim_one(store)
    await store.commit(old.lease, change(entries=[b"e"]))
    await store.erase(A)
    assert await store.heads("acme", "session", "", 9) == []
    await store.post(A, message("one"))
    with pytest.raises(LeaseLost):
        await store.commit(old.lease, change(2))
    new = await claim_one(store)
    assert new.lease.epoch > old.lease.epoch and new.incarnation != old.incarnation
    assert (new.state, len(new.inbox.mail), await store.read_record(A, "image")) == (None, 1, None)
    assert (await store.read_log(A, 0, 9)).entries == []


async def test_listing_keeps_to_one_tenant_and_kind(store):
    for address in (
        Address("acme", "c"),
        A,
        Address("acme", "b"),
        Address("bolt", "b"),
        Address("acme", "j", "job"),
    ):
        await store.post(address, message("m"))
    assert [head.name for head in await store.heads("acme", "session", "", 2)] == ["a", "b"]
    assert [head.name for head in await store.heads("acme", "session", "b", 2)] == ["c"]


async def test_hints_tell_of_mail_and_of_subscribers_that_are_behind(store, lease):
    hints_in, hints = trio.open_memory_channel(10)
    with store.listen(lambda *hint: hints_in.send_nowait(hint)), trio.fail_after(10):
        await store.post(A, message("two"))
        store.ask_to_catch_up(A)
        while await hints.receive() != (A, "mail"):
            pass
        while await hints.receive() != (A, "catch_up"):
            pass


async def test_notices_reach_the_subscribers_of_their_actor_only(store, lease):
    async with store.subscribe(A) as subscription:
        store.publish(Address("bolt", "a"), b"theirs")
        store.publish(A, b"ours")
        assert await subscription.receive() == [b"ours"]
        await store.erase(A)
        assert await subscription.receive() == [b""]


async def test_a_commit_that_does_not_continue_the_log_is_refused(store, lease):
    with pytest.raises(LeaseLost):
        await store.commit(lease, change(after_seq=2, entries=[b"3"]))


async def test_a_late_copy_of_an_earlier_commit_changes_nothing(store, lease):
    await store.commit(lease, change(1, state=b"old"))
    await store.commit(lease, change(2, state=b"new"))
    await store.commit(lease, change(1, state=b"old"))
    assert (await store.head(A)).state == b"new"


async def test_slots_are_limited_for_each_tenant_and_end_with_their_lease(store):
    for address in (A, Address("acme", "b"), Address("acme", "c"), Address("bolt", "a")):
        await store.post(address, message("m"))
    claims = await store.claim(10, LONG_S, {"acme": 2})
    first, second = (claim.lease for claim in claims if claim.lease.address.tenant == "acme")
    assert (len(claims), await store.claim(10, LONG_S, {"acme": 2})) == (3, [])
    await store.free_slot(first)
    [third] = await store.claim(10, LONG_S, {"acme": 2})
    assert not await store.take_slot(first, 2)
    await store.commit(third.lease, change(release=True))
    assert await store.take_slot(first, 2)
    await store.renew([second], BRIEF_S)
    while not await store.take_slot(first, 1):
        await trio.sleep(0.01)


async def test_the_rate_limit_spans_a_tenants_actors_and_spares_duplicates(store):
    for name in ("a", "b", "a"):
        await store.post(Address("acme", name), message("m", per_minute=2))
    with pytest.raises(RateLimited) as refusal:
        await store.post(Address("acme", "c"), message("m", per_minute=2))
    assert 0 < refusal.value.retry_after_s <= 60
    assert len(await store.heads("acme", "session", "", 9)) == 2
    await store.post(Address("bolt", "a"), message("m", per_minute=2))
    with pytest.raises(RateLimited):
        await store.check_rate("acme", 2)
    for _ in range(2):  # It counts nothing.
        await store.check_rate("bolt", 2)


async def test_a_reader_may_ask_for_smaller_pages(store, lease):
    await store.commit(lease, change(entries=[b"1" * 10] * 3, feed=[1, 2, 3]))
    assert len((await store.read_log(A, 0, 9, max_bytes=15)).entries) == 2
    assert (await store.read_feed("acme", 0, 9, max_bytes=15)).read_to == 2


async def test_counters_outlive_their_actor_but_its_feed_entries_do_not(store, lease):
    await store.commit(lease, change(entries=[b"1", b"2", b"3"], feed=[1, 3], day=7, counts={"in": 5}))
    await store.commit(lease, change(2, after_seq=3, day=7, counts={"in": 2, "out": 1}))
    page = await store.read_feed("acme", 1, 9)
    assert [(entry.position, entry.name, entry.entry) for entry in page.entries] == [(2, "a", b"3")]
    await store.erase(A)
    await store.post(A, message("anew"))
    await store.commit((await claim_one(store)).lease, change(entries=[b"x"]))
    page = await store.read_feed("acme", 0, 1)
    assert (page.entries, page.read_to, page.trimmed_to, page.last_position) == ([], 1, 0, 2)
    assert await store.read_counts("acme", 0, 9) == {7: {"in": 7, "out": 1}}
    assert await store.read_counts("acme", 8, 9) == await store.read_counts("bolt", 0, 9) == {}
    await store.erase_tenant("acme")
    assert (await store.read_counts("acme", 0, 9), (await store.read_feed("acme", 0, 9)).last_position) == (
        {},
        0,
    )


async def test_scrubbing_the_feed_changes_nothing_that_a_reader_sees(store, lease):
    await store.commit(lease, change(entries=[b"old"] * 450, feed=range(1, 451)))
    await store.erase(A)
    await store.post(A, message("anew"))
    await store.commit((await claim_one(store)).lease, change(entries=[b"new"], feed=[1]))
    before = await store.read_feed("acme", 0, 1000)
    for _ in range(2):
        await store.scrub_feed("acme")
        assert await store.read_feed("acme", 0, 1000) == before
    assert [entry.entry for entry in before.entries] == [b"new"]


async def test_only_what_is_idle_and_old_enough_expires(store, lease):
    for since_ms in (2**50, 0):
        with pytest.raises(ActorBusy):
            await store.erase(A, since_ms)
        await store.commit(lease, change(consumed={1: b"r"}, release=True))
    await store.erase(A, 2**50)
    assert await store.kinds("acme") == []


async def test_a_background_actor_needs_neither_room_nor_a_slot(store):
    await store.post(Address("acme", "j", "job"), message("m"))
    [first] = await store.claim(0, BRIEF_S, {"acme": 1})
    second = await claim_one(store)
    await store.commit(second.lease, change(release=True, wake_after_s=BRIEF_S))
    assert [claim.has_slot for claim in (first, second, await claim_one(store))] == [False] * 3


async def test_one_tenants_backlog_of_background_actors_does_not_keep_anothers_waiting(store):
    for number in range(2 * MAX_URGENT_CLAIMS):
        await store.post(Address("flood", str(number), "job"), message("m"))
    await store.post(quiet := Address("quiet", "reply", "outbox"), message("m"))
    assert quiet in [claim.lease.address for claim in await store.claim(0, LONG_S, {})]


async def test_actors_are_counted_by_tenant_and_kind(store):
    for address in (A, Address("acme", "b"), Address("acme", "j", "job"), Address("other", "a")):
        await store.post(address, message("m"))
    await store.erase(A)
    assert [await store.count("acme", kind) for kind in ("session", "job", "outbox")] == [1, 1, 0]


NOTE = DocumentKey("acme", "notes", "!")


async def test_a_document_is_changed_only_by_who_knows_its_version(store):
    await store.write_document(NOTE, b"", ABSENT)
    first = await store.read_document(NOTE)
    await store.write_document(NOTE, b"two", first.version)
    for stale in (ABSENT, first.version):
        with pytest.raises(Outdated):
            await store.write_document(NOTE, b"lost", stale)
        with pytest.raises(Outdated):
            await store.delete_document(NOTE, stale)
    second = await store.read_document(NOTE)
    assert (first.value, second.value) == (b"", b"two")
    await store.delete_document(NOTE, second.version)
    await store.delete_document(NOTE)
    assert (await store.read_document(NOTE), await store.collections("acme")) == (None, [])
    await store.write_document(NOTE, b"anew")
    assert (await store.read_document(NOTE)).version > second.version


async def test_changes_to_a_document_at_one_time_are_all_kept(store):
    async with trio.open_nursery() as writers:
        for _ in range(10):
            writers.start_soon(change_document, store, NOTE, lambda value: (value or b"") + b"x")
    assert await read_value(store, NOTE) == b"x" * 10


async def test_documents_are_listed_by_prefix_in_pages(store):
    async def names(prefix, after="", limit=9):
        return [one.key.name for one in await store.list_documents("acme", "notes", prefix, after, limit)]

    for name in ("b", "a/😀", "a/1", "a/", "a", "a0", "a/%"):
        await store.write_document(DocumentKey("acme", "notes", name), b"x")
    await store.write_document(DocumentKey("acme", "other", "a/2"), b"x")
    await store.write_document(DocumentKey("bolt", "notes", "a/3"), b"x")
    assert await names("a/") == await names("a/", "a") == ["a/", "a/%", "a/1", "a/😀"]
    assert await names("a/", "a/", 2) == ["a/%", "a/1"]
    assert (await names("", "a0"), await names("a/", "b")) == (["b"], [])
    await store.write_document(DocumentKey("acme", "notes", "a/"), bytes(MAX_PAGE_BYTES))
    assert await names("a/") == ["a/"]
    assert len([one async for one in all_documents(store, "acme", "notes", "a/")]) == 4


async def test_a_collections_revision_changes_with_it_and_only_then(store):
    other, revisions = DocumentKey("acme", "notes", "other"), [await store.revision("acme", "notes")]
    await store.write_document(NOTE, b"1")
    for step in (
        store.write_document(other, b"1"),
        store.write_document(NOTE, b"2"),
        store.delete_document(other),
    ):
        await step
        revisions.append(await store.revision("acme", "notes"))
    await store.delete_document(other)
    await store.write_document(DocumentKey("acme", "elsewhere", "n"), b"1")
    assert len(set(revisions)) == 4 and await store.revision("acme", "notes") == revisions[-1]
    await store.erase_tenant("acme")
    assert await store.revision("acme", "notes") != revisions[-1]


async def test_documents_go_with_their_tenant(store):
    await store.write_document(NOTE, b"x")
    await store.write_document(DocumentKey("bolt", "notes", "n"), b"x")
    assert sorted(await store.tenants()) == ["acme", "bolt"]
    await store.erase_tenant("acme")
    assert [await store.collections(tenant) for tenant in ("acme", "bolt")] == [[], ["notes"]]
    assert await store.read_document(NOTE) is None


async def test_a_claim_for_control_mail_alone_leaves_all_else_due(store):
    job, stopped = Address("acme", "j", "job"), Address("acme", "stopped")
    await store.post(job, message("run"))
    await store.post(A, message("one"))
    await store.post(stopped, message("stop", control=True))
    assert [claim.lease.address for claim in await store.claim(0, LONG_S, {}, background=False)] == [stopped]
    assert {claim.lease.address for claim in await store.claim(1, LONG_S, {})} == {A, job}


@pytest.mark.parametrize(("room", "slots"), [(0, {}), (1, {"acme": 0})])
async def test_a_session_is_claimed_without_a_slot_at_its_deadline(store, lease, room, slots):
    await store.commit(lease, change(release=True, wake_after_s=0, deadline_after_s=BRIEF_S))
    with trio.fail_after(10):
        while not (claims := await store.claim(room, LONG_S, slots)):
            await trio.sleep(0.01)
    assert [(claim.lease.address, claim.has_slot) for claim in claims] == [(A, False)]
    await store.commit(claims[0].lease, change(release=True, wake_after_s=0, deadline_after_s=LONG_S))
    assert await store.claim(room, LONG_S, slots) == []


@pytest.mark.parametrize("ending", ["claim", "erasure"])
async def test_a_deadline_ends_with_a_claim_or_an_erasure(store, lease, ending):
    await store.commit(lease, change(release=True, wake_after_s=0, deadline_after_s=0))
    if ending == "claim":
        assert (await claim_one(store)).has_slot
    else:
        await store.erase(A)
    await store.post(Address("acme", "b"), message("makes the node look"))
    assert await store.claim(0, LONG_S, {}) == []


async def selected(store, **selection):
    names, place = [], None
    while True:
        page = await store.select("acme", Selection(**selection), place, 2)
        names += [head.name for head in page.heads]
        if not (place := page.read_to):
            return "".join(names)


@pytest.fixture(params=[1, 100])
def small_batches(request, monkeypatch):
    monkeypatch.setattr("persistence.redis.catalog.MAX_SORTED", request.param)
    monkeypatch.setattr("persistence.redis.catalog.HEADS_AT_ONCE", 2)
    for back_end in ("redis", "sqlite"):
        monkeypatch.setattr(f"persistence.{back_end}.catalog.CARDS_AT_ONCE", 3)


async def test_sessions_are_found_by_their_labels_in_either_order(store, small_batches):
    await store.configure(Address("acme", "e"), "default", b"", None, {"owner": "ada"})
    for name, owner in zip("badcb", ("ada", "ada", "adam", "ada", "bob"), strict=True):
        await trio.sleep(0.002)  # For the store's own clock.
        await store.post(Address("acme", name), message(name + owner, labels={"owner": owner, "title": name}))
    await store.post(Address("acme", "x", "job"), message("x", labels={"owner": "ada"}))
    await store.post(Address("acme", "a"), Post(b"stop", control=True))
    assert await selected(store, by_recency=True) == "bcdae"
    assert await selected(store, by_recency=True, labels={"owner": "ada"}) == "bcae"
    assert await selected(store, labels={"owner": "ada"}) == "abce"
    assert await selected(store, by_recency=True, labels={"title": "a"}) == "a"
    assert (await selected(store, by_recency=True, only_scheduled=True)).removesuffix("e") == "bcda"

    await store.relabel(Address("acme", "c"), {"owner": "adam", "title": None})
    assert await selected(store, by_recency=True, labels={"owner": "adam"}) == "cd"
    assert (await store.head(Address("acme", "c"))).labels == {"owner": "adam"}


async def test_sessions_are_found_by_agent_and_by_any_part_of_a_name_or_title(store, small_batches):
    titles = ["Straße", "ПРИВЕТ 100%", "Cafe\u0301", "strasse", "", "STRASSE", "Strasse"]
    for name, title in zip("gfedcba", titles, strict=True):
        await trio.sleep(0.002)
        labels = {"title": title, "owner": "ada" if name in "abf" else ""}
        await store.post(
            Address("acme", name), Post(b"", agent="default", ephemeral=name in "bg", labels=labels)
        )
    await store.configure(Address("acme", "d"), "def", b"", None)
    for text, names in {
        "STRAßE": "dabg",
        "вет": "f",
        "CAFÉ": "e",
        "C": "ce",
        "%": "f",
        "default": "",
    }.items():
        assert await selected(store, by_recency=True, text=folded(text)) == names
    assert await selected(store, by_recency=True, text="stra", labels={"owner": "ada"}) == "ab"
    assert await selected(store, by_recency=True, text="stra", ephemeral=False, agent="default") == "a"
    assert await selected(store, by_recency=True, agent="def") == await selected(store, agent="def") == "d"
    assert (
        await selected(store, agent="default") == "abcefg" and await selected(store, ephemeral=True) == "bg"
    )

    await store.relabel(Address("acme", "a"), {"title": "Road"})
    await store.erase(Address("acme", "b"))
    assert await selected(store, by_recency=True, text="stra") == "dg"
    assert await selected(store, by_recency=True) == "dacefg"


async def test_facets_are_counted_and_follow_their_sessions(store, small_batches):
    failed = Facet("status", "failed")
    for name, status in zip("abcde", ("failed", "completed", "failed", "interrupted", "failed"), strict=True):
        await trio.sleep(0.002)
        await store.post(Address("acme", name), message(name, labels={"status": status}))
    await store.post(Address("other", "a"), message("a", labels={"status": "failed"}))
    await store.relabel(Address("acme", "c"), dict([AWAITS_APPROVAL]))
    assert await selected(store, by_recency=True, labels=dict([failed])) == "eca"
    assert await selected(store, labels={"status": "completed"}) == "b"
    assert await selected(store, labels=dict([failed, AWAITS_APPROVAL])) == "c"
    since_ms = (await store.head(Address("acme", "c"))).recent_ms
    assert [await store.count_facet("acme", failed, ms) for ms in (0, since_ms, since_ms + 1)] == [3, 2, 1]
    assert await store.count_facet("acme", AWAITS_APPROVAL) == 1

    await store.relabel(Address("acme", "c"), {"status": "completed", "approval": ""})
    await store.erase(Address("acme", "e"))
    assert [await store.count_facet("acme", facet) for facet in (failed, AWAITS_APPROVAL)] == [1, 0]


async def test_a_write_can_require_an_owner_or_a_new_actor(store):
    await store.post(A, message("first", labels={"owner": "ada"}, only_for_owner="ada", only_if_new=True))
    with pytest.raises(ActorExists):
        await store.post(A, message("first", only_if_new=True))
    with pytest.raises(UnknownActor):
        await store.post(A, message("first", only_for_owner="bob"))
    with pytest.raises(UnknownActor):
        await store.configure(A, "default", b"", None, {"owner": "bob"}, "bob")
    await store.post(A, message("second", only_for_owner="ada"))
    assert (await store.head(A)).pending == 2


async def test_a_post_with_a_known_dedup_key_adds_nothing_until_that_expires(store):
    for payload, keys in [(b"first", ["a", "b"]), (b"repeat", ["c", "b"]), (b"second", ["c"])]:
        await store.post(A, Post(payload, agent="default", dedup_keys=keys))
    await store.commit((await claim_one(store)).lease, change(consumed={1: b"read"}, expired_keys=["b"]))
    await store.post(A, Post(b"repeat", dedup_keys=["a"], limit=0))
    await store.post(A, Post(b"third", dedup_keys=["b"]))
    assert [mail.payload for mail in await store.read_mail(A)] == [b"second", b"third"]
    with pytest.raises(MailboxFull):
        await store.post(A, Post(b"fourth", dedup_keys=["d"], limit=0))


async def test_an_accounts_rate_spares_the_others_and_a_refusal_counts_for_nobody(store):
    def limited(name, account):
        return store.post(A, message(name, per_minute=3, account_rate=AccountRate(account, 2)))

    for name in ("1", "2", "2"):
        await limited(name, "ada")
    for attempt in (limited("3", "ada"), store.check_rate("acme", None, AccountRate("ada", 2))):
        with pytest.raises(RateLimited) as refusal:
            await attempt
        assert refusal.value.of_account and 0 < refusal.value.retry_after_s <= 60
    await limited("4", "bob")
    with pytest.raises(RateLimited) as refusal:
        await limited("5", "bob")
    assert not refusal.value.of_account
    await store.check_rate("acme", None, AccountRate("bob", 2))
    await store.check_rate("bolt", None, AccountRate("ada", 2))
    await store.erase_shares("acme", [Share(7, "ada")])
    await store.check_rate("acme", None, AccountRate("ada", 2))


async def test_shares_are_exact_count_once_and_are_erased_apart_from_the_totals(store, lease):
    counts, odd = {"cost": 2**53 + 1, "full": MAX_COUNT - 1}, "b} :\u00e9"
    used = {"day": 7, "counts": counts, "shares": {"a": counts, odd: counts}}
    for number in (1, 1, 2):
        await store.commit(lease, change(number, **used, month=1, month_counts={"cost": 1}))
    total = {"cost": 2**54 + 2, "full": MAX_COUNT}
    shares = [Share(7, WHOLE_TENANT), Share(7, "a"), Share(7, odd), Share(1, WHOLE_TENANT), Share(1, "a")]
    assert await store.read_shares("acme", shares) == [total, total, total, {"cost": 2}, {}]
    assert [await store.list_accounts("acme", 7, after, 1) for after in ("", "a", odd)] == [["a"], [odd], []]
    await store.erase_shares("acme", [Share(7, "a")])
    assert await store.read_shares("acme", shares[:3]) == [total, {}, total]
    await store.load_shares("acme", 7, {str(number): {"cost": 1} for number in range(PAGE + 1)})
    await store.erase_tenant("acme")
    assert await store.read_shares("acme", shares) == [{}] * 5
    assert await store.list_accounts("acme", 7, "", 9) == []
