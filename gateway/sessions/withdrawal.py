"""Taking a pending message back."""

import msgspec

from actors.session.core.mail import (
    Message,
    Outcome,
    Withdrawal,
    decode_item,
    decode_outcome,
    receipt_key,
)
from actors.session.labels import opening_labels
from persistence.address import Address
from persistence.catalog import STATUS, TITLE
from persistence.store import Store

_encode = msgspec.json.encode


async def withdraw(store: Store, address: Address, message: str) -> Outcome | None:
    """Takes the message out if it is still pending. Either way, returns what became of it."""
    withdrawn = Outcome("dropped", reason="withdrawn")
    gave_title = await _gave_title(store, address, message)
    if await store.withdraw(address, receipt_key(message), _encode(withdrawn), _encode(Withdrawal(message))):
        if gave_title:
            await store.relabel(address, {TITLE: None})
        return withdrawn
    receipt = await store.read_receipt(address, receipt_key(message))
    return None if receipt is None else decode_outcome(receipt)


async def _gave_title(store: Store, address: Address, message: str) -> bool:
    head = await store.head(address)
    if STATUS in head.labels or head.busy:
        return False
    waiting = (decode_item(mail.payload) for mail in await store.read_mail(address))
    return any(
        isinstance(item, Message)
        and item.id == message
        and opening_labels(item.content, files=item.files).get(TITLE) == head.labels.get(TITLE)
        for item in waiting
    )
