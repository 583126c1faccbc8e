"""Discord's HTTP API, with events through its Gateway."""

import hashlib
import random
import re
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec
import trio

from actors.conversation import Json
from actors.models.errors import retry_after_s
from gateway.channels.channel import ChannelError, TokenRefused, first_of
from gateway.channels.discord import markdown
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
from gateway.channels.transport import TIMEOUT_S, UPLOAD_TIMEOUT_S, Socket, SocketClosed, open_socket, refusal

SPARE_LOGINS = 100
"""Discord resets the token of a bot that uses up its logins for the day."""

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _RECONNECT, _INVALID_SESSION, _HEARTBEAT_ACK = 0, 1, 2, 6, 7, 9, 11
# Messages in servers and direct ones. Mentions and direct messages have their content with no privilege.
_INTENTS = 1 << 9 | 1 << 12
_MESSAGE_CONTENT_INTENT, _MAY_READ_CONTENT_FLAGS = 1 << 15, 1 << 18 | 1 << 19
_BAD_TOKEN_CLOSE, _BAD_SETUP_CLOSES = 4004, range(4010, 4015)
_SESSION_ENDING_CLOSES = (4007, 4009)
_NO_LINK_PREVIEWS, _EPHEMERAL = 1 << 2, 1 << 6


@dataclass
class _Progress:
    """Discord takes no acknowledgements, but replays what follows a number. That must be a stored one."""

    sink: EventSink
    received: int | None
    unstored: set[int] = field(default_factory=set)

    def update(self) -> int | None:
        self.sink.cursor["seq"] = stored = min(self.unstored) - 1 if self.unstored else self.received
        return stored


class Discord(Platform):
    longest_message = 2000
    repeat_window_s = 60

    async def identify(self) -> str:
        me = await self._call("GET", "/users/@me")
        self._me: str = me["id"]
        # Asking for a privileged intent that the app's settings do not grant closes the socket.
        self._intents = _INTENTS
        with suppress(ChannelError):
            if (await self._call("GET", "/oauth2/applications/@me")).get(
                "flags", 0
            ) & _MAY_READ_CONTENT_FLAGS:
                self._intents |= _MESSAGE_CONTENT_INTENT
        return f"@{me['username']}"

    async def listen(self, sink: EventSink) -> None:
        await sink.settled()  # The last connection's events still move the cursor.
        # Taken out, so that an address that has stopped working is tried only once.
        url = sink.cursor.pop("url", None)
        try:
            address = f"{url or await self._gateway_url()}?v=10&encoding=json"
            async with open_socket(address, self.wire.reach) as socket:
                with trio.move_on_after(TIMEOUT_S) as waiting:
                    hello = await socket.receive()
                if waiting.cancelled_caught:
                    raise ChannelError("Discord did not say hello")
                sink.cursor["url"] = url
                await self._converse(socket, sink, hello["d"]["heartbeat_interval"] / 1000)
        except* SocketClosed as closings:
            if (code := first_of(closings).code) in _SESSION_ENDING_CLOSES:
                sink.cursor = {}
            if code == _BAD_TOKEN_CLOSE or code in _BAD_SETUP_CLOSES:
                cause = "the token is not valid" if code == _BAD_TOKEN_CLOSE else "the bot is set up wrongly"
                raise TokenRefused(f"Discord closed with {code}: {cause}") from None
            raise

    async def _gateway_url(self) -> str:
        gateway = await self._call("GET", "/gateway/bot")
        if (limit := gateway["session_start_limit"])["remaining"] <= SPARE_LOGINS:
            raise ChannelError(
                "the bot has nearly used up today's logins", retry_after_s=limit["reset_after"] / 1000
            )
        return str(gateway["url"])

    async def _converse(self, socket: Socket, sink: EventSink, interval_s: float) -> None:
        progress, answered = _Progress(sink, sink.cursor.get("seq")), True

        async def keep_beating() -> None:
            nonlocal answered
            await trio.sleep(interval_s * random.random())
            while answered:
                answered = False
                await socket.send({"op": _HEARTBEAT, "d": progress.update()})
                await trio.sleep(interval_s)
            raise ChannelError("Discord did not answer a heartbeat")

        await socket.send(self._greeting(sink.cursor))
        async with trio.open_nursery() as tasks:
            tasks.start_soon(keep_beating)
            while (frame := await socket.receive())["op"] not in (_RECONNECT, _INVALID_SESSION):
                if frame["op"] == _DISPATCH:
                    await self._pass_on(frame, progress)
                elif frame["op"] == _HEARTBEAT:
                    await socket.send({"op": _HEARTBEAT, "d": progress.update()})
                elif frame["op"] == _HEARTBEAT_ACK:
                    answered = True
                    sink.beat()
            if frame["op"] == _INVALID_SESSION and not frame["d"]:
                await sink.settled()
                sink.cursor = {}
            tasks.cancel_scope.cancel()

    def _greeting(self, cursor: Json) -> Json:
        if "session" in cursor:
            return {
                "op": _RESUME,
                "d": {"token": self._token, "session_id": cursor["session"], "seq": cursor["seq"]},
            }
        properties = {"os": "linux", "browser": "turnkeeper", "device": "turnkeeper"}
        return {
            "op": _IDENTIFY,
            "d": {"token": self._token, "intents": self._intents, "properties": properties},
        }

    async def _pass_on(self, frame: Json, progress: _Progress) -> None:
        event = await self.read_or_skip(frame)  # First, or a heartbeat would count it as stored meanwhile.
        sink, data, progress.received = progress.sink, frame["d"], frame["s"] or progress.received
        if frame["t"] == "READY":
            sink.cursor = {"session": data["session_id"], "url": data["resume_gateway_url"]}
        if frame["t"] in ("READY", "RESUMED"):
            sink.beat()
        if event:
            progress.unstored.add(frame["s"])
            await sink.take(event, partial(self._acknowledge, frame, progress))
        progress.update()

    async def _acknowledge(self, frame: Json, progress: _Progress, notice: str | None) -> None:
        progress.unstored.discard(frame["s"])
        progress.update()
        if frame["t"] == "INTERACTION_CREATE":
            answer = {"type": 4, "data": {"content": notice, "flags": _EPHEMERAL}} if notice else {"type": 6}
            await self._call(
                "POST", "/interactions/{id}/{token}/callback".format_map(frame["d"]), json=answer
            )

    def read(self, event: Json) -> InboundMessage | ButtonPress | None:
        match event["t"], data := event["d"]:
            case "MESSAGE_CREATE", {"type": 0 | 19, "author": author}:  # A message or a reply.
                if author.get("bot") or data.get("webhook_id"):
                    return None
                mentioned = any(user["id"] == self._me for user in data.get("mentions", ()))
                return InboundMessage(
                    id=data["id"],
                    chat=data["channel_id"],
                    sender=author["id"],
                    name=_name(author),
                    text=re.sub(f"<@!?{self._me}>", "", data.get("content", ""), count=1).strip(),
                    addressed=mentioned or not data.get("guild_id"),
                    direct=not data.get("guild_id"),
                    attachments=_attachments(data),
                    quotes=list(self._quotes(data)),
                    sent_at=datetime.fromisoformat(data["timestamp"]).timestamp(),
                    length=utf16_length(data.get("content", "")),
                )
            case "INTERACTION_CREATE", {"data": {"custom_id": value}, "channel_id": chat}:
                sender = data.get("member", data)["user"]["id"]
                return ButtonPress(id=data["id"], chat=chat, sender=sender, value=value)
        return None

    def _quotes(self, message: Json) -> Iterator[Quote]:
        if replied := message.get("referenced_message"):
            author = replied.get("author", {})
            # A forward has no words of its own.
            shown = next(_forwarded(replied), replied)
            yield Quote(
                "reply", _name(author), _words(shown), _attachments(shown), author.get("id") == self._me
            )
        for forwarded in _forwarded(message):
            yield Quote("forward", "", _words(forwarded), _attachments(forwarded))

    def download(self, attachment: InboundFile) -> AsyncGenerator[bytes, None]:
        return self.wire.download(attachment.source or "", "discordapp.com", attachment.media_type)

    def fits(self, spans: Sequence[Span]) -> bool:
        return markdown.fits(spans)

    def pace(self, chat: str, *, editing: bool) -> Mapping[str, float]:
        return {EVERYTHING: 1 / 45, chat: 1.05}

    async def post(self, chat: str, outbound: OutboundMessage, nonce: str) -> str:
        return str(
            (await self._call_in(chat, "POST", "messages", json=_content(outbound) | _once(nonce)))["id"]
        )

    async def post_file(self, chat: str, file: OutboundFile, nonce: str) -> str:
        message = {"attachments": [{"id": 0, "filename": file.name}]} | _once(nonce)
        form: Json = {
            "data": {"payload_json": msgspec.json.encode(message)},
            "files": {"files[0]": file.as_field},
        }
        return str((await self._call_in(chat, "POST", "messages", timeout_s=UPLOAD_TIMEOUT_S, **form))["id"])

    async def edit(self, chat: str, message: str, outbound: OutboundMessage) -> None:
        await self._call_in(chat, "PATCH", f"messages/{message}", json=_content(outbound))

    async def delete(self, chat: str, message: str) -> None:
        await self._call_in(chat, "DELETE", f"messages/{message}")

    async def show_typing(self, chat: str) -> bool:
        await self._call_in(chat, "POST", "typing")
        return True

    async def _call_in(self, chat: str, method: str, path: str, **fields: Any) -> Json:
        return await self._call(method, f"/channels/{quote(chat, safe='')}/{path}", chat, **fields)

    async def _call(self, method: str, path: str, chat: str | None = None, **fields: Any) -> Json:
        headers = {"authorization": f"Bot {self._token}", "user-agent": "DiscordBot (turnkeeper, 1)"}
        answer = await self.wire.call(method, path, headers=headers, **fields)
        reply = await answer.json()
        if chat and answer.headers.get("x-ratelimit-remaining") == "0":
            self.pacer.hold(chat, float(answer.headers.get("x-ratelimit-reset-after", 0)))
        if 200 <= answer.status < 300:
            return reply
        wait_s = reply.get("retry_after") or retry_after_s(answer.headers)
        if reply.get("global"):
            self.pacer.hold(EVERYTHING, wait_s or 0)
        raise refusal(
            answer.status,
            f"Discord answered {answer.status}: {reply.get('message', 'no reason given')}",
            wait_s,
        )


def _forwarded(message: Json) -> Iterator[Json]:
    return (snapshot["message"] for snapshot in message.get("message_snapshots") or ())


def _name(author: Json) -> str:
    return str(author.get("global_name") or author.get("username", ""))


def _words(message: Json) -> str:
    """Bots and webhooks often say it all in embeds."""
    texts = [message.get("content")]
    for embed in message.get("embeds", ()):
        texts += [embed.get("title"), embed.get("description")]
        texts += [f"{entry['name']}: {entry['value']}" for entry in embed.get("fields", ())]
    return "\n".join(filter(None, texts))


def _attachments(message: Json) -> tuple[InboundFile, ...]:
    stickers = (InboundFile("sticker") for _ in message.get("sticker_items", ()))
    return (*map(_attachment, message.get("attachments", ())), *stickers)


def _attachment(file: Json) -> InboundFile:
    return InboundFile(file["filename"], file["url"], file.get("content_type", ""), file.get("size", 0))


def _once(nonce: str) -> Json:
    return {"nonce": hashlib.sha256(nonce.encode()).hexdigest()[:25], "enforce_nonce": True}


def _content(outbound: OutboundMessage) -> Json:
    buttons = [
        {"type": 2, "style": 2 if index else 1, "label": button.label, "custom_id": button.value}
        for index, button in enumerate(outbound.buttons)
    ]
    return {
        "content": markdown.render(outbound.spans),
        "components": [{"type": 1, "components": buttons}] if buttons else [],
        "allowed_mentions": {"parse": []},
        # A preview would fetch an address that the model chose.
        "flags": _NO_LINK_PREVIEWS,
    }
