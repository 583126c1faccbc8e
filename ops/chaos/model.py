"""A model and a webhook receiver that answer at random, and note every request that they get."""

import asyncio
import json
import random
from itertools import count

import msgspec
from aiohttp import web

from ops.chaos.messages import parts_said, session_of
from ops.chaos.record import Json, Record, SessionRecord
from ops.rig.stand_in import END, frame

CALLERS_TOOL = "ask"
_STREAM = {"content-type": "text/event-stream"}
_OPENING = frame({"content": "Reply "})


class ChaosModel:
    def __init__(self, record: Record, seed: int) -> None:
        self.calm = False
        self._record = record
        self._random = random.Random(seed)
        self._replies = count()

    async def receive_webhook(self, request: web.Request) -> web.Response:
        data = (await request.json())["data"]
        if not self.calm and self._random.random() < 0.1:
            return web.Response(status=503)
        self._record.deliveries.append((request.headers["webhook-id"], data))
        return web.Response()

    async def complete(self, request: web.Request) -> web.StreamResponse:
        messages = msgspec.json.decode(await request.read())["messages"]
        said = parts_said(messages)
        if not (said and is_valid(messages)):
            self._record.find({"invalid model requests": 1}, "a request to the model", messages)
            return web.Response(status=400)
        name = session_of(said[0])
        session = self._record.sessions.get(name) or SessionRecord(name)
        session.prompts.add(said)

        dice = 1 if self.calm else self._random.random()
        if dice < 0.002:
            session.causes["turn_liveness_watchdog"] += 1
            await asyncio.sleep(60)
        if dice < 0.02:
            return web.Response(status=503)
        opening, response = _OPENING, web.StreamResponse(headers=_STREAM)
        await response.prepare(request)
        if pause_s := 0 if self.calm else self._random.choice([0, 0, 0.3, 1.5]):
            await response.write(opening)
            await asyncio.sleep(pause_s)
            opening = b""
        number, call = next(self._replies), b""
        if dice < 0.15:
            call = _call("same", "act", {"effect": f"e{number}"})
        elif dice < 0.3 and name in self._record.asked:
            call = _call(f"c{number}", CALLERS_TOOL, {})
            self._record.asked[name].set()
        await response.write_eof(opening + frame({"content": str(number)}) + call + END)
        return response


def _call(call_id: str, name: str, arguments: Json) -> bytes:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return frame({"tool_calls": [{"index": 0, "id": call_id, "function": function}]})


def is_valid(messages: list[Json]) -> bool:
    """Each call has an id of its own, and its one result follows it."""
    asked: list[str] = []
    answered = 0
    for message in messages:
        if message["role"] == "tool":
            if asked[answered : answered + 1] != [message["tool_call_id"]]:
                return False
            answered += 1
        elif answered < len(asked):
            return False
        elif "tool_calls" in message:
            asked += [call["id"] for call in message["tool_calls"]]
    return answered == len(asked) == len(set(asked))
