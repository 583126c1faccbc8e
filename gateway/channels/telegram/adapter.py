"""Telegram's Bot API, by long polling."""

import re
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

import structlog
import trio

from actors.conversation import Json
from actors.http.reach import Reach
from gateway.channels.channel import ChannelError
from gateway.channels.markup.spans import Span, utf16_length
from gateway.channels.pacing import EVERYTHING
from gateway.channels.platform import (
    ButtonPress,
    EventSink,
    InboundFile,
    InboundMessage,
    OutboundFile,
    OutboundMessage,
    Platform,
    Quote,
)
from gateway.channels.telegram import html
from gateway.channels.telegram.updates import Albums, UpdateCursor
from gateway.channels.transport import TIMEOUT_S, UPLOAD_TIMEOUT_S, refusal

POLL_S = 20
MAX_UPDATES = 100
"""Telegram gives no more in one poll. If another server does, the rest come again."""
MAX_WORDS_CHARACTERS = 2**18
"""Far above what Telegram sends, but a tenant may name another server."""
ALBUM_WAIT_S, MAX_ALBUM_WAITS = 0.7, 4
SLOW_UPDATE_S = 0.5
_FILE_NAMES = {
    "document": "file",
    "voice": "voice.ogg",
    "audio": "audio",
    "video": "video.mp4",
    "video_note": "video.mp4",
}
"""For those that come without one."""
_OTHER_MEDIA = "sticker contact location poll dice story paid_media checklist".split()


class Telegram(Platform):
    longest_message = 4096

    def __init__(self, api_url: str, token: str, reach: Reach | None = None) -> None:
        super().__init__(api_url, token, reach)
        self._albums = Albums()

    async def identify(self) -> str:
        self._me: Json = await self._call("getMe")
        return f"@{self._me['username']}"

    async def listen(self, sink: EventSink) -> None:
        cursor, wait_s = UpdateCursor(), 0
        while True:
            updates = await self._poll_for_whole_albums(cursor, wait_s)
            sink.beat()
            for group in cursor.take(updates):
                if events := [event for update in group if (event := await self.read_or_skip(update))]:
                    whole = self._albums.join(group, events)
                    await sink.take(whole, partial(self._stored, cursor, group, whole))
                else:
                    cursor.stored(group)
            with trio.move_on_after(SLOW_UPDATE_S):
                await sink.settled()
            wait_s = POLL_S

    async def _poll_for_whole_albums(self, cursor: UpdateCursor, wait_s: int) -> Sequence[Json]:
        """An album's parts come one by one, and nothing marks the last."""
        updates, known = await self._poll(cursor.offset, wait_s), 0
        for _ in range(MAX_ALBUM_WAITS):
            if (parts := cursor.new_album_parts(updates)) == known:
                break
            await trio.sleep(ALBUM_WAIT_S)
            updates, known = await self._poll(cursor.offset, 0), parts
        return updates

    async def _poll(self, offset: int | None, wait_s: int) -> Sequence[Json]:
        kinds = ["message", "callback_query"]
        updates: list[Json] = await self._call(
            "getUpdates", offset=offset, timeout=wait_s, allowed_updates=kinds
        )
        return updates[:MAX_UPDATES]

    async def _stored(
        self, cursor: UpdateCursor, group: list[Json], event: InboundMessage | ButtonPress, notice: str | None
    ) -> None:
        cursor.stored(group)
        if isinstance(event, ButtonPress):
            await self._call("answerCallbackQuery", callback_query_id=event.id, text=notice)

    def read(self, event: Json) -> InboundMessage | ButtonPress | None:
        match event:
            # An anonymous admin writes in the group's name, and a made-up bot stands in `from`.
            case {"message": {"from": {"is_bot": False}} | {"sender_chat": _} as message}:
                return self._read_message(message)
            case {"callback_query": {"id": query, "from": sender, "message": message, "data": value}}:
                return ButtonPress(id=query, chat=_chat_of(message), sender=str(sender["id"]), value=value)
        return None

    def _read_message(self, message: Json) -> InboundMessage | None:
        words, attachments = _words(message), list(_attachments(message))
        if not (words or attachments):
            return None
        if len(words) > MAX_WORDS_CHARACTERS:
            structlog.get_logger().warning("channel.event_too_large", size=len(words))
            return None
        typed, quotes = words, list(self._replied_to(message))
        if origin := message.get("forward_origin"):
            typed, quotes = "", [*quotes, Quote("forward", _origin_name(origin), words or "(an attachment)")]
        me = re.escape(self._me["username"])
        if re.match(rf"/\w+@(?!{me}\b)", typed, re.IGNORECASE):
            return None
        mention = re.compile(rf"(?:^(/\w+)|(?<!\w))@{me}\b", re.IGNORECASE)
        is_reply = any(quote.by_bot for quote in quotes)
        sender = message.get("sender_chat") or message["from"]
        return InboundMessage(
            # Another bot's chat with the same person has the same id, and numbers its messages anew.
            id=f"{self._me['id']}:{message['message_id']}",
            chat=_chat_of(message),
            sender=str(sender["id"]),
            name=message.get("author_signature") or _name(sender),
            text=mention.sub(r"\1", typed, count=1).strip(),
            addressed=message["chat"]["type"] == "private" or is_reply or bool(mention.search(typed)),
            direct=message["chat"]["type"] == "private",
            attachments=attachments,
            is_forwarded=bool(origin),
            quotes=quotes,
            sent_at=message["date"],
            length=utf16_length(message.get("text", "")),
        )

    def _replied_to(self, message: Json) -> Iterator[Quote]:
        """If the sender picked a passage, that stands for the message, as it does on their screen."""
        passage, replied = message.get("quote", {}).get("text"), message.get("reply_to_message")
        # Every message in a topic is a reply to the one that opened it.
        if replied and "forum_topic_created" not in replied:
            author = replied.get("sender_chat") or replied.get("from", {})
            name = _origin_name(replied["forward_origin"]) if "forward_origin" in replied else _name(author)
            by_bot = author.get("id") == self._me["id"]
            yield Quote("reply", name, passage or _words(replied), tuple(_attachments(replied)), by_bot)
        elif elsewhere := message.get("external_reply"):
            yield Quote(
                "reply", _origin_name(elsewhere["origin"]), passage or "", tuple(_attachments(elsewhere))
            )

    async def download(self, attachment: InboundFile) -> AsyncGenerator[bytes, None]:
        if not (path := (await self._call("getFile", file_id=attachment.source)).get("file_path")):
            raise ChannelError("Telegram does not offer it for download")
        address = f"{self.wire.api_url}/file/bot{self._token}/{path}"
        async with aclosing(self.wire.download(address, "telegram.org", attachment.media_type)) as pieces:
            async for piece in pieces:
                yield piece

    def fits(self, spans: Sequence[Span]) -> bool:
        return html.fits(spans)

    def pace(self, chat: str, *, editing: bool) -> Mapping[str, float]:
        in_group = chat.startswith("-")
        return {EVERYTHING: 1 / 28, chat.partition(":")[0]: 3.05 if in_group else 1.05}

    async def post(self, chat: str, outbound: OutboundMessage, nonce: str) -> str:
        return str((await self._call("sendMessage", **_place(chat), **_content(outbound)))["message_id"])

    async def post_file(self, chat: str, file: OutboundFile, nonce: str) -> str:
        return str((await self._call("sendDocument", file, **_place(chat)))["message_id"])

    async def edit(self, chat: str, message: str, outbound: OutboundMessage) -> None:
        try:
            await self._call("editMessageText", **_message(chat, message), **_content(outbound))
        except ChannelError as error:
            if "message is not modified" not in str(error):
                raise

    async def delete(self, chat: str, message: str) -> None:
        await self._call("deleteMessage", **_message(chat, message))

    async def show_typing(self, chat: str) -> bool:
        await self._call("sendChatAction", **_place(chat), action="typing")
        return True

    async def _call(self, method: str, document: OutboundFile | None = None, /, **fields: Any) -> Any:
        body = {name: value for name, value in fields.items() if value is not None}
        timeout_s = POLL_S + 10 if method == "getUpdates" else UPLOAD_TIMEOUT_S if document else TIMEOUT_S
        sent = {"data": body, "files": {"document": document.as_field}} if document else {"json": body}
        answer = await self.wire.call("POST", f"/bot{self._token}/{method}", timeout_s, **sent)
        if (reply := await answer.json()).get("ok"):
            return reply["result"]
        # The token is in the path, so a malformed one is a 404.
        status = 401 if answer.status == 404 and method == "getMe" else answer.status
        cause = f"Telegram answered {answer.status}: {reply.get('description', 'no reason given')}"
        raise refusal(
            status, cause.replace(self._token, "[hidden]"), reply.get("parameters", {}).get("retry_after")
        )


def _chat_of(message: Json) -> str:
    chat = str(message["chat"]["id"])
    return f"{chat}:{message['message_thread_id']}" if message.get("is_topic_message") else chat


def _words(message: Json) -> str:
    entities = message.get("entities") or message.get("caption_entities", ())
    hidden_links = [f"[Linked: {entity['url']}]" for entity in entities if entity["type"] == "text_link"]
    return "\n".join([message.get("text") or message.get("caption") or "", *hidden_links])


def _name(who: Json) -> str:
    """Of a person or a chat."""
    return who.get("title") or " ".join(filter(None, (who.get("first_name"), who.get("last_name"))))


def _origin_name(origin: Json) -> str:
    who = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    return origin.get("sender_user_name") or _name(who)


def _attachments(message: Json) -> Iterator[InboundFile]:
    if sizes := message.get("photo"):
        yield InboundFile("photo.jpg", sizes[-1]["file_id"])
    for kind, name in _FILE_NAMES.items():
        if file := message.get(kind):
            name = file.get("file_name", name)
            yield InboundFile(name, file["file_id"], file.get("mime_type", ""), file.get("file_size", 0))
    yield from (InboundFile(kind) for kind in _OTHER_MEDIA if kind in message)


def _place(chat: str) -> Json:
    chat_id, _, topic = chat.partition(":")
    return {"chat_id": chat_id, "message_thread_id": int(topic) if topic.isdecimal() else None}


def _message(chat: str, message: str) -> Json:
    return {"chat_id": chat.partition(":")[0], "message_id": int(message)}


def _content(outbound: OutboundMessage) -> Json:
    keys = [{"text": button.label, "callback_data": button.value} for button in outbound.buttons]
    return {
        "text": html.render(outbound.spans),
        "parse_mode": "HTML",
        # A preview would fetch an address that the model chose.
        "link_preview_options": {"is_disabled": True},
        "reply_markup": {"inline_keyboard": [keys]} if keys else None,
    }
