"""Routes that show the outbox, and send again what failed."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from gateway.channels.outbound.deliveries import (
    RING_SIZE,
    Delivery,
    DeliveryState,
    Retry,
    decode_outbox,
    parse_id,
    public_id,
    read_delivery,
)
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, Done, PageSize
from gateway.sessions.outbox_mail import OUTBOX
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.walk import all_heads

routes = Routes()


class DeliveriesQuery(Struct):
    state: DeliveryState | None = None
    after: str | None = None
    limit: PageSize = 100


class DeliveryView(Struct):
    id: str
    channel: str
    to: str | None
    state: DeliveryState
    attempts: int
    error: str | None
    retried: bool
    queued_at: str
    job: str | None
    session: str | None
    turn: str | None


class DeliveryPage(Struct):
    deliveries: list[DeliveryView]
    next: str | None


@routes.add("GET", "/v1/deliveries", callers="tenant", on_unknown="warn")
async def list_deliveries(call: Call, query: DeliveriesQuery) -> DeliveryPage:
    """By destination, newest first. A page looks at `limit` deliveries, so with `state` it may hold fewer."""
    try:
        first_outbox, before = parse_id(query.after) if query.after else ("", 0)
    except ValueError:
        raise bad_request("after: must be the `next` of an earlier page") from None
    views, budget = [], min(query.limit, MAX_PAGE)
    async for head in all_heads(call.store, call.tenant, OUTBOX):
        queued = decode_outbox(head.state).queued if head.name >= first_outbox else 0
        newest = min(queued, before - 1) if head.name == first_outbox else queued
        for number in range(newest, max(0, queued - RING_SIZE), -1):
            delivery = await read_delivery(call.store, Address(call.tenant, head.name, OUTBOX), number)
            if delivery and query.state in (None, delivery.state):
                views.append(view_of(head.name, delivery))
            if not (budget := budget - 1):
                return DeliveryPage(views, public_id(head.name, number))
    return DeliveryPage(views, None)


@routes.add("POST", "/v1/deliveries/{delivery}/retry", 202, callers="tenant", on_unknown="warn")
async def retry_delivery(call: Call) -> Done:
    """Queues a failed or uncertain delivery again, or ends a pending one's wait."""
    with suppress(ValueError, UnknownActor):
        name, number = parse_id(call.path["delivery"])
        if delivery := await read_delivery(call.store, outbox := Address(call.tenant, name, OUTBOX), number):
            if delivery.state == "sent" or delivery.retried:
                raise ApiError(
                    409, "nothing_to_retry", "the delivery was sent, or has been queued again already"
                )
            await call.store.post(outbox, Post(msgspec.json.encode(Retry(number))))
            return Done()
    raise not_found("delivery")


def view_of(outbox: str, delivery: Delivery) -> DeliveryView:
    channel, _, to = outbox.partition("/")
    request = delivery.request
    return DeliveryView(
        public_id(outbox, delivery.number),
        channel,
        to or None,
        delivery.state,
        delivery.attempts,
        delivery.error,
        delivery.retried,
        delivery.queued_at,
        request.run.job if request.run else None,
        request.session,
        request.turn,
    )
