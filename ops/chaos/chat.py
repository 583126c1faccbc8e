"""As much of Telegram's Bot API as a direct chat needs. It keeps an update until it is acknowledged."""

import asyncio
import random
import time
from contextlib import suppress
from itertools import count, islice

import msgspec
from aiohttp import web

from ops.chaos.record import Json, Record

CHANNEL, BOT, TOKEN = "tg", 7, "7:stand-in"


class Telegram:
    def __init__(self, record: Record, seed: int) -> None:
        self._record = record
        self._random = random.Random(seed)
        self._ids = count(1)
        self._updates: dict[int, Json] = {}
        self._news = asyncio.Event()

    def say(self, session: str, text: str) -> str:
        """Gives the id that the message will have in the session."""
        person = {"id": int(session.partition(":")[2]), "first_name": "Ada"}
        number = next(self._ids)
        message = {"from": person | {"is_bot": False}, "chat": person | {"type": "private"}, "text": text}
        message |= {"message_id": number, "date": int(time.time())}  # type: ignore[dict-item]
        self._updates[number] = {"update_id": number, "message": message}
        self._news.set()
        return f"{BOT}:{number}"

    def holds(self, message: str) -> bool:
        return int(message.partition(":")[2]) in self._updates

    async def call(self, request: web.Request) -> web.Response:
        body, method = msgspec.json.decode(await request.read()), request.match_info["method"]
        session = self._record.sessions.get(f"{CHANNEL}:{body.get('chat_id')}")
        shown = session.chat if session and session.chat is not None else {}
        result: object = True
        match method:
            case "getMe":
                result = {"id": BOT, "is_bot": True, "username": "keeper_bot"}
            case "getUpdates":
                result = await self._poll(body.get("offset", 0), body["timeout"])
            case "sendMessage":
                dice = self._random.random()
                if dice < 0.01:
                    return _refusal(429, "Too Many Requests", parameters={"retry_after": 1})
                shown[number := next(self._ids)] = body["text"]
                if dice < 0.02:
                    return _refusal(502, "Bad Gateway")  # Although it has arrived.
                result = {"message_id": number}
            case "editMessageText" | "deleteMessage" if body["message_id"] not in shown:
                return _refusal(400, "Bad Request: message not found")
            case "editMessageText":
                shown[body["message_id"]] = body["text"]
            case "deleteMessage":
                del shown[body["message_id"]]
        return web.json_response({"ok": True, "result": result})

    async def _poll(self, offset: int, timeout_s: float) -> list[Json]:
        for number in [number for number in self._updates if number < offset]:
            del self._updates[number]
        if not self._updates:
            self._news.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), timeout_s)
        return list(islice(self._updates.values(), 100))


def _refusal(status: int, description: str, **more: object) -> web.Response:
    return web.json_response(
        {"ok": False, "error_code": status, "description": description, **more}, status=status
    )
