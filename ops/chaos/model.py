"""A model and a webhook receiver that answer at random, and note every request that they get."""

import asyncio
import json
import random
from collections import Counter
from itertools import count

from aiohttp import web

from ops.chaos.record import Json, Record
from ops.rig.stand_in import END, frame


class ChaosModel:
    def __init__(self, record: Record, seed: int) -> None:
        self.calm = False
        self._record = record
        self._random = random.Random(seed)
        self._effects = count()

    async def receive_webhook(self, request: web.Request) -> web.Response:
        data = (await request.json())["data"]
        if not self.calm and self._random.random() < 0.1:
            return web.Response(status=503)
        self._record.deliveries.append((request.headers["webhook-id"], data))
        return web.Response()

    async def complete(self, request: web.Request) -> web.StreamResponse:
        messages = (await request.json())["messages"]
        # A message's text is "SESSION/NUMBER", which is also its id.
        joined = (message["content"] for message in messages if message["role"] == "user")
        heard = Counter(text for content in joined for text in content.split("\n\n---\n\n"))
        session = self._record.sessions[next(iter(heard)).partition("/")[0]]
        session.prompted.update(heard)
        self._record.prompted_twice.update(text for text, times in heard.items() if times > 1)
        self._record.invalid_requests += not _is_valid(messages)

        dice = 1 if self.calm else self._random.random()
        if dice < 0.002:
            session.causes["turn_liveness_watchdog"] += 1
            await asyncio.sleep(60)
        if dice < 0.02:
            return web.Response(status=503)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(frame({"content": "Working. "}))
        await asyncio.sleep(0 if self.calm else self._random.choice([0, 0.05, 0.3, 1.5]))
        if dice < 0.3:
            function = {"name": "act", "arguments": json.dumps({"effect": f"e{next(self._effects)}"})}
            await response.write(frame({"tool_calls": [{"index": 0, "id": "same", "function": function}]}))
        await response.write_eof(END)
        return response


def _is_valid(messages: list[Json]) -> bool:
    asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    expected = [
        result for message in messages if message["role"] != "tool"
        for result in (None, *(call["id"] for call in message.get("tool_calls", ())))
    ]  # fmt: skip
    return len(set(asked)) == len(asked) and expected == [message.get("tool_call_id") for message in messages]
