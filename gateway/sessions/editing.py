"""Changing a conversation's past. The log keeps it, and the model and the transcript no longer see it."""

from msgspec.structs import replace

from actors.conversation import UserMessage
from actors.session.core.events import MessageApplied
from actors.session.log import SessionLog
from actors.session.transcript import Entry, users_message
from gateway.ingress import Ingress
from gateway.submission import Submission
from persistence.address import Address
from persistence.errors import ActorBusy
from persistence.store import Store


class NoSuchMessage(Exception):
    """It was never said, or is hidden by now."""


async def edit(store: Store, ingress: Ingress, address: Address, replaces: str, new: Submission) -> None:
    """Posts `new` in the place of a user's message, and of all that followed it."""
    if old := await _to_replace(store, ingress, address, replaces, new.id):
        await ingress.post(address, replace(new, replaces_from=old.event.seq))


async def regenerate(
    store: Store, ingress: Ingress, address: Address, request: str, message: str | None = None
) -> None:
    """Replaces a user's message, by default the last, with itself. `request` is the id of the receipt."""
    if old := await _to_replace(store, ingress, address, message, request):
        await ingress.post(address, said_again(old, request))


def said_again(old: Entry, request: str) -> Submission:
    assert isinstance(old.item, UserMessage)
    again = Submission(
        id=request,
        content=old.item.content,
        sender=old.sender,
        is_repeat=True,
        known_as=old.id,
        replaces_from=old.event.seq,
        kept_files=old.files,
    )
    if isinstance(old.event, MessageApplied):
        said = old.event
        return replace(again, schema=said.schema, kept_metadata=said.metadata, context=said.context)
    return again


async def _to_replace(
    store: Store, ingress: Ingress, address: Address, message: str | None, request: str
) -> Entry | None:
    """None if this request was accepted before."""
    head = await store.head(address)
    found = await users_message(SessionLog(store, address), message)
    # Read last, since an earlier try that lands meanwhile hides the message.
    if await ingress.receipt(address, request):
        return None
    if head.busy or head.pending:
        raise ActorBusy
    if not found:
        raise NoSuchMessage(
            f"the conversation has no user's message {message!r}"
            if message
            else "the conversation has no user's message"
        )
    return found
