"""What every type of channel provides: its settings, and what the outbox needs to send."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, Literal, Protocol, TypeVar

from msgspec import Struct

from actors.conversation import Attachment, Json
from actors.http.reach import Reach
from gateway.config.schema import DestinationSettings
from gateway.config.table import BadSetting

DeliveryState = Literal["pending", "sent", "failed", "uncertain"]
Part = TypeVar("Part")
Error = TypeVar("Error", bound="ChannelError")


class Outgoing(Struct, frozen=True, kw_only=True):
    type: str
    at: str
    to: str | None
    answer: str = ""
    """In Markdown."""
    notice: str | None = None
    """The gateway's own words, as plain text."""
    approval: str | None = None
    """The approval that it asks for."""
    file: Attachment | None = None
    """In place of any words."""
    content: IO[bytes] | None = None
    """The file's, for a chat."""
    details: Json = {}

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.answer, self.notice)))


class ChannelError(Exception):
    """Its message names the cause, and holds no secret."""

    def __init__(
        self,
        cause: str,
        *,
        final: bool = False,
        maybe_sent: bool = False,
        throttled: bool = False,
        retry_after_s: float | None = None,
    ) -> None:
        super().__init__(cause)
        self.final = final
        self.throttled = throttled
        self.maybe_sent = maybe_sent
        self.retry_after_s = retry_after_s


class TokenRefused(ChannelError):
    """No further call can succeed until the operator acts."""


class NotInChat(ChannelError):
    """The bot is no member of the chat."""


def first_of(errors: ExceptionGroup[Error]) -> Error:
    first = errors.exceptions[0]
    return first_of(first) if isinstance(first, ExceptionGroup) else first


@contextmanager
def if_possible() -> Iterator[None]:
    """For a change to a message that may be gone: it is given up if it can never work, and else retried."""
    try:
        yield
    except ChannelError as error:
        if not error.final:
            raise


class ChannelSettings(DestinationSettings, frozen=True, kw_only=True):
    """`[channels.NAME]`. Each type's `settings.py` adds its own to these."""

    type: str
    agent: str = "default"

    @property
    def wants_turn_endings(self) -> bool:
        """Whether it gets all of its tenant's."""
        return False

    @property
    def wants_files(self) -> bool:
        """Whether it gets those that are sent in a turn whose ending it gets."""
        return True

    def open(self, name: str, reach: Reach | None = None) -> "Channel[Any]":
        """Imports the adapter, so that a type that is not in use costs nothing."""
        raise NotImplementedError

    def _require(self, *keys: str) -> None:
        for key in keys:
            if not getattr(self, key):
                raise BadSetting(key, f"a {self.type} channel needs this setting")


class Channel(Protocol[Part]):
    repeat_window_s: float
    """For this long, the receiver recognises a part's id, so that sending it again does no harm."""
    longest_backoff_s: float

    @property
    def settings(self) -> ChannelSettings: ...

    def session_of(self, to: str) -> str:
        """The name of the session that is that destination's conversation."""

    def split(self, outgoing: Outgoing) -> Sequence[Part]:
        """The parts to send, the same ones each time."""

    async def wait_for_turn(self, to: str) -> None:
        """Comes before each `send`, so that a crash while waiting leaves no doubt about the part."""

    async def send(self, to: str, part_id: str, part: Part) -> str:
        """Returns a receipt, or raises `ChannelError`."""
