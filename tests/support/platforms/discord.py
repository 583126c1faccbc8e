"""Discord's REST API and Gateway, with JSON frames and no compression."""

import json
import math
import re
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from .base import Chat, Connection, Event, Message, Person, Platform, Refusal, SharedFile, on_loop, respond
from .markup import read_discord

API, GUILD = "/api/v10", "900000000000000001"
GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 0, 1 << 9, 1 << 12, 1 << 15
PRIVILEGED = 1 << 1 | 1 << 8 | MESSAGE_CONTENT
DISPATCH, HEARTBEAT, IDENTIFY, RESUME, RECONNECT, INVALID_SESSION, HELLO, ACK = 0, 1, 2, 6, 7, 9, 10, 11
REPLY, DEFERRED_REPLY, DEFERRED_UPDATE, UPDATE = 4, 5, 6, 7
EPHEMERAL = 1 << 6
WRITES, WINDOW_S = 5, 5
MAX_UPLOAD = 20 * 2**20
MEMBER = {"roles": [], "joined_at": "2024-01-01T00:00:00+00:00", "deaf": False, "mute": False, "flags": 0}


def error(status, code, message, violation=False):
    return Refusal(status, {"message": message, "code": code}, violation=message if violation else None)


def check_length(name, value, most, least=1):
    if not least <= len(value) <= most:
        reason = f"Must be between {least} and {most} in length."
        errors = {name: {"_errors": [{"code": "BASE_TYPE_BAD_LENGTH", "message": reason}]}}
        body = {"message": "Invalid Form Body", "code": 50035, "errors": errors}
        raise Refusal(400, body, violation=f"{name} has length {len(value)}. {reason}")


def user(person):
    profile = {"id": person.id, "username": person.name, "global_name": None, "discriminator": "0"}
    return profile | {"avatar": None} | ({"bot": True} if person.is_bot else {})


def pings(content, allowed):
    allowed = {"parse": ["everyone", "users", "roles"]} if allowed is None else allowed
    found = []
    for crowd, sign, id in re.findall(r"(@everyone|@here)|<@([!&]?)(\d+)>", content):
        kind = "everyone" if crowd else "roles" if sign == "&" else "users"
        if kind in allowed.get("parse", []) or id in map(str, allowed.get(kind, [])):
            found.append(crowd or id)
    return found


def read(body):
    """A post's source, its reading, its buttons, and its fields in the API's message."""
    content, rows = (body.get("content") or "").strip(), body.get("components") or []
    check_length("content", content, 2000, least=0)
    check_length("components", rows, 5, least=0)
    if not content and not rows:
        raise error(400, 50006, "Cannot send an empty message", violation=True)
    for row in rows:
        check_length("components", row.get("components", []), 5)
    buttons = [(button.get("label", ""), button) for row in rows for button in row["components"]]
    for label, button in buttons:
        check_length("label", label, 80)
        check_length("custom_id", button.get("custom_id", ""), 100, least=0 if "url" in button else 1)
    if len({button.get("custom_id") or button["url"] for _, button in buttons}) < len(buttons):
        raise error(400, 50035, "Component custom id cannot be duplicated", violation=True)
    reading = read_discord(content)
    reading.pings = pings(content, body.get("allowed_mentions"))
    return body.get("content") or "", reading, buttons, {"content": content, "components": rows}


@dataclass(eq=False)
class Session:
    intents: int
    socket: Connection
    frames: list = field(default_factory=list)
    confirmed: int = 0

    def dispatch(self, name, data):
        self.frames.append({"op": DISPATCH, "t": name, "s": len(self.frames) + 1, "d": data})
        self.socket.send(self.frames[-1])
        return len(self.frames)


class Discord(Platform):
    token = "stand-in.discord.token"
    application_flags = 0
    bot = Person("800000000000000001", "turnkeeper", is_bot=True)
    other_bot = Person("800000000000000002", "other_bot", is_bot=True)
    alice = Person("700000000000000001", "alice")
    bob = Person("700000000000000002", "bob")
    stranger = Person("700000000000000003", "stranger")
    heartbeat_interval = 1000

    def __init__(self):
        super().__init__()
        self._channels, self._sessions, self._sequences = {}, {}, {}
        self._authors, self._nonces, self._presses, self._callbacks = {}, {}, {}, {}
        self._windows = defaultdict(lambda: (0, 0))
        self._denied_intents = 0
        for person in (self.alice, self.bob, self.stranger, self.other_bot):
            id = self.direct(person).id
            self._channels[id] = {"id": id, "type": 1, "recipients": [user(person)]}

    @property
    def settings(self):
        return {"type": "discord", "token": self.token, "api_url": self.url + API}

    def direct(self, person):
        return Chat(f"6{person.id[0]}{person.id[2:]}")

    @on_loop
    def group(self):
        return self._create("CHANNEL_CREATE", type=0, name="team", position=0, permission_overwrites=[])

    @on_loop
    def thread(self, group, event=None):
        state = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": MEMBER["joined_at"]}
        fields = {"parent_id": group.id, "owner_id": self.alice.id, "message_count": 0, "member_count": 1}
        return self._create("THREAD_CREATE", type=11, name="topic", thread_metadata=state, **fields)

    @on_loop
    def say(self, chat, person, text, mention=False, image=None, file=None, reply_to=None, fields=None):
        message = self._new_message(chat, person) | (fields or {})
        message["content"] = f"<@{self.bot.id}> {text}".strip() if mention else text
        if reply_to or f"<@{self.bot.id}>" in message["content"]:
            message["mentions"] = [user(self.bot)]
        if reply_to:
            message |= {"type": 19, "referenced_message": reply_to.payload}
            message["message_reference"] = {"type": 0, "message_id": reply_to.id, "channel_id": chat.id}
        if file := ("image.png", "image/png", image) if image else file:
            self._files[id := self._snowflake()] = file
            attached = {"id": id, "filename": file[0], "content_type": file[1], "size": len(file[2])}
            attached |= dict.fromkeys(["url", "proxy_url"], f"{self.url}/attachments/{id}?ex=1&hm=2")
            message["attachments"] = [attached]
        self.redeliver(event := Event(message["id"], chat, person, message))
        return event

    def speak(self, chat, person, audio=b"OggS\0"):
        note = "voice-message.ogg", "audio/ogg", audio
        return self.say(chat, person, "", file=note, fields={"flags": 1 << 13})

    def forward(self, chat, person, author, text):
        """Discord does not say who wrote it."""
        snapshot = {"message": {"type": 0, "content": text, "embeds": [], "attachments": []}}
        reference = {"type": 1, "message_id": "1", "channel_id": "2"}
        return self.say(
            chat, person, "", fields={"message_snapshots": [snapshot], "message_reference": reference}
        )

    @on_loop
    def press(self, message, label, person):
        channel = self._channels[message.chat.id]
        payload = {"id": self._snowflake(), "application_id": self.bot.id, "type": 3, "version": 1}
        payload |= {"token": uuid.uuid4().hex, "message": message.payload, "attachment_size_limit": 2**23}
        payload |= {"channel_id": channel["id"], "channel": channel}
        payload["data"] = {"component_type": 2, "custom_id": message.actions[label]["custom_id"]}
        who = {"user": user(person)}
        payload |= {"guild_id": GUILD, "member": MEMBER | who} if "guild_id" in channel else who
        self._presses[payload["token"]] = event = Event(payload["id"], message.chat, person, payload)
        self.redeliver(event)
        return event

    @on_loop
    def acknowledged(self, event):
        return any(session.confirmed >= sequence for session, sequence in self._sequences[event])

    @on_loop
    def redeliver(self, event):
        if "token" in event.payload:
            sent = [(s, s.dispatch("INTERACTION_CREATE", event.payload)) for s in self._sessions.values()]
        else:
            sent = self._publish("MESSAGE_CREATE", event.payload)
        self._sequences[event] = sent

    @on_loop
    def ask_to_reconnect(self):
        for socket in self._listening():
            socket.send({"op": RECONNECT, "d": None, "s": None, "t": None})
            socket.ready = False
            self._loop.call_later(5, socket.close, 4000)

    @on_loop
    def forget_session(self):
        """An open socket works on, but its session cannot be resumed."""
        live = self._listening()
        self._sessions = {uuid.uuid4().hex: s for s in self._sessions.values() if s.socket in live}

    def deny_privileged_intents(self):
        self._denied_intents = PRIVILEGED

    def _snowflake(self):
        return str((int(time.time() * 1000) - 1420070400000 << 22) + next(self._numbers))

    def _create(self, announcement, **fields):
        id = self._snowflake()
        self._channels[id] = {"id": id, "guild_id": GUILD} | fields
        for session in self._sessions.values():
            if session.intents & GUILDS:
                session.dispatch(announcement, self._channels[id])
        return Chat(id)

    def _new_message(self, chat, person):
        self._authors[id := self._snowflake()] = person
        message = {"id": id, "channel_id": chat.id, "author": user(person), "type": 0, "flags": 0}
        message |= {"timestamp": datetime.now(UTC).isoformat(), "edited_timestamp": None}
        message |= {name: [] for name in ("mentions", "mention_roles", "attachments", "embeds", "components")}
        return message | dict.fromkeys(["tts", "pinned", "mention_everyone"], False)

    def _publish(self, name, message):
        channel, sent = self._channels[message["channel_id"]], []
        in_guild = "guild_id" in channel
        message = message | ({"guild_id": GUILD} if in_guild else {})
        private = (
            in_guild
            and "author" in message
            and user(self.bot) not in [message["author"], *message["mentions"]]
        )
        if "author" in message:
            message |= {"channel_type": channel["type"]} | ({"member": MEMBER} if in_guild else {})
        for session in self._sessions.values():
            if session.intents & (GUILD_MESSAGES if in_guild else DIRECT_MESSAGES):
                hidden = private and not session.intents & MESSAGE_CONTENT
                data = message | {"content": "", "attachments": []} if hidden else message
                sent.append((session, session.dispatch(name, data)))
        return sent

    async def _socket(self, request):
        return await self._serve_socket(request, self._greet, self._receive, self._closed)

    def _greet(self, socket):
        socket.send({"op": HELLO, "d": {"heartbeat_interval": self.heartbeat_interval}, "s": None, "t": None})

    def _closed(self, socket):
        if socket.close_code in (1000, 1001):
            self._sessions = {id: s for id, s in self._sessions.items() if s.socket is not socket}

    def _receive(self, socket, frame):
        op, data = frame.get("op"), frame.get("d")
        session = next((session for session in self._sessions.values() if session.socket is socket), None)
        if op == HEARTBEAT:
            if session:
                session.confirmed = max(session.confirmed, data or 0)
            socket.send({"op": ACK, "d": None, "s": None, "t": None})
        elif op in (IDENTIFY, RESUME):
            self.requests.append(("IDENTIFY" if op == IDENTIFY else "RESUME", data))
            self.logins += op == IDENTIFY
            if session:
                socket.close(4005)
            elif self._revoked or data["token"].removeprefix("Bot ") != self.token:
                socket.close(4004)
            else:
                (self._identify if op == IDENTIFY else self._resume)(socket, data)
        elif not session or op not in (3, 4, 8):
            socket.close(4001 if session else 4003)

    def _identify(self, socket, data):
        if "intents" not in data or data["intents"] & self._denied_intents:
            socket.close(4014 if "intents" in data else 4013)
            return
        self._sessions[id := uuid.uuid4().hex] = session = Session(data["intents"], socket)
        ready = {"v": 10, "user": user(self.bot), "session_id": id, "resume_gateway_url": self.socket_url}
        ready |= {"application": {"id": self.bot.id, "flags": 0}}
        session.dispatch("READY", ready | {"guilds": [{"id": GUILD, "unavailable": True}]})
        if session.intents & GUILDS:
            guild = {"id": GUILD, "name": "Team", "unavailable": False, "member_count": 5, "roles": []}
            for name, kind in [("channels", 0), ("threads", 11)]:
                guild[name] = [channel for channel in self._channels.values() if channel["type"] == kind]
            session.dispatch("GUILD_CREATE", guild | {"members": [MEMBER | {"user": user(self.bot)}]})
        socket.ready = True

    def _resume(self, socket, data):
        if not (session := self._sessions.get(data["session_id"])):
            socket.send({"op": INVALID_SESSION, "d": False, "s": None, "t": None})
        elif not isinstance(data["seq"], int) or data["seq"] > len(session.frames):
            socket.close(4007)
        else:
            session.socket.close(4000)
            session.socket, session.confirmed = socket, max(session.confirmed, data["seq"])
            for frame in session.frames[data["seq"] :]:
                if frame["t"] != "RESUMED":
                    socket.send(frame)
            session.dispatch("RESUMED", {})
            socket.ready = True

    def _routes(self):
        message = "/channels/{channel}/messages/{message}"
        rest = [
            ("GET", "/gateway/bot", self._gateway),
            ("GET", "/users/@me", self._me),
            ("GET", "/oauth2/applications/@me", self._application),
            ("GET", "/channels/{channel}", self._get_channel),
            ("POST", "/channels/{channel}/messages", self._create_message),
            ("PATCH", message, self._edit_message),
            ("DELETE", message, self._delete_message),
            ("POST", "/channels/{channel}/typing", self._trigger_typing),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
            ("POST", "/webhooks/{application}/{token}", self._follow_up),
            ("PATCH", "/webhooks/{application}/{token}/messages/@original", self._edit_original),
        ]
        return [
            *(web.route(method, API + path, self._endpoint(handler)) for method, path, handler in rest),
            web.get("/socket{slash:/?}", self._socket),
            web.get("/attachments/{id}", self._download),
        ]

    def _endpoint(self, handler):
        async def call(request):
            is_json = request.content_type == "application/json" and await request.read()
            body = await request.json() if is_json else {}
            if request.content_type == "multipart/form-data":
                form = await request.post()
                body = json.loads(form["payload_json"]) | {"file": form["files[0]"]}
            self.requests.append((f"{request.method} {request.path.removeprefix(API)}", body))
            is_bot = not self._revoked and request.headers.get("Authorization") == f"Bot {self.token}"
            if not is_bot and "token" not in request.match_info:
                raise error(401, 0, "401: Unauthorized")
            try:
                result = await handler(request, body)
                response = web.Response(status=204) if result is None else respond(result)
            except Refusal as refusal:
                refusal.response.headers.update(self._limit_headers(request, handler))
                raise
            response.headers.update(self._limit_headers(request, handler))
            return response

        return call

    def _limit_headers(self, request, handler):
        if handler not in (self._create_message, self._edit_message):
            return {}
        now, channel = time.monotonic(), request.match_info["channel"]
        ends_at, used = self._windows[channel]
        if self._throttled_until[channel] > now:
            ends_at, used = self._throttled_until[channel], WRITES
        elif ends_at <= now:
            ends_at, used = now + WINDOW_S, 0
        left = math.ceil((ends_at - now) * 1000) / 1000
        limits = {"Limit": WRITES, "Remaining": WRITES - used, "Bucket": "messages"}
        limits |= {"Reset": round(time.time() + left, 3), "Reset-After": left}
        return {f"X-RateLimit-{name}": str(value) for name, value in limits.items()}

    def _take_turn(self, chat):
        now, (ends_at, used) = time.monotonic(), self._windows[chat.id]
        if ends_at <= now:
            ends_at, used = now + WINDOW_S, 0
        if used == WRITES:
            return ends_at - now
        self._windows[chat.id] = ends_at, used + 1
        return 0

    def _throttled(self, seconds):
        wait = math.ceil(seconds * 1000) / 1000
        body = {"message": "You are being rate limited.", "retry_after": wait, "global": False}
        # Without `Via`, discord.py takes a 429 for a ban by Cloudflare.
        headers = {"Retry-After": str(math.ceil(wait)), "X-RateLimit-Scope": "user", "Via": "1.1 google"}
        return Refusal(429, body, headers), wait

    def _forbidden(self, chat):
        if "guild_id" in self._channels[chat.id]:
            return error(403, 50001, "Missing Access")
        return error(403, 50007, "Cannot send messages to this user")

    async def _download(self, request):
        _, kind, data = self._files[request.match_info["id"]]
        await self._hold_if_slow(data)
        return web.Response(body=data, content_type=kind)

    async def _gateway(self, request, body):
        limit = {"total": 1000, "remaining": 1000 - self.logins, "reset_after": 86_400_000}
        return {"url": self.socket_url, "shards": 1, "session_start_limit": limit | {"max_concurrency": 1}}

    async def _me(self, request, body):
        return user(self.bot)

    async def _application(self, request, body):
        application = {"id": self.bot.id, "name": self.bot.name, "description": "", "icon": None}
        application["flags"] = self.application_flags
        application |= {"bot_public": False, "bot_require_code_grant": False, "verify_key": ""}
        return application | {"owner": user(self.alice)}

    def _chat(self, request):
        if request.match_info["channel"] not in self._channels:
            raise error(404, 10003, "Unknown Channel")
        return Chat(request.match_info["channel"])

    def _message(self, chat, id):
        if not (message := self._messages.get(id)) or message.chat != chat:
            raise error(404, 10008, "Unknown Message")
        return message

    def _post(self, chat, raw, reading, buttons, fields):
        payload = self._new_message(chat, self.bot) | fields
        self._messages[payload["id"]] = message = Message(payload["id"], chat)
        message.show(raw, reading, buttons, payload)
        self._publish("MESSAGE_CREATE", payload)
        return payload

    def _read_edit(self, message, body):
        """What an edit leaves out stays, except `allowed_mentions`, which falls back to allowing all."""
        raw, reading, buttons, fields = read(message.payload | body)
        reading.pings = reading.pings if "content" in body else message.pings
        return raw, reading, buttons, fields | {"edited_timestamp": datetime.now(UTC).isoformat()}

    def _change(self, message, raw, reading, buttons, fields):
        message.show(raw, reading, buttons, message.payload | fields)
        self._publish("MESSAGE_UPDATE", message.payload)
        return message.payload

    async def _get_channel(self, request, body):
        return self._channels[self._chat(request).id]

    async def _create_file_message(self, request, body):
        file = SharedFile(self._chat(request), body["file"].filename, body["file"].file.read())
        if len(file.data) > MAX_UPLOAD:
            raise error(413, 40005, "Request entity too large")

        def post():
            if not body.get("enforce_nonce") or body["nonce"] not in self._nonces:
                self._nonces[body.get("nonce")] = payload = self._new_message(file.chat, self.bot)
                self._messages[payload["id"]] = file
            return self._nonces[body.get("nonce")] | {"content": ""}

        return await self._write(request, "send", file.chat, post)

    async def _create_message(self, request, body):
        if "file" in body:
            return await self._create_file_message(request, body)
        chat, (raw, reading, buttons, fields) = self._chat(request), read(body)
        if (nonce := body.get("nonce")) is not None:
            check_length("nonce", str(nonce), 25)
            fields["nonce"] = nonce
        replied_to = self._authors.get(str((body.get("message_reference") or {}).get("message_id")))
        allowed = body.get("allowed_mentions")
        if replied_to and (allowed is None or allowed.get("replied_user")):
            reading.pings.append(replied_to.id)

        def post():
            if nonce is None or not body.get("enforce_nonce") or nonce not in self._nonces:
                self._nonces[nonce] = self._post(chat, raw, reading, buttons, fields)
            return self._nonces[nonce]

        return await self._write(request, "send", chat, post)

    async def _edit_message(self, request, body):
        message = self._message(self._chat(request), request.match_info["message"])
        content = self._read_edit(message, body)
        return await self._write(request, "edit", message.chat, lambda: self._change(message, *content))

    async def _delete_message(self, request, body):
        message = self._message(self._chat(request), request.match_info["message"])
        del self._messages[message.id]
        self._publish("MESSAGE_DELETE", {"id": message.id, "channel_id": message.chat.id})

    async def _trigger_typing(self, request, body):
        self._typing[self._chat(request)] += 1

    def _reply(self, press, body):
        if not body.get("flags", 0) & EPHEMERAL:
            return self._post(press.chat, *read(body))
        _, reading, _, fields = read(body)
        press.notices.append(reading.text)
        return self._new_message(press.chat, self.bot) | fields | {"flags": EPHEMERAL}

    def _update_pressed(self, press, body):
        message = self._message(press.chat, press.payload["message"]["id"])
        return self._change(message, *self._read_edit(message, body))

    async def _callback(self, request, body):
        press = self._presses.get(request.match_info["token"])
        if press and press.answered:
            raise error(400, 40060, "Interaction has already been acknowledged.")
        if not press or press.id != request.match_info["id"] or time.monotonic() > press.at + 3:
            raise error(404, 10062, "Unknown interaction")
        if body.get("type") not in (REPLY, DEFERRED_REPLY, DEFERRED_UPDATE, UPDATE):
            raise error(400, 50035, "Invalid Form Body", violation=True)
        if body["type"] in (REPLY, UPDATE):
            (self._reply if body["type"] == REPLY else self._update_pressed)(press, body.get("data", {}))
        self._callbacks[press], press.answered = body, True
        return {"interaction": {"id": press.id, "type": 3}} if "with_response" in request.query else None

    def _answered_press(self, request):
        press = self._presses.get(request.match_info["token"])
        if not press or not press.answered or request.match_info["application"] != self.bot.id:
            raise error(404, 10015, "Unknown Webhook")
        return press

    async def _follow_up(self, request, body):
        return self._reply(self._answered_press(request), body)

    async def _edit_original(self, request, body):
        callback = self._callbacks[press := self._answered_press(request)]
        if callback["type"] in (DEFERRED_UPDATE, UPDATE):
            return self._update_pressed(press, body)
        return self._reply(press, callback.get("data", {}) | body)
