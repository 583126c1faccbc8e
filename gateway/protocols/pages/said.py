"""What a user says in a page's request."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec

from actors.conversation import ToolSchema, text_of
from actors.session.bodies import STAND_IN_CHARACTERS
from gateway.protocols.pages.attachments import PageFile
from gateway.protocols.pages.parts import UsersMessage


class PagesMessage(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def role(self) -> str: ...

    @property
    def text(self) -> str: ...


@dataclass(frozen=True)
class Said:
    """The last user's message of a request."""

    id: str
    parts: Sequence[str | PageFile]
    tools: Sequence[ToolSchema] = ()
    context: str = ""
    request: str | None = None
    """The same for all tries of one request, if the page says which those are."""

    @property
    def digest(self) -> str:
        """The same for all tries, too."""
        return hashlib.sha256(msgspec.json.encode((self.id, self.parts, self.request))).hexdigest()[:16]

    @property
    def has_files(self) -> bool:
        return any(isinstance(part, PageFile) for part in self.parts)

    def rewords(self, ours: UsersMessage) -> bool:
        """A page that was loaded while the message waited has only its start."""
        theirs = text_of(tuple(part for part in self.parts if isinstance(part, str) and part.strip()))
        return theirs not in (text := text_of(ours.content), text[:STAND_IN_CHARACTERS])
