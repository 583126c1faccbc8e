"""Who reads a session, as far as its messages show."""

from collections.abc import Iterable
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from actors.session.core.mail import MailboxItem, Message


class Audience(Struct, frozen=True, omit_defaults=True):
    person: str | None = None
    """The first who spoke, by a stable id."""
    shared: bool = False
    """It is a group, or a second person has spoken. That is for good, since they can go on reading."""
    anonymous: bool = False
    """The latest user message after that person's first had no sender."""

    @property
    def sole_person(self) -> str | None:
        """Who speaks now, if nobody else reads."""
        return None if self.shared or self.anonymous else self.person

    def after(self, message: Message) -> "Audience":
        if self.shared or message.origin != "user" or message.is_repeat:
            return self
        if message.in_group:
            return Audience(shared=True)
        return self.with_speaker(message.person or message.sender)

    def with_waiting(self, mail: Iterable[MailboxItem]) -> "Audience":
        """Whoever has a message waiting is reading already."""
        waiting = (item for item in mail if isinstance(item, Message))
        return Audience(shared=True) if reduce(Audience.after, waiting, self).shared else self

    def with_speaker(self, person: str | None) -> "Audience":
        if not person:
            return replace(self, anonymous=True) if self.person else self
        return (
            Audience(person) if self.person in (None, person) and not self.shared else Audience(shared=True)
        )
