"""Answers the calls of a session's own tool, now and then twice."""

import asyncio
import random
from typing import NoReturn

from ops.chaos.api import Api
from ops.chaos.messages import FILLER
from ops.chaos.record import Record, SessionRecord


async def attend(api: Api, record: Record, seen: SessionRecord, dice: random.Random) -> NoReturn:
    """The stand-in model says when to look, which saves a stream for each session."""
    asked = record.asked[seen.name]
    while True:
        await asked.wait()
        asked.clear()
        for attempt in range(100):
            await asyncio.sleep(min(0.1 * 2**attempt, 2))
            session = await api.read(f"/v1/sessions/{seen.name}")
            for call in session.get("calls", ()):
                await _answer(api, record, seen, call["call"], dice)
            if session.get("calls") or not session.get("busy"):
                break


async def _answer(api: Api, record: Record, seen: SessionRecord, call: str, dice: random.Random) -> None:
    async def post(output: str, *expect: int) -> int:
        path = f"/v1/sessions/{seen.name}/calls/{call}"
        return (await api.insist("POST", path, {"output": output}, expect=expect, seen=seen))[0]

    output = seen.results.setdefault(call, f"result of {call} {FILLER[:40_000] * (dice.random() < 0.02)}")
    if await post(output, 202, 409) == 202:
        seen.accepted_results.add(call)
        record.totals["results accepted from the caller"] += 1
        if (again := dice.random()) < 0.1:
            await post(output, 202)
        elif again < 0.2:
            await post("another result", 409)
