"""Reads all that a session holds, a little at a time."""

from collections.abc import AsyncIterator

from actors.session import bodies
from actors.session.core.events import Event, decode_event
from actors.session.core.mail import Message, decode_item
from actors.session.log import PAGE_ENTRIES
from persistence.actors import ActorSummary
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store

PAGE_BYTES = 256 * 2**10


async def waiting_messages(
    store: Store, session: Address, head: ActorSummary
) -> AsyncIterator[tuple[Message, dict[str, bytes]]]:
    """Each whole, with its images. They are to be read before the log, into which they may move meanwhile."""
    for mail in await store.read_mail(session) if head.pending else ():
        if isinstance(message := decode_item(mail.payload), Message):
            if message.body == "none":
                yield message, {}
            elif body := await store.read_body(session, mail.position):
                yield bodies.unpack(body)


async def events_of(store: Store, session: Address, head: ActorSummary) -> AsyncIterator[Event]:
    """Up to the head's last, hidden or not. Raises `UnknownActor` also if another session takes the name."""
    seq = 0
    while seq < head.last_seq:
        page = await store.read_log(session, seq, min(PAGE_ENTRIES, head.last_seq - seq), PAGE_BYTES)
        if not page.entries or (await store.head(session)).created_ms != head.created_ms:
            raise UnknownActor
        seq += len(page.entries)
        for entry in page.entries:
            yield decode_event(entry)
