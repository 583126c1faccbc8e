"""Reports of problems, and finding the deliveries that failed."""

from datetime import UTC, datetime

import msgspec

from gateway.channels.outbound.deliveries import OutboxState, record_name
from gateway.channels.outbound.history import newest_first
from gateway.sessions.outbox_mail import OUTBOX, DeliveryRequest
from gateway.tenants.problems import COLLECTION, Problem, Report, erase_reporter, file_report, read_reports
from persistence.actors import Post
from persistence.address import Address

CHAT = Address("acme", "bot/ada", OUTBOX)


async def test_a_report_keeps_its_start_and_outlives_neither_its_time_nor_its_reporter(store):
    async def report(severity, cause, **more):
        await file_report(store, Report(CHAT, Problem(severity, "delivery", "bot", cause, **more)))
        return await read_reports(store, "acme")

    await store.post(CHAT, Post(b"", agent=OUTBOX))
    [first], [second] = await report("failing", "500"), await report("failing", "502")
    assert (second.cause, second.since) == ("502", first.since)
    assert await report("warning", "given up", until=datetime.now(UTC)) == []
    await report("failing", "500")
    await erase_reporter(store, CHAT)
    assert COLLECTION not in await store.collections("acme")
    assert await report("failing", "It was still in the mail.") == []


async def test_only_failures_and_what_format_1_settled_are_read(store):
    state, records = OutboxState(), {}
    for number in range(1, 301):
        delivery = state.queue("key", DeliveryRequest())
        delivery.state = "failed" if number in (2, 50, 120) else "sent"
        if number <= 3:
            state.settled += 1
        else:
            state.settle(delivery)
        records[record_name(number)] = msgspec.json.encode(delivery)
    await store.post(CHAT, Post(b"", agent=OUTBOX, records=records))
    assert [one.number async for one in newest_first(store, CHAT, state, "failed", None)] == [
        120,
        50,
        3,
        2,
        1,
    ]
    assert [one.number async for one in newest_first(store, CHAT, state, "failed", 120)] == [50, 3, 2, 1]
