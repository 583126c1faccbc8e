"""The mail to and from an outbox. It stands here so that jobs and channels need not know each other."""

from typing import Literal

import msgspec
from msgspec import Struct, field

from actors.session.core.mail import Destination, Run
from persistence.actors import Post
from persistence.address import Address

JOB, OUTBOX = "job", "outbox"
ViaLink = Literal["only", "also"] | None
"""Set on mail for a chat that is the session's guest: whether the session's own chat gets it too."""


class DeliveryRequest(Struct, frozen=True, tag="parcel", omit_defaults=True):
    """To an outbox. It points into a session, so that erasing the session erases its unsent output."""

    session: str | None = None
    turn: str | None = None
    run: Run | None = None
    approval: str | None = None
    """In place of the turn's ending: a question or, with `resolution`, what came of it."""
    resolution: str | None = field(default=None, name="verdict")
    notice: str | None = None
    """In place of an ending: the gateway's own words, as plain text."""
    reply: str | None = None
    """The same in Markdown."""
    echo: str | None = None
    """Ahead of the notice: the user's own words, as plain text."""
    remark: int | None = None
    """In place of the ending: the `seq` of a reply that has text beside its tool calls."""
    file: int | None = None
    """In place of the ending: the `seq` of a `file.sent`."""
    with_remarks: bool = False
    """The turn's remarks were held back, and a chat gets them ahead of the ending."""
    via_link: ViaLink = None


class Delivered(Struct, frozen=True, tag="delivered"):
    """From an outbox to the job whose run it has tried to deliver."""

    due: str
    state: Literal["pending", "sent", "failed", "uncertain"]


def outbox_name(destination: Destination) -> str:
    return f"{destination.channel}/{destination.to or ''}"


def outbox_address(tenant: str, destination: Destination) -> Address:
    return Address(tenant, outbox_name(destination), OUTBOX)


def to_outbox(tenant: str, to: Destination, item: Struct, key: str | None = None) -> tuple[Address, Post]:
    """With a `key`, only the first is taken."""
    return outbox_address(tenant, to), Post(msgspec.json.encode(item), key, OUTBOX)
