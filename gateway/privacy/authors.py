"""Who wrote a message. In a chat, `sender` is a name that can change, and the metadata has the stable id."""

from typing import NamedTuple

from actors.session.core.audience import Audience
from actors.session.core.events import Event, HistoryImported, MessageApplied, MessageDropped
from actors.session.core.mail import Destination, Message
from actors.session.core.state import decode_state
from gateway.sessions.holdings import Person
from persistence.actors import ActorSummary


class Author(NamedTuple):
    sender: str
    chat_id: str | None = None
    """As CHANNEL:ID."""
    chat: Destination | None = None

    def is_(self, person: Person) -> bool:
        return self.chat_id in person.ids if self.chat_id else person.is_called(self.sender)


def audience_of(head: ActorSummary) -> Audience:
    return decode_state(head.state).audience


def author_of(said: Event | Message, session: str) -> Author | None:
    if not (isinstance(said, Message | MessageApplied | MessageDropped | HistoryImported) and said.sender):
        return None
    match said.metadata if isinstance(said, Message | MessageApplied) and ":" in session else None:
        case {"channel": str(channel), "chat": str(chat), "sender_id": str(user)} if (
            said.sender == user or said.sender.endswith(f" ({user})")
        ):
            return Author(said.sender, f"{channel}:{user}", Destination(channel, chat))
    return Author(said.sender)
