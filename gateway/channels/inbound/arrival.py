"""An event that is not stored yet. The pieces of a paste gather in one, and a /stop can overtake it."""

from collections.abc import Sequence

import trio
from msgspec.structs import replace

from gateway.channels.platform import Acknowledge, ButtonPress, InboundMessage
from gateway.sessions.command_syntax import parse_command

NEXT_PIECE_WAIT_S = 1.5
MAX_GAP_BETWEEN_PIECES_S = 3
"""By the platform's clock, since after an outage all that was sent arrives at once."""
MAX_PIECES, MAX_PASTE_CHARACTERS = 64, 500_000


class Arrival:
    def __init__(
        self, event: InboundMessage | ButtonPress, then: Acknowledge | None, longest_message: int
    ) -> None:
        self.event = event
        self.acknowledgements = [then]
        """One for each event that was taken. None is called before all are stored."""
        self.stored = trio.Event()
        self.overtaken = False
        self._longest_message = longest_message
        self._next_piece = trio.CancelScope()
        self._fetching = trio.CancelScope()
        self._expect_next_piece()

    def join(self, piece: InboundMessage, then: Acknowledge | None) -> bool:
        """Takes it, if it continues this paste or repeats a piece of it."""
        last = self.event
        if (
            not isinstance(last, InboundMessage)
            or self._next_piece.cancel_called
            or piece.sender != last.sender
        ):
            return False
        if all(part.id != piece.id for part in last.parts):
            is_late = abs(piece.sent_at - last.sent_at) > MAX_GAP_BETWEEN_PIECES_S
            if is_late or piece.earlier_parts or parse_command(piece.text) == ("stop", ""):
                return False
            self.event = replace(piece, addressed=last.addressed or piece.addressed, earlier_parts=last.parts)
            self._expect_next_piece()
        self.acknowledgements.append(then)
        return True

    async def wait_until_whole(self) -> None:
        with self._next_piece:
            await trio.sleep_forever()

    def overtake(self) -> None:
        self.overtaken = True
        self._next_piece.cancel()
        self._fetching.cancel()

    def until_overtaken(self) -> trio.CancelScope:
        self._fetching = trio.CancelScope()
        if self.overtaken:
            self._fetching.cancel()
        return self._fetching

    def _expect_next_piece(self) -> None:
        """A client cuts at a break in the second half of what a message holds. Nothing marks the cut."""
        last = self.event
        if (
            isinstance(last, InboundMessage)
            and 2 * last.length >= self._longest_message
            and len(last.parts) < MAX_PIECES
            and sum(len(part.text) for part in last.parts) < MAX_PASTE_CHARACTERS
        ):
            self._next_piece.deadline = trio.current_time() + NEXT_PIECE_WAIT_S
        else:
            self._next_piece.cancel()


def joined(parts: Sequence[InboundMessage], longest_message: int) -> InboundMessage:
    """As one message. A piece that is full was cut wherever it had got to, and any other at a break."""
    text = "".join(part.text + "\n" * (part.length != longest_message) for part in parts if part.text)
    quotes = [quote for part in parts for quote in part.quotes]
    replies = dict.fromkeys(quote for quote in quotes if quote.kind == "reply")  # Each part may have it.
    return replace(
        parts[-1],
        earlier_parts=parts[:-1],
        text=text.removesuffix("\n"),
        attachments=[attachment for part in parts for attachment in part.attachments],
        quotes=[*replies, *(quote for quote in quotes if quote.kind != "reply")],
    )
