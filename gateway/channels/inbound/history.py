"""What has become of a chat's earlier messages, and which of a thread's posts the agent has not seen."""

from contextlib import suppress

import trio

from actors.session.core.mail import Destination, control_key, decode_outcome, receipt_key
from gateway.channels.channel import ChannelError
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.quotes import MAX_QUOTES
from gateway.channels.inbound.submission import name_of
from gateway.channels.outbound.deliveries import is_queued, mark
from gateway.channels.platform import InboundMessage, Quote, ThreadPost
from gateway.sessions.command_syntax import parse_command
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store

THREAD_TIMEOUT_S = 5
NAMES_TIMEOUT_S = 2


class ChatHistory:
    def __init__(self, store: Store, channel: ChatChannel) -> None:
        self._store = store
        self._channel = channel
        self._tenant = channel.settings.tenant

    async def new_parts(self, message: InboundMessage) -> list[InboundMessage]:
        """Parts are stored under the id of the last, so that one stands for all before it."""
        new: list[InboundMessage] = []
        for part in reversed(message.parts):
            if await self._was_taken(part) or await self._is_marked(part, _refused_key(part)):
                break
            new.insert(0, part)
        return new

    async def note_taken(self, part: InboundMessage) -> None:
        """For one that is stored under another's id, and may come again by itself."""
        await mark(self._store, self._tenant, self._chat(part), part.id)

    async def note_refused(self, part: InboundMessage) -> None:
        """For a stranger's, which may come again when they have been let in."""
        await mark(self._store, self._tenant, self._chat(part), _refused_key(part))

    async def unseen_posts(self, message: InboundMessage) -> list[Quote]:
        """Raises `ChannelError`."""
        with trio.move_on_after(THREAD_TIMEOUT_S) as waiting:
            posts = await self._channel.platform.earlier_posts(message)
        if waiting.cancelled_caught:
            raise ChannelError("reading them took too long")
        unseen: list[ThreadPost] = []
        for post in reversed(posts):
            if not post.by_bot and await self._is_marked(post.message, _refused_key(post.message)):
                continue
            if (
                not post.by_bot
                and post.message.chat == message.chat
                and await self._ends_search(post.message)
            ):
                # From here on the session has the bot's own posts.
                unseen = [other for other in unseen if not other.by_bot]
                break
            if post.message.text or post.message.quotes or post.message.attachments:
                unseen.append(post)
        names: dict[str, str] = {}
        with trio.move_on_after(NAMES_TIMEOUT_S):
            for post in (*unseen[-1:], *unseen[:MAX_QUOTES]):
                if not post.by_bot and post.message.sender not in names:
                    names[post.message.sender] = await name_of(self._channel.platform, post.message)
        return [_quote(post, names.get(post.message.sender)) for post in reversed(unseen)]

    async def was_obeyed(self, command: InboundMessage) -> bool:
        return await self._receipt(command, control_key(command.id)) is not None

    async def _ends_search(self, message: InboundMessage) -> bool:
        """The session has had all up to a message that it took, and is to forget all before a /new."""
        if command := parse_command(message.text):
            return command[0] == "new" and await self._was_taken(message)
        receipt = await self._receipt(message, receipt_key(message.id))
        return receipt is not None and decode_outcome(receipt).state != "dropped"

    async def _was_taken(self, message: InboundMessage) -> bool:
        """One that was not accepted counts too, since its sender has been told."""
        is_stored = await self._receipt(message, receipt_key(message.id)) is not None
        return is_stored or await self._is_marked(message, message.id)

    async def _receipt(self, message: InboundMessage, key: str) -> bytes | None:
        session = Address(self._tenant, self._channel.session_of(message.chat))
        with suppress(UnknownActor):
            return await self._store.read_receipt(session, key)
        return None

    async def _is_marked(self, message: InboundMessage, key: str) -> bool:
        return await is_queued(self._store, self._tenant, self._chat(message), key)

    def _chat(self, message: InboundMessage) -> Destination:
        return Destination(self._channel.name, message.chat)


def _refused_key(message: InboundMessage) -> str:
    return f"{message.id} refused"


def _quote(post: ThreadPost, name: str | None) -> Quote:
    message = post.message
    text = "\n".join(filter(None, (message.text, *(quote.text for quote in message.quotes))))
    return Quote("thread", name or message.sender, text, tuple(message.attachments), post.by_bot)
