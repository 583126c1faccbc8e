"""What a page shows of a turn.

A *reply* is what the agent does about one message. It lasts until the turn ends, or takes another message
that a page has sent: that page shows it as a message of its own, and has a stream of its own for it. What
reaches the turn in any other way is on no page yet, and so it is a part of the reply.
"""

from typing import Literal

from msgspec import Struct

from actors.conversation import Attachment, Content, Json, ToolResult, UserMessage
from actors.session.core.events import ApprovalRequested, ToolRequested
from actors.session.transcript import Entry
from actors.session.view.parts import Change, EndingPart

_REPLY_PREFIX = "re-"


def reply_id(message: str) -> str:
    """`message` is the id of a receipt, so an answer that is made anew has a new id."""
    return _REPLY_PREFIX + message


def message_of(reply: str) -> str:
    return reply.removeprefix(_REPLY_PREFIX)


class UsersMessage(Struct, frozen=True):
    id: str
    content: Content
    files: tuple[Attachment, ...]

    @classmethod
    def of(cls, entry: Entry | None) -> "UsersMessage | None":
        if entry and entry.is_users and isinstance(entry.item, UserMessage):
            return cls(entry.id, entry.item.content, entry.files)
        return None


class Opening(Struct, frozen=True):
    reply: str
    seq: int
    said: UsersMessage | None
    """None if no user has said it, or a hook has hidden it."""


class Text(Struct, frozen=True):
    kind: Literal["text", "reasoning"]
    step: str
    """The id that the step has in the transcript."""
    change: Change
    text: str
    is_last: bool = False

    @property
    def takes_back(self) -> bool:
        return self.change in ("replaces", "shortens")


class Called(Struct, frozen=True):
    step: str
    call: str
    name: str
    arguments: Json


class Returned(Struct, frozen=True):
    step: str
    result: ToolResult
    denial: str | None = None
    """The approval that was refused."""


class SentFile(Struct, frozen=True):
    file: Attachment


class Steer(Struct, frozen=True):
    said: UsersMessage


class Notice(Struct, frozen=True):
    """From the gateway, and not a part of the answer."""

    id: str
    kind: Literal["warning", "stop", "error"]
    """A warning holds only while the turn runs."""
    text: str

    @property
    def as_json(self) -> Json:
        return {"kind": self.kind, "text": self.text}


class Waiting(Struct, frozen=True):
    """Nothing more comes until someone answers."""

    calls: tuple[ToolRequested, ...]
    approvals: tuple[ApprovalRequested, ...]


class Superseded(Struct, frozen=True):
    """The turn goes on in another reply."""


LastPart = Waiting | Superseded | EndingPart
Part = Opening | Text | Called | Returned | SentFile | Steer | Notice | LastPart
