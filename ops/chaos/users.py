"""A session's whole life: bursts of messages with naps between them, then its check and its erasure."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from itertools import count

from ops.chaos import caller
from ops.chaos.api import Api
from ops.chaos.chat import CHANNEL, Telegram
from ops.chaos.checker import check_chat, check_session
from ops.chaos.cluster import ARCHIVE_AFTER_S
from ops.chaos.messages import IMAGES, Message, parts_said
from ops.chaos.model import CALLERS_TOOL
from ops.chaos.record import Json, Record, SessionRecord

NAP_S = ARCHIVE_AFTER_S + 4
_GENTLE_MODES = {"queue": 25, "collect": 15, "steer": 25, "redirect": 25, "reject": 4}
_ROUGH_MODES = _GENTLE_MODES | {"interrupt": 3, "rollback": 3}


class Users:
    def __init__(self, api: Api, telegram: Telegram, record: Record, rate: float, patience_s: float) -> None:
        self.enough = False
        self._api = api
        self._telegram = telegram
        self._record = record
        self._rate = rate
        self._patience_s = patience_s
        self._started = time.monotonic()
        self._numbers = count(1)

    async def keep_talking(self, user: int, dice: random.Random) -> None:
        """In one session after another. Of ten users, one is in a chat and three run a tool themselves."""
        await asyncio.sleep(dice.uniform(0, 3))
        while not self.enough:
            in_chat = user % 10 == 0
            name = f"{CHANNEL}:{next(self._numbers)}" if in_chat else f"s{next(self._numbers)}"
            seen = self._record.sessions[name] = SessionRecord(name, chat={} if in_chat else None)
            with self._record.carrying_on(name):
                async with asyncio.TaskGroup() as tasks:
                    attending = None
                    if user % 10 in (1, 2, 3):
                        await self._declare_tool(name)
                        attending = tasks.create_task(caller.attend(self._api, self._record, seen, dice))
                    await self._converse(seen, dice, gentle=user % 2 == 0)
                    await self._read_back(seen, dice)
                    if attending:
                        attending.cancel()
                await self._check_and_erase(seen)
            del self._record.sessions[name]
            self._record.asked.pop(name, None)

    async def _declare_tool(self, name: str) -> None:
        tools = [{"name": CALLERS_TOOL, "parameters": {"type": "object"}}]
        await self._api.insist("PUT", f"/v1/sessions/{name}", {"tools": tools}, expect=[200])
        self._record.asked[name] = asyncio.Event()

    async def _converse(self, seen: SessionRecord, dice: random.Random, *, gentle: bool) -> None:
        """A gentle user never stops or interrupts, so any such ending in that session is a false one."""
        modes = _GENTLE_MODES if gentle else _ROUGH_MODES
        for burst in range(30 if dice.random() < 0.005 else dice.randint(1, 4)):
            ahead_s = self._record.accepted / self._rate - (time.monotonic() - self._started)
            # Some wake just as they are being archived.
            await asyncio.sleep(max(ahead_s, dice.uniform(ARCHIVE_AFTER_S, NAP_S + 2) if burst else 0))
            for _ in range(dice.randint(5, 25)):
                if self.enough:
                    return
                label = f"{seen.name}/{len(seen.sent)}"
                if seen.chat is not None:
                    self._say_in_chat(seen, Message(label, "redirect"))
                    await asyncio.sleep(dice.uniform(0, 4))
                    continue
                [mode] = dice.choices(list(modes), list(modes.values()))
                image = dice.randrange(len(IMAGES)) if dice.random() < 0.01 else None
                await self._post(seen, Message(label, mode, dice.random() < 0.004, image))
                await self._maybe_take_back(seen, label, dice.random(), gentle=gentle)
                await asyncio.sleep(dice.uniform(0, 1.2))

    def _say_in_chat(self, seen: SessionRecord, message: Message) -> None:
        message_id = self._telegram.say(seen.name, message.text)
        seen.sent[message_id] = message
        self._accept(seen, message_id, "in a chat")

    async def _post(self, seen: SessionRecord, message: Message) -> None:
        seen.sent[message.label] = message
        seen.causes["user_message"] += message.mode in ("interrupt", "rollback")
        status, _, repeated = await self._api.insist(
            "POST",
            f"/v1/sessions/{seen.name}/messages",
            {"id": message.label, "mode": message.mode, **message.body},
            expect=(202, 409, 429) if message.mode == "reject" else (202, 429),
            seen=seen,
        )
        if status == 202:
            kind = "large" if message.is_large else "plain" if message.image is None else "with an image"
            self._accept(seen, message.label, kind)
        elif not repeated:
            seen.refused.add(message.label)

    def _accept(self, seen: SessionRecord, message: str, kind: str) -> None:
        seen.accepted.add(message)
        self._record.accepted += 1
        self._record.totals[f"messages: {kind}"] += 1

    async def _maybe_take_back(self, seen: SessionRecord, message: str, dice: float, *, gentle: bool) -> None:
        path = f"/v1/sessions/{seen.name}"
        if dice < 0.03 and message in seen.accepted:
            seen.maybe_withdrawn.add(message)
            _, receipt, _ = await self._api.insist(
                "DELETE", f"{path}/messages/{message}", expect=(200, 404, 409), seen=seen
            )
            if receipt.get("reason") == "withdrawn":
                seen.withdrawn.add(message)
        elif dice < 0.06 and not gentle:
            seen.causes["user_stop"] += 1
            body = {"keep_pending": dice < 0.045}
            await self._api.try_once("POST", f"{path}/stop", body, expect=(202, 404), seen=seen)

    async def _read_back(self, seen: SessionRecord, dice: random.Random) -> None:
        """Once when it has fallen idle, and again when it has had the time to be archived."""
        path = f"/v1/sessions/{seen.name}"
        await asyncio.sleep(1)
        seen.events_when_idle = await self._events_once_idle(seen)
        for _ in range(3):
            await asyncio.sleep(NAP_S)
            seen.events = await self._events_once_idle(seen)
            seen.transcript = await self._read_transcript(path)
            # A sample, since reading them all would cost as much as posting them.
            sample = [one for one in seen.accepted if one in seen.maybe_withdrawn or dice.random() < 0.1]
            seen.receipts = {one: await self._api.read(f"{path}/messages/{one}") for one in sample}
            # A request that a frozen node had held can wake the session while it is being read.
            if (await self._api.read(path)).get("last_seq", 0) <= len(seen.events):
                break
        await self._wait_for_answers(seen)

    async def _events_once_idle(self, seen: SessionRecord) -> list[Json]:
        async def look() -> tuple[bool, int]:
            is_unheard = seen.chat is not None and any(map(self._telegram.holds, seen.sent))
            session = await self._api.read(f"/v1/sessions/{seen.name}")
            return not (is_unheard or session.get("busy")), session.get("last_seq", 0)

        await self._wait_until(look)
        return await self._api.events(seen.name)

    async def _wait_for_answers(self, seen: SessionRecord) -> None:
        async def look() -> tuple[bool, int]:
            if any(check_chat(seen).values()):
                seen.uncertain = await self._api.uncertain_deliveries(*seen.name.split(":"))
            return not any(check_chat(seen).values()), len(seen.chat or ())

        await self._wait_until(look)

    async def _read_transcript(self, path: str) -> tuple[str, ...]:
        page = await self._api.read(f"{path}/transcript?limit=1000")
        messages = page.get("messages", [])
        while page.get("next"):
            page = await self._api.read(f"{path}/transcript?limit=1000&before={page['next']}")
            messages[:0] = page.get("messages", ())
        return parts_said(messages)

    async def _wait_until(self, look: Callable[[], Awaitable[tuple[bool, int]]]) -> None:
        """`look` tells whether it is done, and how far it has come. The checker reports what is stuck."""
        furthest, moved_at = 0, time.monotonic()
        while True:
            is_done, position = await look()
            if position > furthest:
                furthest, moved_at = position, time.monotonic()
            if is_done or time.monotonic() - moved_at > self._patience_s:
                return
            await asyncio.sleep(1.5)

    async def _check_and_erase(self, seen: SessionRecord) -> None:
        self._record.find(check_session(seen), seen.name, seen)
        self._record.take_events(seen.events)
        self._record.totals["sessions checked"] += 1
        self._record.totals["messages checked"] += len(seen.accepted)
        if seen.chat is not None:
            self._record.totals["chat answers: shown"] += sum(
                text.startswith("Reply") for text in seen.chat.values()
            )
            self._record.totals["chat answers: uncertain"] += seen.uncertain.total()
        await self._api.insist("DELETE", f"/v1/sessions/{seen.name}", expect=(200, 404))
