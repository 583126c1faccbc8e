"""A session as the lines of an export: whole, or only what one person wrote in it."""

from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from typing import TypeVar

from msgspec.structs import replace

from actors.conversation import Attachment, Content, Image, UserMessage
from actors.session.core import events
from actors.session.core.mail import Message, decode_settings
from actors.session.log import image_record
from gateway.privacy.authors import audience_of, author_of
from gateway.privacy.reading import events_of, waiting_messages
from gateway.sessions.holdings import ExportLine, Person
from gateway.sessions.kinds import kind_of
from gateway.sessions.plain_text import QUOTES_PREAMBLE
from gateway.sessions.scores import added_scores
from persistence.actors import SETTINGS, ActorSummary
from persistence.address import Address
from persistence.catalog import OWNER, TITLE
from persistence.errors import UnknownActor
from persistence.store import Store

Said = TypeVar("Said", bound=events.Event | Message)


class SessionExport:
    def __init__(self, store: Store, tenant: str, head: ActorSummary, person: Person | None = None) -> None:
        self._store = store
        self._address = Address(tenant, head.name)
        self._head = head
        self._person = person
        self._is_whole = not person or head.name in person.private_sessions
        self._images: set[str] = set()

    async def entries(self) -> AsyncIterator[ExportLine]:
        store, session = self._store, self._address
        yield ExportLine("session", await self._description())
        async for message, images in waiting_messages(store, session, self._head):
            if self._admits(message):
                yield self._entry("pending_message", message=_as_posted(shown := self._own_part(message)))
                async for entry in self._new_images(_images_in(shown), images):
                    yield entry
        async for event in events_of(store, session, await self._latest_head()):
            if self._admits(event):
                yield self._entry("event", event=events.public(kept := self._own_part(event)))
                async for entry in self._new_images(_images_in(kept), {}):
                    yield entry
        if self._is_whole:
            async for turn, scores in added_scores(store, session):
                yield self._entry("scores", turn=turn, scores=scores)

    async def _latest_head(self) -> ActorSummary:
        """A message may have moved into the log. But a person's export ends where someone else came in."""
        first, latest = self._head, await self._store.head(self._address)
        if latest.created_ms != first.created_ms:
            raise UnknownActor
        if not (self._person and self._is_whole):
            return latest
        return latest if self._person.is_called(audience_of(latest).person) else first

    async def _description(self) -> dict[str, object]:
        head = self._head
        if not self._is_whole:
            return {"id": head.name, "whole": False}
        settings = decode_settings(await self._store.read_record(self._address, SETTINGS))
        return {
            "id": head.name,
            "whole": True,
            "agent": head.agent,
            "kind": kind_of(head),
            "parent": settings.ancestors[-1] if settings.ancestors else None,
            "title": head.labels.get(TITLE) or None,
            "owner": head.labels.get(OWNER) or None,
            "created_at": datetime.fromtimestamp(head.created_ms / 1000, UTC),
            "instructions": settings.instructions,
            "metadata": settings.metadata,
            "tools": settings.tools,
            "timezone": settings.timezone,
        }

    def _admits(self, said: events.Event | Message) -> bool:
        author = author_of(said, self._address.name)
        if not (self._person and author):
            return self._is_whole
        was_heard = not isinstance(said, Message | events.MessageDropped)
        return author.is_(self._person) or (self._is_whole and was_heard)

    def _own_part(self, said: Said) -> Said:
        return said if self._is_whole else _without_quotes(said)

    async def _new_images(
        self, images: Iterable[Image], at_hand: dict[str, bytes]
    ) -> AsyncIterator[ExportLine]:
        for image in images:
            if image.digest not in self._images:
                self._images.add(image.digest)
                record = image_record(image.digest)
                data = at_hand.get(image.digest) or await self._store.read_record(self._address, record)
                yield self._entry("image", digest=image.digest, media_type=image.media_type, data=data)

    def _entry(self, type: str, **fields: object) -> ExportLine:
        return ExportLine(type, {"session": self._address.name, **fields})


def _as_posted(message: Message) -> dict[str, object]:
    names = ("id", "content", "mode", "origin", "sender", "metadata", "context", "prelude")
    files = [file.without_text() for file in message.files]
    return {name: getattr(message, name) for name in names} | {"files": files}


def _images_in(said: events.Event | Message) -> list[Image]:
    match said:
        case Message():
            earlier = (image for item in said.prelude for image in item.images)
            return [*earlier, *UserMessage(said.content).images, *_attached_images(said.files)]
        case events.MessageApplied():
            return UserMessage(said.content).images
        case events.HistoryImported():
            return [*said.item.images, *_attached_images(said.files)]
        case events.HistoryReplaced():
            return [image for item in said.items for image in item.images]
        case events.ToolFinished():
            return list(said.images)
    return []


def _attached_images(files: Iterable[Attachment]) -> list[Image]:
    return [file.image for file in files if file.image]


def _without_quotes(said: Said) -> Said:
    """A chat adds what a message replies to, and the earlier posts of its thread."""
    if isinstance(said, events.MessageDropped):
        return replace(said, text=said.text and _before_quotes(said.text))
    if not isinstance(said, Message | events.MessageApplied | events.HistoryImported):
        return said
    quoted = _attached_images(file for file in said.files if file.quoted)
    files = tuple(file for file in said.files if not file.quoted)

    def own(content: Content) -> Content:
        return tuple(
            _before_quotes(one) if isinstance(one, str) else one for one in content if one not in quoted
        )

    if isinstance(said, Message):
        return replace(said, content=own(said.content), files=files, prelude=())
    if isinstance(said, events.MessageApplied):
        return replace(said, text=_before_quotes(said.text), content=own(said.content), files=files)
    assert isinstance(said.item, UserMessage), "only that has a sender"
    return replace(said, item=UserMessage(own(said.item.content)), files=files)


def _before_quotes(text: str) -> str:
    own, quotes, _ = text.partition(QUOTES_PREAMBLE)
    return own.rstrip() if quotes else own
