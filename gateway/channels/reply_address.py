"""Where a chat that the bot has not joined can be answered. It is stored, since any node may send."""

import time
from contextlib import suppress

import msgspec

from actors.session.core.mail import Destination
from gateway.channels.platform import ReplyAddress
from gateway.sessions.onward import OUTBOX, outbox_name
from persistence.store import SETTINGS, Address, Outdated, Store, UnknownActor


async def keep_reply_address(store: Store, tenant: str, chat: Destination, address: ReplyAddress) -> None:
    outbox, stored = Address(tenant, outbox_name(chat), OUTBOX), None
    with suppress(UnknownActor):
        stored = await store.read_record(outbox, SETTINGS)
    with suppress(Outdated):  # Another has just been stored, which serves as well.
        await store.configure(outbox, OUTBOX, msgspec.json.encode(address), stored)


async def read_reply_address(store: Store, outbox: Address) -> ReplyAddress | None:
    stored = await store.read_record(outbox, SETTINGS)
    address = msgspec.json.decode(stored, type=ReplyAddress) if stored else None
    return address if address and address.expires_at > time.time() else None
