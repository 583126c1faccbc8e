"""Routes that show the outbox, and send again what failed."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from gateway.channels.channel import DeliveryState
from gateway.channels.outbound.deliveries import (
    Delivery,
    Retry,
    decode_outbox,
    parse_id,
    public_id,
    read_delivery,
)
from gateway.channels.outbound.history import newest_first
from gateway.http.call import Call
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import MAX_PAGE, Done, Label, PageSize
from gateway.sessions.outbox_mail import OUTBOX
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.walk import all_heads

routes = Routes()


class DeliveriesQuery(Struct):
    state: DeliveryState | None = None
    channel: Label | None = None
    job: Label | None = None
    replaced: bool | None = None
    after: str | None = None
    limit: PageSize = 100

    def matches(self, view: "DeliveryView") -> bool:
        asked = ((self.state, view.state), (self.job, view.job), (self.replaced, bool(view.replaced_by)))
        return all(wanted in (None, found) for wanted, found in asked)


class DeliveryView(Struct):
    id: str
    channel: str
    to: str | None
    state: DeliveryState
    attempts: int
    error: str | None
    retried: bool
    replaced_by: str | None
    """The delivery that a retry has queued in its place."""
    queued_at: str
    job: str | None
    session: str | None
    turn: str | None


class DeliveryPage(Struct):
    deliveries: list[DeliveryView]
    next: str | None


@routes.add("GET", "/v1/deliveries", callers="tenant", on_unknown="warn")
async def list_deliveries(call: Call, query: DeliveriesQuery) -> DeliveryPage:
    """By destination, newest first. Where matches are rare, a page may be short and still have a `next`."""
    try:
        first_outbox, before = parse_id(query.after) if query.after else ("", None)
    except ValueError:
        raise bad_request("after: must be the `next` of an earlier page") from None
    views, looks = list[DeliveryView](), 0
    async for head in all_heads(call.store, call.tenant, OUTBOX, query.channel or ""):
        if head.name < first_outbox or query.channel not in (None, head.name.partition("/")[0]):
            continue
        outbox, state = Address(call.tenant, head.name, OUTBOX), decode_outbox(head.state)
        start = before if head.name == first_outbox else None
        async for delivery in newest_first(call.store, outbox, state, query.state, start):
            view = view_of(head.name, delivery)
            if query.matches(view):
                views.append(view)
            if (looks := looks + 1) >= MAX_PAGE or len(views) >= query.limit:
                return DeliveryPage(views, view.id)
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
        public_id(outbox, delivery.again) if delivery.again else None,
        delivery.queued_at,
        request.run.job if request.run else None,
        request.session,
        request.turn,
    )
