"""Large messages wait as a stand-in and a body, so that reading a mailbox costs little however full it is.

The state machine decides on the stand-ins. Only when it takes one out is the body read, and it decides again.
The same goes for what was found in a message's late files.
"""

from collections.abc import Callable, Mapping
from functools import partial

import msgspec
import structlog
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import text_of
from actors.offload import offload
from actors.session.core.inputs import Decision
from actors.session.core.mail import MailboxItem, Message, decode_item
from actors.session.late_files import with_readings
from actors.session.log import image_records
from persistence.actors import Actors, Blob, Mailboxes
from persistence.address import Address
from persistence.concurrently import map_concurrently
from persistence.errors import LeaseLost, ObjectLost, ObjectsUnavailable, Outdated, UnknownActor
from persistence.retry import retry_store

MAX_INLINE_BYTES = 4096
STAND_IN_CHARACTERS = 2000
MAX_QUICK_BYTES = 128 * 2**10
"""A decision on more than this of bodies is made, and encoded, in a thread."""
RETRY_AFTER_S = 2
_BYTES_FOR_A_PART = 32

Mail = Mapping[int, MailboxItem]


class _Body(Struct, frozen=True):
    message: bytes
    images: Mapping[str, bytes]


def split(message: Message, images: Mapping[str, bytes]) -> tuple[bytes, bytes]:
    """A post's payload and body."""
    whole = msgspec.json.encode(message)
    if len(whole) <= MAX_INLINE_BYTES and not images:
        return whole, b""
    start = text_of(message.content)[:STAND_IN_CHARACTERS]
    files = tuple(file.without_text() for file in message.files)
    stand_in = replace(
        message,
        content=(start,),
        metadata={},
        context="",
        prelude=(),
        forked=(),
        schema=None,
        files=files,
        body="unread",
        body_bytes=len(whole) + _BYTES_FOR_A_PART * len(message.content),
    )
    body = msgspec.msgpack.encode(_Body(whole, images))
    return msgspec.json.encode(stand_in), Blob(body) if images else body


def unpack(stored: bytes) -> tuple[Message, dict[str, bytes]]:
    """The message and the images that `split` put into a body."""
    body = msgspec.msgpack.decode(stored, type=_Body)
    return msgspec.json.decode(body.message, type=Message), dict(body.images)


async def decide_on_whole_mail(
    store: Actors, address: Address, mail: Mail, decide: Callable[[Mail], Decision]
) -> Decision:
    """Raises `Outdated` if a message was withdrawn meanwhile."""
    if not mail:
        return decide(mail)
    images: dict[int, Mapping[str, bytes]] = {}
    unreadable: set[int] = set()
    is_held_back, body_bytes = False, 0
    while True:
        decision = await offload(decide, mail) if body_bytes > MAX_QUICK_BYTES else decide(mail)
        applied = {position for position, outcome in decision.consumed.items() if outcome.state == "applied"}
        if wanted := [p for p in decision.consumed if _is_unread(mail[p]) and p not in unreadable]:
            mail = dict(mail)
            read = partial(_read, store, address)
            for position, body in zip(wanted, await map_concurrently(read, wanted), strict=True):
                if isinstance(body, _Body):
                    if (body_bytes := body_bytes + len(body.message)) > MAX_QUICK_BYTES:
                        await trio.lowlevel.checkpoint()
                    mail[position] = _in_place_of(mail[position], body)
                    images[position] = body.images
                elif isinstance(body, ObjectLost):
                    mail[position] = replace(mail[position], body="lost")
                else:
                    unreadable.add(position)  # It can be dropped as it is, but not applied.
        elif applied & unreadable:
            mail, is_held_back = _with_none_to_apply(mail, decision), True
        elif late := {
            p: item for p in applied if isinstance(item := mail[p], Message) and item.has_late_files
        }:
            for position, message in late.items():
                if completed := await _complete(store, address, message):
                    mail = {**mail, position: completed}
                else:
                    unreadable.add(position)
        else:
            break
    # Only now do images belong to the session, so those of a message that is taken back go with it.
    for position in applied & images.keys():
        decision = replace(decision, records={**decision.records, **image_records(images[position])})
    if is_held_back and decision.wake_after_s is None:
        decision = replace(decision, wake_after_s=RETRY_AFTER_S)
    return replace(decision, body_bytes=body_bytes) if body_bytes else decision


def _in_place_of(stand_in: MailboxItem, body: _Body) -> MailboxItem:
    assert isinstance(stand_in, Message)
    return replace(decode_item(body.message), body_bytes=stand_in.body_bytes)


def _is_unread(item: MailboxItem) -> bool:
    return isinstance(item, Message) and item.body == "unread"


def _with_none_to_apply(mail: Mail, decision: Decision) -> Mail:
    """All wait, or an interrupt would end a turn begun with half of its batch. A stop still drops them."""
    going = {position for position, outcome in decision.consumed.items() if outcome.state == "dropped"}
    return {
        position: item
        for position, item in mail.items()
        if position in going or not isinstance(item, Message)
    }


async def _complete(store: Actors, address: Address, message: Message) -> Message | None:
    try:
        return await retry_store(lambda: with_readings(store, address, message))
    except UnknownActor:
        raise LeaseLost from None


async def _read(store: Mailboxes, address: Address, position: int) -> _Body | ObjectsUnavailable:
    async def attempt() -> _Body | ObjectsUnavailable:
        try:
            stored = await store.read_body(address, position)
        except UnknownActor:
            raise LeaseLost from None
        except ObjectsUnavailable as error:
            structlog.get_logger().warning("message.unreadable", cause=str(error))
            return error
        if stored is None:
            raise Outdated
        return msgspec.msgpack.decode(stored, type=_Body)

    return await retry_store(attempt)
