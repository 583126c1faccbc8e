"""Slack's Web API, with events through Socket Mode."""

import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import trio

from actors.conversation import Json
from actors.http.reach import Reach
from actors.models.errors import retry_after_s
from gateway.channels.channel import ChannelError, NotInChat, TokenRefused
from gateway.channels.markup.spans import Span
from gateway.channels.pacing import EVERYTHING
from gateway.channels.platform import (
    ButtonPress,
    EventSink,
    InboundFile,
    InboundMessage,
    OutboundFile,
    OutboundMessage,
    Platform,
    ReplyAddress,
    ThreadPost,
)
from gateway.channels.slack import blocks
from gateway.channels.slack.messages import chat_of, read_message, unescaped
from gateway.channels.transport import UPLOAD_TIMEOUT_S, Socket, open_socket, refusal
from gateway.sessions.command_syntax import parse_command

PING_INTERVAL_S = PING_TIMEOUT_S = 5
OVERLAP_S = 10
MAX_KNOWN_NAMES = 10_000
THREAD_PAGE, MAX_THREAD_PAGES = 200, 5
RESPONSE_URL_LIFETIME_S = 1800
_BAD_TOKEN = (
    "invalid_auth not_authed token_revoked token_expired account_inactive not_allowed_token_type".split()
)
_NOT_A_MEMBER = ("not_in_channel", "channel_not_found")
# An unfurled link would fetch an address that the model chose.
_NO_UNFURLING = {"unfurl_links": False, "unfurl_media": False}
_UNCLEAR = ("internal_error", "fatal_error")
_PASSING = ("ratelimited", "service_unavailable", "request_timeout")


class Slack(Platform):
    longest_message = 4000

    def __init__(self, api_url: str, token: str, app_token: str, reach: Reach | None = None) -> None:
        super().__init__(api_url, token, reach)
        self._app_token = app_token
        self._names: dict[str, str] = {}

    async def identify(self) -> str:
        me = await self._call("auth.test")
        self._me, self._mention = me["user_id"], f"<@{me['user_id']}>"
        self._next_url: str | None = (await self._call("apps.connections.open"))["url"]
        return f"@{me['user']}"

    async def listen(self, sink: EventSink) -> None:
        """With no socket open, events can vanish. So the next one opens before the last is closed."""
        async with trio.open_nursery() as sockets:
            while True:
                await sockets.start(self._serve_socket, sink)
                await trio.sleep(1)

    async def _serve_socket(self, sink: EventSink, task_status: trio.TaskStatus[None]) -> None:
        """Counts as started once Slack has asked for its successor."""
        url, self._next_url = self._next_url or (await self._call("apps.connections.open"))["url"], None
        retired = False
        try:
            async with open_socket(url, self.wire.reach) as socket, trio.open_nursery() as tasks:
                tasks.start_soon(_keep_pinging, socket, sink)
                while True:
                    frame = await socket.receive()
                    if (reason := frame.get("reason")) == "link_disabled":
                        raise TokenRefused("Socket Mode is turned off in the app's settings")
                    if reason not in (None, "warning", "refresh_requested"):
                        raise ChannelError(f"Slack closed the connection: {reason}")
                    if frame.get("type") == "disconnect" and not retired:
                        retired, tasks.cancel_scope.relative_deadline = True, OVERLAP_S
                        task_status.started()
                    elif "envelope_id" in frame:
                        await self._pass_on(frame, socket, sink)
        except* ChannelError:
            if not retired:
                raise

    async def _pass_on(self, envelope: Json, socket: Socket, sink: EventSink) -> None:
        acknowledge = partial(self._acknowledge, socket, envelope["envelope_id"])
        if event := await self.read_or_skip(envelope.get("payload", {})):
            await sink.take(event, partial(acknowledge, event))
        else:
            await acknowledge(None, None)

    async def _acknowledge(
        self, socket: Socket, envelope: str, event: InboundMessage | ButtonPress | None, notice: str | None
    ) -> None:
        await socket.send({"envelope_id": envelope})
        if event and notice:
            await self._call("chat.postEphemeral", **_place(event.chat), user=event.sender, text=notice)

    def read(self, payload: Json, /) -> InboundMessage | ButtonPress | None:
        match payload:
            case {"event": {"type": "message" | "app_mention", "user": _, "channel": channel} as event}:
                if event.get("bot_id") or event.get("subtype") not in (
                    None,
                    "file_share",
                    "thread_broadcast",
                ):
                    return None
                return read_message(channel, event, self._mention)
            # Slack keeps what starts with a slash for itself, so "/stop" comes as "/turnkeeper stop".
            case {"command": _, "trigger_id": trigger, "channel_id": channel, "user_id": sender}:
                typed, url, now = unescaped(payload.get("text", "")), payload.get("response_url"), time.time()
                command = "/" + (typed.removeprefix("/") or "help")
                return InboundMessage(
                    id=trigger,
                    chat=channel,
                    sender=sender,
                    text=command if parse_command(command) else typed,
                    addressed=True,
                    direct=channel.startswith("D"),
                    sent_at=now,
                    reply_address=ReplyAddress(url, now + RESPONSE_URL_LIFETIME_S) if url else None,
                )
            case {"actions": [{"value": value, "action_ts": at}], "channel": {"id": channel}, "user": sender}:
                chat = chat_of(channel, payload.get("message", {}))
                return ButtonPress(id=at, chat=chat, sender=sender["id"], value=value)
        return None

    async def name_of(self, message: InboundMessage) -> str:
        if message.name:
            return message.name
        if message.sender not in self._names:
            user = (await self._call("users.info", user=message.sender))["user"]
            if len(self._names) >= MAX_KNOWN_NAMES:
                self._names.clear()
            self._names[message.sender] = user.get("real_name") or user.get("name", "")
        return self._names[message.sender]

    async def is_surely_direct(self, message: InboundMessage) -> bool:
        """A slash command can also come from a direct chat between two people, which the bot cannot read."""
        try:
            if message.direct and message.reply_address:
                await self._call("conversations.history", channel=message.chat, limit=1)
        except NotInChat:
            return False
        return message.direct

    async def earlier_posts(self, message: InboundMessage) -> Sequence[ThreadPost]:
        channel, _, thread = message.chat.partition(":")
        posts: dict[str, ThreadPost] = {}
        query = {"channel": channel, "ts": thread, "limit": THREAD_PAGE}
        before = message.parts[0].id
        for _page in range(MAX_THREAD_PAGES if thread else 0):
            reply = await self._call("conversations.replies", **query, latest=before)
            for post in reply["messages"][: THREAD_PAGE + 1]:  # Each page may repeat the one that opens it.
                read = await trio.to_thread.run_sync(read_message, channel, post, self._mention)
                posts[read.id] = ThreadPost(read, by_bot=post.get("user") == self._me)
            if not (cursor := reply.get("response_metadata", {}).get("next_cursor")):
                break
            query["cursor"] = cursor
        return [posts[ts] for ts in sorted(posts) if ts < before]

    async def respond(self, address: ReplyAddress, outbound: OutboundMessage) -> None:
        fields = blocks.render(outbound)
        fields |= {
            "blocks": msgspec.json.decode(fields["blocks"]),
            "response_type": "in_channel",
            **_NO_UNFURLING,
        }
        answer = await self.wire.call_address("POST", address.url, "slack.com", json=fields)
        if answer.status != 200:
            cause = f"the bot is not in that channel, and Slack answered its response with {answer.status}"
            raise ChannelError(
                cause, final=answer.status < 500 and answer.status != 429, maybe_sent=answer.status >= 500
            )

    def download(self, attachment: InboundFile) -> AsyncGenerator[bytes, None]:
        key = {"authorization": f"Bearer {self._token}"}
        return self.wire.download(attachment.source or "", "slack.com", attachment.media_type, key)

    def fits(self, spans: Sequence[Span]) -> bool:
        return blocks.fits(spans)

    def pace(self, chat: str, *, editing: bool) -> Mapping[str, float]:
        # Edits are counted for the whole workspace.
        return {EVERYTHING: 1 / 5, chat.partition(":")[0]: 1.05} | ({"chat.update": 1.2} if editing else {})

    async def post(self, chat: str, outbound: OutboundMessage, nonce: str) -> str:
        fields = _place(chat) | blocks.render(outbound) | _NO_UNFURLING
        return str((await self._call("chat.postMessage", **fields))["ts"])

    async def post_file(self, chat: str, file: OutboundFile, nonce: str) -> str:
        try:
            upload = await self._call("files.getUploadURLExternal", filename=file.name, length=file.size)
            answer = await self.wire.call_address(
                "POST", upload["upload_url"], "slack.com", UPLOAD_TIMEOUT_S, files={"file": file.as_field}
            )
            if answer.status != 200:
                cause = f"Slack answered the upload with {answer.status}"
                raise ChannelError(cause, final=answer.status < 500 and answer.status != 429)
        except ChannelError as error:
            error.maybe_sent = False  # Nobody sees a file before the last step.
            raise
        place, files = _place(chat), msgspec.json.encode([{"id": upload["file_id"]}]).decode()
        await self._call(
            "files.completeUploadExternal", files=files, channel_id=place.pop("channel"), **place
        )
        return str(upload["file_id"])

    async def edit(self, chat: str, message: str, outbound: OutboundMessage) -> None:
        await self._call(
            "chat.update", channel=_place(chat)["channel"], ts=message, **blocks.render(outbound)
        )

    async def delete(self, chat: str, message: str) -> None:
        await self._call("chat.delete", channel=_place(chat)["channel"], ts=message)

    async def show_typing(self, chat: str) -> bool:
        return await self._set_status(chat, "is working…")

    async def stop_typing(self, chat: str) -> None:
        await self._set_status(chat, "")

    async def _set_status(self, chat: str, status: str) -> bool:
        channel, _, thread = chat.partition(":")
        if thread:
            await self._call(
                "assistant.threads.setStatus", channel_id=channel, thread_ts=thread, status=status
            )
        return bool(thread)

    async def _call(self, method: str, **fields: Any) -> Json:
        """As a form, which every method takes. Only some take JSON."""
        setting = "app_token" if method.startswith("apps.") else "token"
        headers = {"authorization": f"Bearer {self._app_token if setting == 'app_token' else self._token}"}
        answer = await self.wire.call("POST", f"/{method}", data=fields, headers=headers)
        if (reply := await answer.json()).get("ok"):
            return reply
        error = reply.get("error")
        if error in _BAD_TOKEN:
            raise TokenRefused(f"Slack refused the {setting}: {error}")
        status = answer.status
        if error and status == 200:
            status = 500 if error in _UNCLEAR else 503 if error in _PASSING else 400
        cause = f"Slack answered {method} with {error or answer.status}"
        if error in _NOT_A_MEMBER:
            raise NotInChat(cause, final=True)
        raise refusal(status, cause, retry_after_s(answer.headers))


async def _keep_pinging(socket: Socket, sink: EventSink) -> None:
    while True:
        with trio.move_on_after(PING_TIMEOUT_S) as waiting:
            await socket.ping()
        if waiting.cancelled_caught:
            raise ChannelError("Slack did not answer a ping")
        sink.beat()
        await trio.sleep(PING_INTERVAL_S)


def _place(chat: str) -> Json:
    channel, _, thread = chat.partition(":")
    return {"channel": channel} | ({"thread_ts": thread} if thread else {})
