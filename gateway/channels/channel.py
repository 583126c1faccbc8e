"""What the outbox needs of a channel."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from actors.models.conversation import Json


class Outgoing(Struct, frozen=True):
    type: str
    at: str
    text: str
    """All that a person needs to read: the answer, and what went wrong."""
    to: str | None
    details: Json


class SendFailed(Exception):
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


class Channel(Protocol):
    def split(self, outgoing: Outgoing) -> Sequence[bytes]:
        """The parts to send, the same ones each time."""

    async def send(self, part_id: str, part: bytes) -> str:
        """Returns a receipt, or raises `SendFailed`. The receiver must be able to tell a repeated id."""
