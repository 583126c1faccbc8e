"""Finds a person's sessions, the others that they wrote in, and their files.

The owner index and their channel's names give most. Only a look at every head gives the rest, and then a log
is read only if the session's `Audience` admits that they may have spoken.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from actors.files.storage import FILE
from actors.session.core.audience import Audience
from actors.session.core.events import Event, FileSent, MessageDropped, files_in
from actors.session.core.mail import Message
from actors.tools.delegate import children_prefix
from gateway.leaf import Service
from gateway.privacy.authors import Author, audience_of, author_of
from gateway.privacy.reading import events_of, waiting_messages
from gateway.sessions.holdings import Person
from gateway.sessions.kinds import kind_of
from persistence.actors import ActorSummary
from persistence.address import SESSION, Address
from persistence.catalog import OWNER, Selection
from persistence.errors import ObjectLost, UnknownActor
from persistence.store import Store
from persistence.walk import all_heads, all_selected


@dataclass
class _Contents:
    authors: set[Author] = field(default_factory=set)
    speakers: set[Author] = field(default_factory=set)
    """Those of them whom the agent has heard."""
    brought: set[tuple[str, Author | None]] = field(default_factory=set)
    """Files, each with the author of its message, unless they only quoted it."""
    sent: set[str] = field(default_factory=set)

    def take(self, said: Event | Message, session: str) -> None:
        if author := author_of(said, session):
            self.authors.add(author)
            if not isinstance(said, Message | MessageDropped):
                self.speakers.add(author)
        if isinstance(said, FileSent):
            self.sent.add(said.file)
        else:
            files = said.files if isinstance(said, Message) else files_in(said)
            self.brought |= {(file.id, None if file.quoted else author) for file in files}


class PersonSearch:
    def __init__(self, store: Store, services: Sequence[Service], person: Person) -> None:
        self.attached: set[str] = set()
        """The files of their messages and of their private sessions, whoever owns these."""
        self._store = store
        self._services = services
        self._person = person
        self._read: set[str] = set()
        self._misnamed: set[str] = set()
        """Files that bear their name as the owner, and are not theirs."""

    async def run(self) -> AsyncIterator[ActorSummary]:
        """Fills in the person. On the way it gives each session of theirs, and each that they wrote in."""
        person = self._person
        await self._ask_leaves()
        async for head in self._candidates():
            async for found in self._examine(head):
                yield found
        async for head in all_heads(self._store, person.tenant, FILE):
            if head.labels.get(OWNER) in person.ids and head.created_ms <= person.until_ms:
                person.files |= {head.name} - self._misnamed
        await self._ask_leaves()

    async def _ask_leaves(self) -> None:
        for service in self._services:
            if service.trace_person:
                await service.trace_person(self._person)

    async def _candidates(self) -> AsyncIterator[ActorSummary]:
        """Chats come first, since they tell the names under which a fork of one is owned."""
        store, person = self._store, self._person
        for channel in {id.partition(":")[0] for id in person.ids if ":" in id}:
            async for head in all_heads(store, person.tenant, SESSION, f"{channel}:"):
                if self._may_have_spoken(head) or audience_of(head) == Audience():  # As format 1 left it.
                    yield head
        for name in sorted(person.possible_sessions):
            with suppress(UnknownActor):
                yield await store.head(Address(person.tenant, name))
        for owner in sorted(person.ids | person.names):
            async for head in all_selected(store, person.tenant, Selection(labels={OWNER: owner})):
                yield head
        async for head in all_heads(store, person.tenant, SESSION):
            # A delegate's task bears the name of its parent's sender, who did not write it.
            if kind_of(head) != "delegate" and self._may_have_spoken(head):
                yield head

    def _may_have_spoken(self, head: ActorSummary) -> bool:
        audience = audience_of(head)
        return bool(head.pending) or audience.shared or self._person.is_called(audience.person)

    async def _examine(self, head: ActorSummary, *, is_delegate: bool = False) -> AsyncIterator[ActorSummary]:
        person = self._person
        if head.name in self._read or head.created_ms > person.until_ms:
            return
        self._read.add(head.name)
        try:
            self._judge(head, await self._contents(head), is_delegate=is_delegate)
        except UnknownActor:
            return
        if head.name in person.sessions or head.name in person.visited_sessions:
            yield head
        if head.name in person.private_sessions:
            async for child in all_heads(self._store, person.tenant, SESSION, children_prefix(head.name)):
                async for found in self._examine(child, is_delegate=True):
                    yield found

    async def _contents(self, head: ActorSummary) -> _Contents:
        """What is lost from the object store must not keep the rest from being erased."""
        contents, session = _Contents(), Address(self._person.tenant, head.name)
        with suppress(ObjectLost):
            async for message, _ in waiting_messages(self._store, session, head):
                contents.take(message, head.name)
        with suppress(ObjectLost):
            async for event in events_of(self._store, session, head):
                contents.take(event, head.name)
        return contents

    def _judge(self, head: ActorSummary, contents: _Contents, *, is_delegate: bool) -> None:
        person, audience = self._person, audience_of(head)
        # A bare number would be taken for the sender of that id in the API.
        person.names |= {
            one.sender for one in contents.authors if one.chat and one.is_(person) and " " in one.sender
        }
        own = {author for author in contents.authors if author.is_(person)}
        if is_delegate or _is_theirs(person, head, contents, own):
            person.sessions.add(head.name)
            # Whoever speaks in a direct chat is its person, or was linked with them.
            if not audience.shared and all(speaker.chat or speaker in own for speaker in contents.speakers):
                person.private_sessions.add(head.name)
        elif own:
            person.visited_sessions.add(head.name)
        chats = person.group_chats if audience.shared or not contents.speakers else person.direct_chats
        chats.update(author.chat for author in own if author.chat)
        self._note_files(contents, own, is_private=head.name in person.private_sessions)

    def _note_files(self, contents: _Contents, own: set[Author], *, is_private: bool) -> None:
        for file, author in contents.brought:
            if is_private or author in own:
                self.attached.add(file)
            if author and author.chat:
                (self._person.files if author in own else self._misnamed).add(file)
        # What the agent sends belongs to the session's owner, whoever asked for it.
        (self.attached if is_private else self._misnamed).update(contents.sent)


def _is_theirs(person: Person, head: ActorSummary, contents: _Contents, own: set[Author]) -> bool:
    """They own it, or it is their direct chat, or it is nobody else's and nobody else has written in it."""
    chat_names = {author.sender for author in contents.authors if author.chat}
    # A chat's session bears the name of whoever spoke first, which does not make a group theirs.
    owner = "" if (label := head.labels.get(OWNER, "")) in chat_names else label
    if owner in person.ids:
        return True
    # The audience counts a linked chat as its home's person, and knows no speaker from format 1.
    if audience_of(head).person in person.ids and (chat_names or (not owner and contents.speakers <= own)):
        return True
    # A dropped message has only its sender's name.
    others = {one for one in contents.authors - own if one.chat or one.sender not in chat_names}
    return bool(own) and not others and (not owner or owner in person.names)
