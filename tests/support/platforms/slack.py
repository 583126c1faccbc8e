"""Slack's Web API and Socket Mode."""

import html
import json
import math
import time
import uuid
from dataclasses import dataclass

from aiohttp import web

from .base import Chat, Connection, Event, Message, Person, Platform, Refusal, SharedFile, on_loop, respond
from .markup import (
    BadMarkup,
    Reading,
    read_mrkdwn,
    read_rich_text,
    read_slack_markdown,
    slack_pings,
    unescape_slack,
)

TEAM, APP = "T0000TEAM", "A00000APP"
FORM_ONLY = {"users.info", "reactions.get"}


def error(code, violation=None):
    """Slack refuses with status 200."""
    body = {"ok": False, "error": code}
    body |= {"response_metadata": {"messages": [f"[ERROR] {violation}"]}} if violation else {}
    return Refusal(200, body, violation=violation and f"{code}: {violation}")


def is_on(value):
    return value in (True, "1", "true", "True")


def within(limit, text, name):
    if not 0 < len(text) <= limit:
        raise BadMarkup(f"{name} must have 1 to {limit} characters, not {len(text)}")
    return text


def read_text_object(text, reading):
    reading.new_line()
    if text["type"] == "mrkdwn":
        read_mrkdwn(within(3000, text["text"], "text"), reading, link_names=not text.get("verbatim"))
    else:
        reading.add(within(3000, text["text"], "text"))


def read_buttons(block, elements):
    ids = [within(255, element["action_id"], "action_id") for element in elements if "action_id" in element]
    if len(set(ids)) < len(ids) or not 0 < len(elements) <= 25:
        raise BadMarkup("a block takes 1 to 25 elements, each with an action_id of its own")
    for button in (element for element in elements if element["type"] == "button"):
        within(2000, button.get("value", "-"), "value")
        if button["text"]["type"] != "plain_text":
            raise BadMarkup("a label must be plain_text")
        action = {"action_id": "auto", "block_id": block.get("block_id", "auto")} | button
        yield within(75, button["text"]["text"], "label"), action


def read_blocks(blocks, reading):
    """Returns the buttons."""
    if len(blocks) > 50 or sum(len(block["text"]) for block in blocks if block["type"] == "markdown") > 12000:
        raise BadMarkup("a message takes 50 blocks and 12000 characters of markdown")
    buttons = []
    for block in blocks:
        match block["type"]:
            case "section" | "header":
                for text in block.get("fields") or [block["text"]]:
                    read_text_object(text, reading)
                buttons += read_buttons(block, [block["accessory"]]) if "accessory" in block else []
            case "context":
                for text in block["elements"]:
                    read_text_object(text, reading)
            case "markdown":
                read_slack_markdown(within(12000, block["text"], "text"), reading)
            case "rich_text":
                read_rich_text(block, reading)
            case "actions":
                buttons += read_buttons(block, block["elements"])
            case kind if kind != "divider":
                raise BadMarkup(f"unsupported type: {kind}")
    return buttons


def read(body):
    """A post's source, its reading, its buttons, and its fields in the API's message."""
    text, blocks, reading = body.get("text") or "", body.get("blocks") or [], Reading()
    link_names = is_on(body.get("link_names")) or body.get("parse") == "full"
    if markdown := body.get("markdown_text"):
        if text or blocks:
            raise error("markdown_text_conflict", "markdown_text came with text or blocks")
        if len(markdown) > 12000:
            raise error("msg_too_long", f"markdown_text of {len(markdown)} characters")
        blocks = [{"type": "markdown", "text": markdown}]
    try:
        blocks = json.loads(blocks) if isinstance(blocks, str) else blocks
        buttons = read_blocks(blocks, reading)
    except (BadMarkup, KeyError, TypeError, ValueError) as problem:
        raise error("invalid_blocks", repr(problem)) from None
    if blocks:
        reading.pings += slack_pings(text, link_names)
        fields = {"text": text or reading.text, "blocks": blocks}
        return markdown or json.dumps(blocks, ensure_ascii=False), reading, buttons, fields
    if not text.strip():
        raise error("no_text", "an empty message")
    if len(text) > 40000:
        raise error("msg_too_long", f"text of {len(text)} characters")
    if is_on(body.get("mrkdwn", True)):
        read_mrkdwn(text, reading, link_names)
    else:
        reading = Reading(unescape_slack(text), pings=slack_pings(text, link_names))
    return text, reading, buttons, {"text": text}


@dataclass(eq=False)
class Envelope:
    kind: str
    payload: dict
    event: Event | None
    attempts: int = 0
    socket: Connection | None = None


class Slack(Platform):
    token, app_token = "xoxb-stand-in", "xapp-stand-in"
    bot = Person("U000KEEPER", "turnkeeper", is_bot=True)
    other_bot = Person("U0OTHERBOT", "other_bot", is_bot=True)
    alice = Person("U0000ALICE", "alice")
    bob = Person("U000000BOB", "bob")
    stranger = Person("U0STRANGER", "stranger")
    ping_interval = 5
    may_read_files = True

    def __init__(self):
        super().__init__()
        self._people = {p.id: p for p in (self.bot, self.other_bot, self.alice, self.bob, self.stranger)}
        self._channels = {self.direct(person).id for person in self._people.values()}
        self._posts, self._reactions, self._tickets = {}, set(), set()
        self._not_joined, self._uploads = set(), {}
        self._sent, self._envelopes, self._unacknowledged, self._interactions = {}, {}, [], {}

    @property
    def settings(self):
        tokens = {"token": self.token, "app_token": self.app_token}
        return {"type": "slack", **tokens, "api_url": f"{self.url}/api"}

    def direct(self, person):
        return Chat("D" + person.id[1:])

    @on_loop
    def group(self, joined=True):
        self._channels.add(id := f"C{next(self._numbers):09}")
        if not joined:
            self._not_joined.add(id)
        return Chat(id)

    @on_loop
    def thread(self, group, event=None):
        if event:
            return Chat(group.id, event.chat.thread or event.id)
        return Chat(group.id, self._new_message(group, self.alice)["ts"])

    @on_loop
    def say(self, chat, person, text, mention=False, image=None, file=None, reply_to=None, fields=None):
        """A reply goes to the thread of `reply_to`, which the event's `chat` then names."""
        if reply_to:
            chat = Chat(chat.id, reply_to.chat.thread or reply_to.id)
        text = html.escape(text, quote=False)
        message = self._new_message(chat, person)
        message |= fields or {}
        message["text"] = f"<@{self.bot.id}> {text}".strip() if mention else text
        if file := ("image.png", "image/png", image) if image else file:
            self._files[id := f"F{next(self._numbers):09}"] = file
            shared = {"id": id, "name": file[0], "mimetype": file[1], "size": len(file[2]), "mode": "hosted"}
            shared |= dict.fromkeys(["url_private", "url_private_download"], f"{self.url}/files-pri/{id}")
            shared |= {"subtype": "slack_audio"} if file[0].startswith("audio_message") else {}
            message |= {"subtype": "file_share", "files": [shared]}
        event = Event(message["ts"], chat, person, message)
        self._publish(chat, message, event)
        if mention and not chat.id.startswith("D"):
            self._publish(chat, message | {"type": "app_mention"}, event)
        return event

    def speak(self, chat, person, audio=b"\0\0\0\x1cftypiso5"):
        return self.say(chat, person, "", file=("audio_message.mp4", "video/mp4", audio))

    def forward(self, chat, person, author, text):
        shared = {"is_share": True, "author_name": author.name, "text": html.escape(text, quote=False)}
        return self.say(chat, person, "", fields={"attachments": [shared]})

    @on_loop
    def slash(self, chat, person, command, text=""):
        payload = {"command": command, "text": html.escape(text, quote=False), "team_id": TEAM}
        payload |= {"user_id": person.id, "user_name": person.name, "channel_id": chat.id}
        payload["channel_name"] = "directmessage" if chat.id.startswith("D") else "team"
        return self._interact("slash_commands", chat, person, payload)

    @on_loop
    def press(self, message, label, person):
        chat = message.chat
        container = {"type": "message", "message_ts": message.id, "channel_id": chat.id}
        payload = {
            "type": "block_actions",
            "user": {"id": person.id, "username": person.name, "name": person.name, "team_id": TEAM},
            "team": {"id": TEAM},
            "channel": {"id": chat.id, "name": "directmessage" if chat.id.startswith("D") else "team"},
            "container": container | ({"thread_ts": chat.thread} if chat.thread else {}),
            "message": message.payload,
            "actions": [message.actions[label] | {"action_ts": self._timestamp()}],
        }
        return self._interact("interactive", chat, person, payload)

    @on_loop
    def acknowledged(self, event):
        return not any(envelope.event is event for envelope in self._unacknowledged)

    @on_loop
    def redeliver(self, event):
        for envelope in self._envelopes[event]:
            self._deliver(envelope)

    @on_loop
    def ask_to_reconnect(self):
        for socket in self._listening():
            socket.send({"type": "disconnect", "reason": "refresh_requested", "debug_info": {}})
            socket.ready = False
            self._loop.call_later(10, socket.close, 1001)

    def _timestamp(self):
        return f"{int(time.time())}.{next(self._numbers):06}"

    def _new_message(self, chat, person):
        message = {"type": "message", "user": person.id, "ts": self._timestamp(), "team": TEAM}
        message |= {"bot_id": "B" + person.id[1:]} if person.is_bot else {}
        message |= {"thread_ts": chat.thread} if chat.thread else {}
        if parent := self._posts.get((chat.id, chat.thread)):
            message["parent_user_id"] = parent["user"]
        self._posts[chat.id, message["ts"]] = message
        return message

    def _publish(self, chat, content, event=None):
        content = content | {"channel": chat.id, "event_ts": content["ts"]}
        if content["type"] == "message":
            content["channel_type"] = "im" if chat.id.startswith("D") else "channel"
        payload = {"type": "event_callback", "team_id": TEAM, "api_app_id": APP, "event": content}
        payload |= {"event_id": f"Ev{next(self._numbers):09}", "event_time": int(time.time())}
        payload["authorizations"] = [{"team_id": TEAM, "user_id": self.bot.id, "is_bot": True}]
        self._enclose("events_api", payload, event)

    def _interact(self, kind, chat, person, payload):
        id = self._timestamp()
        payload |= {"api_app_id": APP, "trigger_id": id, "response_url": f"{self.url}/respond/{id}"}
        self._interactions[id] = event = Event(id, chat, person, payload)
        self._enclose(kind, payload, event)
        return event

    def _enclose(self, kind, payload, event):
        self._envelopes.setdefault(event, []).append(envelope := Envelope(kind, payload, event))
        self._deliver(envelope)

    def _deliver(self, envelope):
        if envelope not in self._unacknowledged:
            self._unacknowledged.append(envelope)
        self._sent[id := str(uuid.uuid4())] = envelope
        frame = {"envelope_id": id, "type": envelope.kind, "payload": envelope.payload}
        frame["accepts_response_payload"] = envelope.kind == "slash_commands"
        if envelope.kind == "events_api":
            frame |= {"retry_attempt": envelope.attempts, "retry_reason": "timeout" * bool(envelope.attempts)}
        envelope.attempts += 1
        if sockets := self._listening():
            envelope.socket = sockets[len(self._sent) % len(sockets)]
            envelope.socket.send(frame)

    def _retry(self, _socket=None):
        """Only events are retried: a lost press or command shows its person an error instead."""
        for envelope in self._unacknowledged:
            if envelope.kind == "events_api" and (live := self._listening()) and envelope.socket not in live:
                self._deliver(envelope)

    async def _socket(self, request):
        if self._revoked or request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        return await self._serve_socket(request, self._greet, self._receive, self._retry)

    def _greet(self, socket):
        socket.send({"type": "hello", "num_connections": len(self._open), "connection_info": {"app_id": APP}})
        socket.ready = True
        self._retry()
        self._loop.call_later(self.ping_interval, self._ping, socket)

    def _ping(self, socket):
        if socket in self._open:
            socket.send(b"ping")
            self._loop.call_later(self.ping_interval, self._ping, socket)

    def _receive(self, socket, frame):
        if (envelope := self._sent.get(frame.get("envelope_id"))) not in self._unacknowledged:
            return
        if envelope.kind == "slash_commands" and frame.get("payload"):
            envelope.event.notices.append(read(frame["payload"])[1].text)
        if envelope.event:
            envelope.event.answered = True
        self._unacknowledged.remove(envelope)

    def _routes(self):
        return [
            web.route("*", "/api/{method}", self._call),
            web.get("/socket", self._socket),
            web.get("/files-pri/{id}", self._download),
            web.post("/upload/{id}", self._receive_upload),
            web.post("/respond/{id}", self._respond),
        ]

    def _throttled(self, seconds):
        wait = math.ceil(seconds)
        return Refusal(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": str(wait)}), wait

    def _forbidden(self, chat):
        return error("channel_not_found" if chat.id.startswith("D") else "not_in_channel")

    async def _download(self, request):
        is_bot = not self._revoked and request.headers.get("Authorization") == f"Bearer {self.token}"
        if not (is_bot and self.may_read_files):
            return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
        _, kind, data = self._files[request.match_info["id"]]
        await self._hold_if_slow(data)
        return web.Response(body=data, content_type=kind)

    async def _begin_upload(self, request, body):
        self._uploads[id := f"F{next(self._numbers):09}"] = body["filename"], int(body["length"]), None
        return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}

    async def _receive_upload(self, request):
        name, length, _ = self._uploads[id := request.match_info["id"]]
        if request.content_type == "multipart/form-data":
            [data] = (part.file.read() for part in (await request.post()).values())
        else:
            data = await request.read()
        self._uploads[id] = name, length, data
        return web.Response(text=f"OK - {len(data)}")

    async def _complete_upload(self, request, body):
        chat, [listed] = self._chat(body["channel_id"], body.get("thread_ts")), json.loads(body["files"])
        name, length, data = self._uploads.pop(listed["id"])
        if data is None or len(data) != length:
            raise error("file_not_found", "the upload is not whole")

        def post():
            self._messages[self._timestamp()] = SharedFile(chat, name, data)
            return {"files": [{"id": listed["id"], "title": name}]}

        return await self._write(request, "send", chat, post)

    async def _respond(self, request):
        event, body = self._interactions[request.match_info["id"]], await request.json()
        self.requests.append(("response_url", body))
        pressed = self._messages.get(event.payload.get("message", {}).get("ts"))
        if pressed and is_on(body.get("delete_original")):
            del self._messages[pressed.id]
        elif pressed and is_on(body.get("replace_original", True)):
            self._change(pressed, *read(body))
        elif body.get("response_type") == "in_channel":
            self._post(Chat(event.chat.id, body.get("thread_ts")), *read(body))
        else:
            event.notices.append(read(body)[1].text)
        return respond({"ok": True})

    async def _call(self, request):
        method = request.match_info["method"]
        body = {**request.query, **await request.post()}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ") or body.get("token")
        if request.content_type == "application/json" and method not in FORM_ONLY and await request.read():
            body |= await request.json()
        self.requests.append((method, body))
        handler = {
            "auth.test": self._auth_test,
            "apps.connections.open": self._open_connection,
            "chat.postMessage": self._post_message,
            "chat.update": self._update,
            "chat.delete": self._delete,
            "chat.postEphemeral": self._post_ephemeral,
            "conversations.history": self._history,
            "conversations.replies": self._replies,
            "files.getUploadURLExternal": self._begin_upload,
            "files.completeUploadExternal": self._complete_upload,
            "users.info": self._user_info,
            "reactions.add": self._add_reaction,
            "reactions.remove": self._remove_reaction,
            "assistant.threads.setStatus": self._set_status,
        }.get(method)
        if not handler:
            raise error("unknown_method")
        if self._revoked or token not in (self.token, self.app_token):
            raise error("invalid_auth" if token else "not_authed")
        if (token == self.app_token) != (method == "apps.connections.open"):
            raise error("not_allowed_token_type")
        return respond({"ok": True} | await handler(request, body))

    async def _history(self, request, body):
        self._chat(body.get("channel"))
        return {"messages": []}

    async def _auth_test(self, request, body):
        self.logins += 1
        return {"user": self.bot.name, "user_id": self.bot.id, "bot_id": "B000KEEPER", "team_id": TEAM}

    async def _open_connection(self, request, body):
        self._tickets.add(ticket := str(uuid.uuid4()))
        return {"url": f"{self.socket_url}?ticket={ticket}&app_id={APP}"}

    def _chat(self, channel, thread=None):
        if channel in self._people:
            channel = self.direct(self._people[channel]).id
        if channel not in self._channels:
            raise error("channel_not_found")
        if channel in self._not_joined:
            raise error("not_in_channel")
        return Chat(channel, thread if (channel, thread) in self._posts else None)

    def _message(self, body):
        if not (message := self._messages.get(body.get("ts"))) or message.chat.id != body.get("channel"):
            raise error("message_not_found")
        return message

    def _post(self, chat, raw, reading, buttons, fields):
        payload = self._new_message(chat, self.bot) | fields
        self._messages[payload["ts"]] = message = Message(payload["ts"], chat)
        message.show(raw, reading, buttons, payload)
        self._publish(chat, payload)
        return {"channel": chat.id, "ts": message.id, "message": payload}

    def _change(self, message, raw, reading, buttons, fields):
        before = message.payload
        message.show(raw, reading, buttons, self._posts[message.chat.id, message.id] | fields)
        self._publish_change(message, "message_changed", message=message.payload, previous_message=before)
        return {"channel": message.chat.id, "ts": message.id, "text": fields["text"]}

    def _publish_change(self, changed, subtype, **fields):
        change = {"type": "message", "subtype": subtype, "hidden": True, "ts": self._timestamp()}
        self._publish(changed.chat, change | fields)

    async def _post_message(self, request, body):
        chat, content = self._chat(body.get("channel"), body.get("thread_ts")), read(body)
        return await self._write(request, "send", chat, lambda: self._post(chat, *content))

    async def _update(self, request, body):
        message, content = self._message(body), read(body)
        if (size := len((body.get("text") or "").encode())) > 4000:
            raise error("msg_too_long", f"an update's text of {size} bytes")
        return await self._write(request, "edit", message.chat, lambda: self._change(message, *content))

    async def _delete(self, request, body):
        message = self._messages.pop(self._message(body).id)
        self._publish_change(message, "message_deleted", deleted_ts=message.id)
        return {"channel": message.chat.id, "ts": message.id}

    async def _post_ephemeral(self, request, body):
        chat, text = self._chat(body.get("channel")), read(body)[1].text
        if body.get("user") not in self._people:
            raise error("user_not_in_channel")
        theirs = [e for e in self._envelopes if e and (e.person.id, e.chat.id) == (body["user"], chat.id)]
        for event in theirs[-1:]:
            event.notices.append(text)
        return {"message_ts": self._timestamp()}

    async def _replies(self, request, body):
        """Oldest first, in small pages, as an app with a low rate limit gets them."""
        chat, start = self._chat(body["channel"], body["ts"]), int(body.get("cursor", 0))
        posts = [
            self._messages[ts].payload if ts in self._messages else post
            for (channel, ts), post in self._posts.items()
            if channel == chat.id
            and body["ts"] in (ts, post.get("thread_ts"))
            and ts < body.get("latest", "9")
            if post["user"] != self.bot.id or ts in self._messages
        ]
        more = start + 15 < len(posts)
        cursor = {"next_cursor": str(start + 15) if more else ""}
        return {"messages": posts[start : start + 15], "has_more": more, "response_metadata": cursor}

    async def _user_info(self, request, body):
        if not (person := self._people.get(body.get("user"))):
            raise error("user_not_found")
        user = {"id": person.id, "name": person.name, "real_name": person.name, "is_bot": person.is_bot}
        return {"user": user | {"profile": {"display_name": person.name, "real_name": person.name}}}

    def _reaction(self, body):
        if (post := (body.get("channel"), body.get("timestamp"))) not in self._posts:
            raise error("message_not_found")
        return *post, body.get("name")

    async def _add_reaction(self, request, body):
        channel, ts, _ = reaction = self._reaction(body)
        if reaction in self._reactions:
            raise error("already_reacted")
        self._reactions.add(reaction)
        # A top-level post also heads the thread under it.
        self._typing.update([Chat(channel, self._posts[channel, ts].get("thread_ts")), Chat(channel, ts)])
        return {}

    async def _remove_reaction(self, request, body):
        if (reaction := self._reaction(body)) not in self._reactions:
            raise error("no_reaction")
        self._reactions.remove(reaction)
        return {}

    async def _set_status(self, request, body):
        if not (chat := self._chat(body.get("channel_id"), body.get("thread_ts"))).thread:
            raise error("invalid_thread_ts")
        self._typing[chat] += bool(body.get("status"))
        return {}
