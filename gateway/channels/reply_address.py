"""Where a chat that the bot has not joined can be answered. It is stored, since any node may send."""

import time

import msgspec

from actors.session.core.mail import Destination
from gateway.channels.platform import ReplyAddress
from gateway.sessions.outbox_mail import outbox_name
from persistence.address import Address
from persistence.documents import DocumentKey, Documents, read_value

COLLECTION = "reply_address"


async def keep_reply_address(store: Documents, tenant: str, chat: Destination, address: ReplyAddress) -> None:
    await store.write_document(
        DocumentKey(tenant, COLLECTION, outbox_name(chat)), msgspec.json.encode(address)
    )


async def read_reply_address(store: Documents, outbox: Address) -> ReplyAddress | None:
    stored = await read_value(store, DocumentKey(outbox.tenant, COLLECTION, outbox.name))
    address = msgspec.json.decode(stored, type=ReplyAddress) if stored else None
    return address if address and address.expires_at > time.time() else None
