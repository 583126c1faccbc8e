"""Telegram's Bot API with long polling, for a bot whose privacy mode is off."""

import asyncio
import json
import math
import re
import time
from collections import defaultdict
from contextlib import suppress

from aiohttp import web

from .base import (
    Chat,
    Connection,
    Event,
    Message,
    Person,
    Platform,
    Refusal,
    SharedFile,
    forever,
    on_loop,
    respond,
)
from .markup import BadMarkup, detect_entities, parse_telegram_html, read_entities, units

MAX_ENTITIES = 100
MAX_DOWNLOAD = 20 * 2**20


def error(status, description, **more):
    return Refusal(status, {"ok": False, "error_code": status, "description": description} | more)


def bad_request(reason, violation=True):
    refusal = error(400, f"Bad Request: {reason}")
    refusal.violation = reason if violation else None
    return refusal


def structured(body, name):
    """A form carries lists and objects as JSON text."""
    return json.loads(value) if isinstance(value := body.get(name), str) else value


def user(person):
    return {"id": int(person.id), "is_bot": person.is_bot, "first_name": person.name, "username": person.name}


class Telegram(Platform):
    token = "7000000001:stand-in-telegram-token"
    bot = Person("7000000001", "keeper_bot", is_bot=True)
    other_bot = Person("7000000002", "other_bot", is_bot=True)
    alice = Person("5000000001", "alice")
    bob = Person("5000000002", "bob")
    stranger = Person("5000000003", "stranger")

    def __init__(self):
        super().__init__()
        self._chats, self._topics, self._presses = {}, {}, {}
        self._updates, self._repeats, self._confirmed, self._allowed = {}, set(), set(), []
        self._update_ids = iter(range(400_000_001, 2**31))
        self._poll_faults = []
        self._group_writes, self._stragglers = defaultdict(list), []
        for person in (self.alice, self.bob, self.stranger, self.other_bot):
            self._chats[person.id] = {"id": int(person.id), "type": "private", "first_name": person.name}

    @property
    def settings(self):
        return {"type": "telegram", "token": self.token, "api_url": self.url}

    def direct(self, person):
        return Chat(person.id)

    @on_loop
    def group(self):
        id = -1002000000000 - next(self._numbers)
        self._chats[str(id)] = {"id": id, "type": "supergroup", "title": "Team"}
        return Chat(str(id))

    @on_loop
    def thread(self, group, event=None):
        self._chats[group.id]["is_forum"] = True
        opening = self._new_message(group, self.alice)
        topic = Chat(group.id, str(opening["message_id"]))
        self._topics[topic] = opening | {"forum_topic_created": {"name": "Topic", "icon_color": 7322096}}
        return topic

    @on_loop
    def say(self, chat, person, text, mention=False, image=None, file=None, reply_to=None, fields=None):
        if mention and text.startswith("/"):
            command, space, rest = text.partition(" ")
            text = f"{command}@{self.bot.name}{space}{rest}"
        elif mention:
            text = f"@{self.bot.name} {text}".strip()
        message = self._new_message(chat, person) | (fields or {})
        if image:
            sizes = [(b"a thumbnail", 90), (image, 1280)]
            message["photo"] = [self._keep(data) | {"width": side, "height": side} for data, side in sizes]
        elif file:
            message["document"] = self._keep(file[2]) | {"file_name": file[0], "mime_type": file[1]}
        names = ("caption", "caption_entities") if image or file else ("text", "entities")
        values = (text, detect_entities(text))
        message |= {name: value for name, value in zip(names, values, strict=True) if value}
        if reply_to:
            replied = reply_to.payload.get("message", reply_to.payload)
            message["reply_to_message"] = {
                key: value for key, value in replied.items() if key != "reply_to_message"
            }
            if chat.id.startswith("-"):
                # A supergroup numbers chains of replies like topics, but without `is_topic_message`.
                message.setdefault("message_thread_id", int(reply_to.id))
        return self._publish(str(message["message_id"]), chat, person, "message", message)

    @on_loop
    def speak(self, chat, person, audio=b"OggS\0"):
        voice = self._keep(audio) | {"duration": 2, "mime_type": "audio/ogg"}
        message = self._new_message(chat, person) | {"voice": voice}
        return self._publish(str(message["message_id"]), chat, person, "message", message)

    def forward(self, chat, person, author, text):
        origin = {"type": "user", "sender_user": user(author), "date": 1}
        return self.say(chat, person, text, fields={"forward_origin": origin})

    @on_loop
    def album(self, chat, person, caption, images):
        """Only the first part has the caption. The others arrive just after a poll has returned it.

        A second call adds to the same album.
        """
        parts = [
            self._new_message(chat, person)
            | {"media_group_id": "1", "photo": [self._keep(image) | {"width": 9, "height": 9}]}
            for image in images
        ]
        if caption:
            parts[0] |= {"caption": caption, "caption_entities": detect_entities(caption)}
        first, *self._stragglers = [{"update_id": next(self._update_ids), "message": part} for part in parts]
        self._enqueue(first)
        return Event(str(parts[0]["message_id"]), chat, person, first)

    def fail_next_poll(self):
        self._poll_faults.append(error(502, "Bad Gateway"))

    @on_loop
    def press(self, message, label, person):
        id = str(4_000_000_000_000 + next(self._numbers))
        query = {"id": id, "from": user(person), "message": message.payload, "chat_instance": message.chat.id}
        query["data"] = message.actions[label]["callback_data"]
        self._presses[id] = self._publish(id, message.chat, person, "callback_query", query)
        return self._presses[id]

    def acknowledged(self, event):
        return event.payload["update_id"] in self._confirmed

    @on_loop
    def redeliver(self, event):
        """The next poll gets the update whatever its offset, as if the confirmation had been lost."""
        self._repeats.add(id := event.payload["update_id"])
        self._confirmed.discard(id)
        self._enqueue(event.payload)

    def _new_message(self, chat, person):
        message = {"message_id": next(self._numbers), "from": user(person), "date": int(time.time())}
        message["chat"] = self._chats[chat.id]
        if chat.thread:
            message |= {"message_thread_id": int(chat.thread), "is_topic_message": True}
            message["reply_to_message"] = self._topics[chat]
        return message

    def _keep(self, data):
        self._files[id := f"file_{next(self._numbers)}"] = data
        return {"file_id": id, "file_unique_id": f"unique_{id}", "file_size": len(data)}

    def _publish(self, id, chat, person, kind, content):
        event = Event(id, chat, person, {"update_id": next(self._update_ids), kind: content})
        if not self._allowed or kind in self._allowed:
            self._enqueue(event.payload)
        return event

    def _enqueue(self, update):
        self._updates[update["update_id"]] = update
        for poll in self._listening():
            poll.send("update")

    def _routes(self):
        return [
            web.route("*", "/bot{token}/{method}", self._call),
            web.get("/file/bot{token}/files/{id}", self._download),
        ]

    def _throttled(self, seconds):
        wait = math.ceil(seconds)
        body = {"ok": False, "error_code": 429, "description": f"Too Many Requests: retry after {wait}"}
        return Refusal(429, body | {"parameters": {"retry_after": wait}}, {"Retry-After": str(wait)}), wait

    def _forbidden(self, chat):
        how = "kicked from the supergroup chat" if chat.id.startswith("-") else "blocked by the user"
        return error(403, f"Forbidden: bot was {how}")

    def _take_turn(self, chat):
        now, writes = time.monotonic(), self._group_writes[chat.id]
        if len(writes) >= 20 and now < writes[-20] + 60:
            return writes[-20] + 60 - now
        if not (wait := super()._take_turn(chat)) and chat.id.startswith("-"):
            writes.append(now)
        return wait

    def _authorize(self, request):
        if self._revoked or request.match_info["token"] != self.token:
            raise error(401, "Unauthorized")

    async def _download(self, request):
        self._authorize(request)
        if (data := self._files.get(request.match_info["id"])) is None:
            raise error(404, "Not Found")
        await self._hold_if_slow(data)
        return web.Response(body=data)

    async def _call(self, request):
        is_json = request.content_type == "application/json" and request.can_read_body
        body = {**request.query, **await (request.json() if is_json else request.post())}
        self.requests.append((method := request.match_info["method"], body))
        self._authorize(request)
        handler = {
            "getme": self._get_me,
            "getupdates": self._get_updates,
            "sendmessage": self._send_message,
            "senddocument": self._send_document,
            "editmessagetext": self._edit_message,
            "editmessagereplymarkup": self._edit_message,
            "deletemessage": self._delete_message,
            "sendchataction": self._send_chat_action,
            "answercallbackquery": self._answer_callback_query,
            "getfile": self._get_file,
            "setmycommands": self._set_my_commands,
            "deletewebhook": self._delete_webhook,
        }.get(method.lower())
        if not handler:
            raise error(404, "Not Found")
        return respond({"ok": True, "result": await handler(request, body)})

    async def _get_me(self, request, body):
        self.logins += 1
        return user(self.bot) | {"can_join_groups": True, "can_read_all_group_messages": True}

    async def _get_updates(self, request, body):
        if self._poll_faults:
            raise self._poll_faults.pop()
        if (allowed := structured(body, "allowed_updates")) is not None:
            self._allowed = allowed
        ids, offset = sorted(self._updates.keys() - self._repeats), int(body.get("offset") or 0)
        for id in ids[:offset] if offset < 0 else [id for id in ids if id < offset]:
            self._confirmed.add(id)
            del self._updates[id]
        for rival in self._listening():
            rival.close(409)
        if not self._updates:
            await self._wait_for_update(request, float(body.get("timeout") or 0))
        ids = sorted(self._updates)[: int(body.get("limit") or 100)]
        self._repeats -= set(ids)
        while ids and self._stragglers:
            self._enqueue(self._stragglers.pop(0))
        return [self._updates[id] for id in ids]

    async def _wait_for_update(self, request, seconds):
        self._open.append(poll := Connection(request, ready=True))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    if await poll.outbox.get() == 409:
                        raise error(409, "Conflict: terminated by other getUpdates request")
            if poll.silent:
                await forever()
        finally:
            self._open.remove(poll)

    def _chat(self, body):
        thread = body.get("message_thread_id")
        chat = Chat(str(body.get("chat_id")), str(thread) if thread else None)
        if chat.id not in self._chats:
            raise bad_request("chat not found", violation=False)
        if chat.thread and chat not in self._topics:
            raise bad_request("message thread not found", violation=False)
        return chat

    def _message(self, body, verb):
        message = self._messages.get(str(body.get("message_id")))
        if not message or message.chat.id != self._chat(body).id:
            raise bad_request(f"message to {verb} not found", violation=False)
        return message

    def _read(self, body):
        """The reading of a text, and the text's fields in the API's message."""
        text, entities = str(body.get("text", "")), structured(body, "entities") or []
        try:
            text.encode()
            if (mode := (body.get("parse_mode") or "").lower()) == "html":
                text, entities = parse_telegram_html(text)
            elif mode:
                raise bad_request("unsupported parse_mode")
            if len(entities) > MAX_ENTITIES:
                self.violations.append(f"{len(entities)} entities, of which {MAX_ENTITIES} are honoured")
            entities = entities[:MAX_ENTITIES] + detect_entities(text, entities[:MAX_ENTITIES])
            reading = read_entities(text, entities)
        except UnicodeError:
            raise bad_request("text must be encoded in UTF-8") from None
        except BadMarkup as problem:
            raise bad_request(f"can't parse entities: {problem}") from None
        if not reading.text:
            raise bad_request("message text is empty")
        if units(reading.text) > 4096:
            raise bad_request("MESSAGE_TOO_LONG" if "message_id" in body else "message is too long")
        return reading, {"text": text} | ({"entities": entities} if entities else {})

    def _keyboard(self, body):
        """The buttons by label, and their field in the API's message."""
        rows = (structured(body, "reply_markup") or {}).get("inline_keyboard", [])
        buttons = [(button.get("text"), button) for row in rows for button in row]
        for label, button in buttons:
            if not label or not (button.get("callback_data") or button.get("url")):
                raise bad_request("can't parse inline keyboard button")
            if len(button.get("callback_data", "").encode()) > 64:
                raise bad_request("BUTTON_DATA_INVALID")
        return buttons, {"reply_markup": {"inline_keyboard": rows}} if buttons else {}

    async def _send_message(self, request, body):
        chat, (reading, text), (buttons, keyboard) = self._chat(body), self._read(body), self._keyboard(body)

        def post():
            payload = self._new_message(chat, self.bot) | text | keyboard
            message = Message(str(payload["message_id"]), chat)
            message.show(body["text"], reading, buttons, payload)
            self._messages[message.id] = message
            return payload

        return await self._write(request, "send", chat, post)

    async def _send_document(self, request, body):
        file = SharedFile(self._chat(body), body["document"].filename, body["document"].file.read())
        if not file.data:
            raise bad_request("file must be non-empty", violation=False)

        def post():
            payload = self._new_message(file.chat, self.bot)
            self._messages[str(payload["message_id"])] = file
            return payload | {"document": self._keep(file.data) | {"file_name": file.name}}

        return await self._write(request, "send", file.chat, post)

    async def _edit_message(self, request, body):
        message, (buttons, keyboard) = self._message(body, "edit"), self._keyboard(body)
        # An edit that names no keyboard removes the one that was there.
        payload = {key: value for key, value in message.payload.items() if key != "reply_markup"} | keyboard
        raw, reading = message.raw, message
        if request.match_info["method"].lower() == "editmessagetext":
            (reading, text), raw = self._read(body), body["text"]
            payload.pop("entities", None)
            payload |= text

        def edit():
            if payload == message.payload:
                raise bad_request("message is not modified: content and markup are the same", violation=False)
            message.show(raw, reading, buttons, payload | {"edit_date": int(time.time())})
            return message.payload

        return await self._write(request, "edit", message.chat, edit)

    async def _delete_message(self, request, body):
        del self._messages[self._message(body, "delete").id]
        return True

    async def _send_chat_action(self, request, body):
        if not body.get("action"):
            raise bad_request("wrong parameter action in request")
        self._typing[self._chat(body)] += 1
        return True

    async def _answer_callback_query(self, request, body):
        press = self._presses.get(body.get("callback_query_id"))
        if not press or press.answered:
            reason = "query is too old and response timeout expired or query ID is invalid"
            raise bad_request(reason, violation=False)
        if units(text := body.get("text") or "") > 200:
            raise bad_request("MESSAGE_TOO_LONG")
        press.notices += [text] if text else []
        press.answered = True
        return True

    async def _get_file(self, request, body):
        if (data := self._files.get(id := body.get("file_id"))) is None:
            raise bad_request("invalid file_id")
        if len(data) > MAX_DOWNLOAD:
            raise bad_request("file is too big", violation=False)
        file = {"file_id": id, "file_unique_id": f"unique_{id}", "file_size": len(data)}
        return file | {"file_path": f"files/{id}"}

    async def _set_my_commands(self, request, body):
        for command in structured(body, "commands") or []:
            if not re.fullmatch(r"/?[a-z0-9_]{1,32}", command["command"]):
                raise bad_request("BOT_COMMAND_INVALID")
            if not 0 < len(command["description"]) <= 256:
                raise bad_request("BOT_COMMAND_DESCRIPTION_INVALID")
        return True

    async def _delete_webhook(self, request, body):
        if structured(body, "drop_pending_updates"):
            self._updates.clear()
        return True
