from persistence.bus import BATCH_BYTES, MAX_BUFFERED_BYTES, Subscription

HUGE = b"x" * 2 * MAX_BUFFERED_BYTES


async def test_a_reader_takes_a_batch_at_a_time():
    subscription, notices = Subscription(), [item * (BATCH_BYTES // 2) for item in (b"a", b"b", b"c")]
    for notice in notices:
        subscription.put(notice)
    assert [await subscription.receive() for _ in range(2)] == [notices[:2], notices[2:]]


async def test_a_huge_notice_is_kept_only_for_a_reader_that_is_not_behind():
    subscription = Subscription()
    subscription.put(HUGE)
    assert await subscription.receive() == [HUGE]
    subscription.put(b"unread")
    subscription.put(HUGE)
    assert await subscription.receive() == [b"unread", b""]
