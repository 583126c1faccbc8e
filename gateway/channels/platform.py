"""What an adapter for a chat platform must provide. It holds that platform's wire, and nothing else.

A *chat* is named by the platform's id for it, followed by `:THREAD` where a thread has none of its own.
Every call may raise `ChannelError`.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from typing import IO, ClassVar, Literal, Protocol

import msgspec
import structlog
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import Json
from actors.http.reach import Reach
from gateway.channels.channel import ChannelError
from gateway.channels.markup.spans import Span
from gateway.channels.pacing import Pacer

MAX_EVENT_BYTES = 2**20


class InboundFile(Struct, frozen=True):
    name: str
    source: str | None = None
    """What `download` needs. None for what is no file, such as a poll."""
    media_type: str = ""
    size: int = 0
    """If the platform says."""


class Quote(Struct, frozen=True):
    """A message that the sender sees or passes on, but did not write just now. It is never a command."""

    kind: Literal["reply", "forward", "thread"]
    author: str
    text: str
    attachments: tuple[InboundFile, ...] = ()
    by_bot: bool = False


class ReplyAddress(Struct, frozen=True):
    """A way to answer in a chat that the bot has not joined."""

    url: str
    expires_at: float


class InboundMessage(Struct, frozen=True, kw_only=True):
    """A person's message, without the bot's mention."""

    id: str
    chat: str
    sender: str
    name: str = ""
    text: str
    addressed: bool
    """It is a direct message, mentions the bot or replies to it."""
    direct: bool = False
    """Only the sender and the bot are in the chat."""
    attachments: Sequence[InboundFile] = ()
    is_forwarded: bool = False
    """Its attachments are someone else's."""
    quotes: Sequence[Quote] = ()
    sent_at: float
    """By the platform's clock, in seconds since 1970."""
    length: int = 0
    """Of the text as it was sent, in UTF-16 units."""
    reply_address: ReplyAddress | None = None
    earlier_parts: Sequence["InboundMessage"] = ()
    """Of an album or a paste that this one ends so far. Those not yet stored are stored with it."""

    @property
    def parts(self) -> list["InboundMessage"]:
        return [*self.earlier_parts, replace(self, earlier_parts=())]


class ThreadPost(Struct, frozen=True):
    message: InboundMessage
    by_bot: bool


class ButtonPress(Struct, frozen=True, kw_only=True):
    id: str
    chat: str
    sender: str
    value: str


class Button(Struct, frozen=True):
    label: str
    value: str


class OutboundMessage(Struct, frozen=True):
    """One message in a chat."""

    spans: Sequence[Span]
    buttons: Sequence[Button] = ()


class OutboundFile(Struct, frozen=True):
    name: str
    media_type: str
    size: int
    content: IO[bytes]

    @property
    def as_field(self) -> tuple[str, IO[bytes], str]:
        """For a multipart form."""
        return self.name, self.content, self.media_type


Acknowledge = Callable[[str | None], Awaitable[None]]
"""Is given what to show to the sender alone, if anything."""


class EventSink(Protocol):
    cursor: Json
    """Where the adapter has got to. It is stored about once a second, for the next holder."""

    def beat(self) -> None:
        """The platform has just completed a poll, or answered a heartbeat."""

    async def take(self, event: InboundMessage | ButtonPress, then: Acknowledge | None = None) -> None:
        """Returns at once, unless too much is waiting. `then` is called once the event is stored."""

    async def settled(self) -> None:
        """Returns once all that was taken is stored."""


class Platform(ABC):
    longest_message: ClassVar[int]
    """What a person can send in one piece, in UTF-16 units."""
    repeat_window_s: ClassVar[float] = 0

    def __init__(self, api_url: str, token: str, reach: Reach | None = None) -> None:
        from gateway.channels.transport import Wire  # A daemon with no chat is spared the WebSocket client.

        self.wire = Wire(api_url, reach)
        self.pacer = Pacer()
        self._token = token

    @abstractmethod
    async def identify(self) -> str:
        """Tries the tokens, and gives the bot's name."""

    @abstractmethod
    async def listen(self, sink: EventSink) -> None:
        """Serves one connection, after `identify`. It returns if the platform asks for a new one."""

    @abstractmethod
    def read(self, event: Json, /) -> InboundMessage | ButtonPress | None:
        """None for what does not concern the bot."""

    async def read_or_skip(self, event: Json) -> InboundMessage | ButtonPress | None:
        """An event that cannot be read would otherwise come again for ever, ahead of all others."""
        try:
            if (size := len(msgspec.json.encode(event))) > MAX_EVENT_BYTES:
                structlog.get_logger().warning("channel.event_too_large", size=size)
                return None
            return await trio.to_thread.run_sync(self.read, event)
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            structlog.get_logger().exception("adapter.crashed")
            return None

    @abstractmethod
    def download(self, attachment: InboundFile) -> AsyncGenerator[bytes, None]: ...

    async def name_of(self, message: InboundMessage) -> str:
        return message.name

    async def is_surely_direct(self, message: InboundMessage) -> bool:
        return message.direct

    async def earlier_posts(self, message: InboundMessage) -> Sequence[ThreadPost]:
        """Those of its thread, oldest first, where a thread is the platform's way to reply."""
        return ()

    async def respond(self, address: ReplyAddress, outbound: OutboundMessage) -> None:
        raise ChannelError("the bot is not in that chat", final=True)

    @abstractmethod
    def fits(self, spans: Sequence[Span]) -> bool:
        """Whether one message can hold them."""

    @abstractmethod
    def pace(self, chat: str, *, editing: bool) -> Mapping[str, float]:
        """The lanes that a message takes, each with the seconds for which it occupies it."""

    @abstractmethod
    async def post(self, chat: str, outbound: OutboundMessage, nonce: str) -> str:
        """Gives the message's id."""

    @abstractmethod
    async def post_file(self, chat: str, file: OutboundFile, nonce: str) -> str:
        """Gives an id for it."""

    @abstractmethod
    async def edit(self, chat: str, message: str, outbound: OutboundMessage) -> None: ...

    @abstractmethod
    async def delete(self, chat: str, message: str) -> None: ...

    @abstractmethod
    async def show_typing(self, chat: str) -> bool:
        """False if this chat has no such sign."""

    async def stop_typing(self, chat: str) -> None:  # noqa: B027
        """For a sign that does not go by itself within seconds."""
