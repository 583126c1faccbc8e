"""Slack's Web API, with events through Socket Mode."""

import html
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import trio

from actors.models.conversation import Json
from actors.models.errors import retry_after_s
from gateway.channels.adapters import slack_blocks
from gateway.channels.channel import ChannelError, TokenRefused
from gateway.channels.markup import Span
from gateway.channels.pacing import EVERYTHING
from gateway.channels.platform import Attachment, Bubble, Inlet, Platform, Pressed, Said
from gateway.channels.wire import Socket, open_socket, refusal

PING_INTERVAL_S = PING_TIMEOUT_S = 5
OVERLAP_S = 10
MAX_KNOWN_NAMES = 10_000
_BAD_TOKEN = (
    "invalid_auth not_authed token_revoked token_expired account_inactive not_allowed_token_type".split()
)
_UNCLEAR = ("internal_error", "fatal_error")
_PASSING = ("ratelimited", "service_unavailable", "request_timeout")


class Slack(Platform):
    default_api_url = "https://slack.com/api"

    def __init__(self, api_url: str, token: str, app_token: str) -> None:
        super().__init__(api_url, token, app_token)
        self._names: dict[str, str] = {}

    async def identify(self) -> str:
        me = await self._call("auth.test")
        self._mention = f"<@{me['user_id']}>"
        self._next_url: str | None = (await self._call("apps.connections.open"))["url"]
        return f"@{me['user']}"

    async def listen(self, inlet: Inlet) -> None:
        """With no socket open, events can vanish. So the next one opens before the last is closed."""
        async with trio.open_nursery() as sockets:
            while True:
                await sockets.start(self._serve_socket, inlet)
                await trio.sleep(1)

    async def _serve_socket(self, inlet: Inlet, task_status: trio.TaskStatus[None]) -> None:
        """Counts as started once Slack has asked for its successor."""
        url, self._next_url = self._next_url or (await self._call("apps.connections.open"))["url"], None
        retired = False
        try:
            async with open_socket(url) as socket, trio.open_nursery() as tasks:
                tasks.start_soon(_keep_pinging, socket, inlet)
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
                        await self._pass_on(frame, socket, inlet)
        except* ChannelError:
            if not retired:
                raise

    async def _pass_on(self, envelope: Json, socket: Socket, inlet: Inlet) -> None:
        acknowledge = partial(self._acknowledge, socket, envelope["envelope_id"])
        if event := self.read_or_skip(envelope.get("payload", {})):
            await inlet.take(event, partial(acknowledge, event))
        else:
            await acknowledge(None, None)

    async def _acknowledge(
        self, socket: Socket, envelope: str, event: Said | Pressed | None, notice: str | None
    ) -> None:
        await socket.send({"envelope_id": envelope})
        if event and notice:
            await self._call("chat.postEphemeral", **_place(event.chat), user=event.sender, text=notice)

    def read(self, payload: Json, /) -> Said | Pressed | None:
        match payload:
            case {"event": {"type": "message" | "app_mention", "user": sender, "channel": channel} as event}:
                if event.get("bot_id") or event.get("subtype") not in (
                    None,
                    "file_share",
                    "thread_broadcast",
                ):
                    return None
                typed = event.get("text", "")
                return Said(
                    id=event["ts"],
                    chat=_chat_of(channel, event),
                    sender=sender,
                    text=_unescaped(typed.replace(self._mention, "", 1)),
                    addressed=event.get("channel_type") == "im" or self._mention in typed,
                    attachments=list(map(_attachment, event.get("files", ()))),
                )
            # Slack keeps what starts with a slash for itself, so "/stop" comes as "/turnkeeper stop".
            case {"command": _, "trigger_id": trigger, "channel_id": channel, "user_id": sender}:
                text = "/" + (_unescaped(payload.get("text", "")).removeprefix("/") or "help")
                return Said(id=trigger, chat=channel, sender=sender, text=text, addressed=True)
            case {"actions": [{"value": value, "action_ts": at}], "channel": {"id": channel}, "user": sender}:
                chat = _chat_of(channel, payload.get("message", {}))
                return Pressed(id=at, chat=chat, sender=sender["id"], value=value)
        return None

    async def name_of(self, said: Said) -> str:
        if said.sender not in self._names:
            user = (await self._call("users.info", user=said.sender))["user"]
            if len(self._names) >= MAX_KNOWN_NAMES:
                self._names.clear()
            self._names[said.sender] = user.get("real_name") or user.get("name", "")
        return self._names[said.sender]

    async def download(self, image: str) -> bytes:
        return await self.wire.download(image, "slack.com", {"authorization": f"Bearer {self._token}"})

    def fits(self, spans: Sequence[Span]) -> bool:
        return slack_blocks.fits(spans)

    def pace(self, chat: str, *, editing: bool) -> Mapping[str, float]:
        # Edits are counted for the whole workspace.
        return {EVERYTHING: 1 / 5, chat.partition(":")[0]: 1.05} | ({"chat.update": 1.2} if editing else {})

    async def post(self, chat: str, bubble: Bubble, nonce: str) -> str:
        # An unfurled link would fetch an address that the model chose.
        fields = _place(chat) | slack_blocks.render(bubble) | {"unfurl_links": False, "unfurl_media": False}
        return str((await self._call("chat.postMessage", **fields))["ts"])

    async def edit(self, chat: str, message: str, bubble: Bubble) -> None:
        await self._call(
            "chat.update", channel=_place(chat)["channel"], ts=message, **slack_blocks.render(bubble)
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
        if (reply := answer.json()).get("ok"):
            return reply
        error = reply.get("error")
        if error in _BAD_TOKEN:
            raise TokenRefused(f"Slack refused the {setting}: {error}")
        status = answer.status
        if error and status == 200:
            status = 500 if error in _UNCLEAR else 503 if error in _PASSING else 400
        cause = f"Slack answered {method} with {error or answer.status}"
        raise refusal(status, cause, retry_after_s(answer.headers))


async def _keep_pinging(socket: Socket, inlet: Inlet) -> None:
    while True:
        with trio.move_on_after(PING_TIMEOUT_S) as waiting:
            await socket.ping()
        if waiting.cancelled_caught:
            raise ChannelError("Slack did not answer a ping")
        inlet.beat()
        await trio.sleep(PING_INTERVAL_S)


def _chat_of(channel: str, message: Json) -> str:
    """A message that has replies names itself as their thread, although it is not in it."""
    thread = message.get("thread_ts")
    return f"{channel}:{thread}" if thread not in (None, message.get("ts")) else channel


def _place(chat: str) -> Json:
    channel, _, thread = chat.partition(":")
    return {"channel": channel} | ({"thread_ts": thread} if thread else {})


def _attachment(file: Json) -> Attachment:
    is_image = file.get("mimetype", "").startswith("image/")
    return Attachment(file.get("name") or "file", file.get("url_private") if is_image else None)


def _unescaped(text: str) -> str:
    def link(match: re.Match[str]) -> str:
        target, label = match.groups()
        return label if label and target.endswith(label) else f"{label} ({target})" if label else target

    return html.unescape(re.sub(r"<([^<>|]*)(?:\|([^<>]*))?>", link, text)).strip()
