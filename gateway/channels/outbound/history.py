"""Reads an outbox's deliveries from the newest back, passing over those that cannot be in a wanted state."""

from collections.abc import AsyncIterator

from gateway.channels.channel import DeliveryState
from gateway.channels.outbound.deliveries import (
    RING_SIZE,
    Delivery,
    OutboxState,
    read_delivery,
)
from persistence.actors import Actors
from persistence.address import Address


async def newest_first(
    store: Actors, outbox: Address, state: OutboxState, wanted: DeliveryState | None, before: int | None
) -> AsyncIterator[Delivery]:
    """It may also give some in other states."""
    floor = state.settled if wanted == "pending" else max(0, state.queued - RING_SIZE)
    only_unsent = wanted in ("failed", "uncertain")

    def preceding(delivery: Delivery) -> int:
        return (
            delivery.last_unsent if only_unsent and delivery.last_unsent is not None else delivery.number - 1
        )

    if before is None:
        number = state.latest_unsent if only_unsent else state.queued
    elif last := await read_delivery(store, outbox, before):
        number = preceding(last)
    else:
        number = min(before - 1, state.queued)
    while number > floor and (delivery := await read_delivery(store, outbox, number)):
        yield delivery
        number = preceding(delivery)
