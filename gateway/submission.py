"""A message as it arrives, from any client or chat."""

import secrets
from collections.abc import Collection, Mapping, Sequence

import msgspec
from msgspec import Struct

from actors.conversation import Attachment, Content, Item, Json
from actors.session.core.mail import Destination, Mode, Settings


def new_message_id() -> str:
    return "m_" + secrets.token_hex(10)


class Submission(Struct, frozen=True, kw_only=True):
    """A message as it arrives, before the session's agent has filled in what it leaves open."""

    content: Content
    id: str = msgspec.field(default_factory=new_message_id)
    images: Mapping[str, bytes] = {}
    files: Sequence[str] = ()
    """Their ids. With these, `content` may be empty."""
    quoted_files: Collection[str] = ()
    """Those among them that are not the sender's own."""
    kept_files: tuple[Attachment, ...] = ()
    """Those of a stored message which this repeats."""
    mode: Mode | None = None
    agent: str | None = None
    sender: str | None = None
    person: str | None = None
    """The sender's stable id, where `sender` is a name that can change."""
    in_group: bool = False
    is_repeat: bool = False
    metadata: Json = {}
    kept_metadata: Json = {}
    """That of a stored message which this repeats, and so not the caller's own."""
    prelude: tuple[Item, ...] = ()
    settings: Settings | None = None
    ephemeral: bool = False
    reply_to: Destination | None = None
    setup: str = ""
    replaces_turn: str | None = None
    replaces_from: int | None = None
    known_as: str | None = None
    context: str = ""
    schema: Json | None = None
    agents: tuple[str, ...] | None = None
    records: Mapping[str, bytes] = {}
    """Stored with the session, in the same step."""
