"""Files that are too slow to read before their message is accepted, such as a voice note.

The message keeps its place in the mailbox, and a file's `reader`, a background actor of the session's name,
posts what it has found as a record of the session. Only then can the message be applied.
"""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import Attachment
from actors.session.core.mail import Message, Wake
from persistence.actors import Actors, Mailboxes, Post
from persistence.address import Address


class LateReading(Struct, frozen=True, omit_defaults=True):
    transcript: str = ""
    notice: str = ""


async def ask_readers(store: Mailboxes, session: Address, files: Iterable[Attachment]) -> None:
    """They find their work in the session's mailbox, so asking again does no harm."""
    for kind in {file.reader for file in files if file.reader}:
        await store.post(Address(session.tenant, session.name, kind), Post(b"look", agent=kind))


def report(message: Message, file: Attachment, reading: LateReading) -> Post:
    """For the session."""
    records = {_record(message, file): msgspec.json.encode(reading)}
    return Post(msgspec.json.encode(Wake()), control=True, records=records)


async def find_reading(
    store: Actors, session: Address, message: Message, file: Attachment
) -> LateReading | None:
    stored = await store.read_record(session, _record(message, file))
    return msgspec.json.decode(stored, type=LateReading) if stored else None


async def with_readings(store: Actors, session: Address, message: Message) -> Message | None:
    """None if it must wait. Its readers are then asked, since whoever posted it may have died before that."""
    readings = {}
    for file in filter(lambda file: file.reader, message.files):
        if not (reading := await find_reading(store, session, message, file)):
            await ask_readers(store, session, [file])
            return None
        readings[file.id] = reading
    return _completed(message, readings)


def _completed(message: Message, readings: Mapping[str, LateReading]) -> Message:
    said, files = [], []
    for file in message.files:
        if reading := readings.get(file.id):
            file = replace(file, reader="", notice=reading.notice)
            if file.quoted:
                file = replace(file, text=reading.transcript)
            elif reading.transcript:
                said.append(reading.transcript)
                file = replace(file, transcribed=True)
        files.append(file)
    # Ahead of the rest, which can end in other people's words.
    return replace(message, content=(*said, *message.content), files=tuple(files))


def _record(message: Message, file: Attachment) -> str:
    return f"late:{file.id}:{message.id}"
