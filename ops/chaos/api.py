"""A client that uses any node for anything."""

import asyncio
import random
import re
import time
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress

import aiohttp
import msgspec

from gateway.channels.outbound.deliveries import public_id
from ops.chaos.record import Json, Record, SessionRecord
from ops.rig.processes import Node

GIVE_UP_S = 180
ARCHIVED = "times that a session was archived, at least"
_ARCHIVED = re.compile(r"^turnkeeper_sessions_archived_total (.+)", re.MULTILINE)
_TIMEOUT, _HANG = aiohttp.ClientTimeout(3), aiohttp.ClientTimeout(30)


class Api:
    def __init__(self, http: aiohttp.ClientSession, nodes: Sequence[Node], record: Record) -> None:
        self._http = http
        self._nodes = nodes
        self._record = record

    async def read(self, path: str) -> Json:
        """Empty for a 404."""
        status, answer, _ = await self.insist("GET", path, expect=(200, 404))
        return answer if status == 200 else {}

    async def events(self, session: str) -> list[Json]:
        events: list[Json] = []
        while True:
            page = await self.read(f"/v1/sessions/{session}/events?after={len(events)}&limit=1000")
            events += page.get("events", ())
            if not page.get("events") or len(events) >= page["last_seq"]:
                return events

    async def uncertain_deliveries(self, channel: str, to: str) -> Counter[str]:
        """By turn. The listing is entered at that destination, since all before it would be too much."""
        turns, after = Counter[str](), public_id(f"{channel}/{to}", 2**31)
        while after:
            page = await self.read(f"/v1/deliveries?limit=20&after={after}")
            own = [delivery for delivery in page["deliveries"] if delivery["to"] == to]
            turns.update(one["turn"] for one in own if one["turn"] and one["state"] == "uncertain")
            after = page["next"] if own == page["deliveries"] else ""
        return turns

    async def is_alive(self, node: Node) -> bool:
        """Since any node answers for all, nothing else would show one that hangs."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.get(f"{node.url}/healthz", timeout=_HANG) as response:
                return response.ok
        return False

    async def count_archived(self, node: Node) -> None:
        """Once in a node's life, just before its end."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.get(f"{node.url}/metrics", timeout=_TIMEOUT) as response:
                for count in _ARCHIVED.findall(await response.text()):
                    self._record.totals[ARCHIVED] += int(float(count))

    async def insist(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        expect: Container[int],
        seen: SessionRecord | None = None,
    ) -> tuple[int, Json, bool]:
        """Repeats it until the outcome is known. Also says whether an earlier try may have landed."""
        give_up_at, tries = time.monotonic() + GIVE_UP_S, 0
        while time.monotonic() < give_up_at:
            status, answer = await self.try_once(method, path, body, expect=expect, seen=seen)
            if status:
                return status, answer, tries > 0
            tries += 1
            await asyncio.sleep(min(0.1 * 2**tries, 2) * random.random())
        raise TimeoutError(f"no node has answered {method} {path} for {GIVE_UP_S} s: {answer}")

    async def try_once(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        expect: Container[int],
        seen: SessionRecord | None = None,
    ) -> tuple[int | None, Json]:
        """The status is None if the outcome is unknown."""
        node, status, answer = random.choice(self._nodes), None, Json()
        data = None if body is None else msgspec.json.encode(body)
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.request(method, node.url + path, data=data, timeout=_TIMEOUT) as response:
                answer, status = msgspec.json.decode(await response.read()), response.status
        if seen:
            what = f"{method} {path} {(body or {}).get('id', '')}"
            seen.requests.append((time.time(), node.log.stem, what, status))
        if status is None or status == 503:
            self._record.totals[f"tries in vain: {'503' if status else 'no answer'}"] += 1
        elif status in expect:
            return status, answer
        else:
            self._record.find({"unexpected answers": 1}, f"{method} {path}", [node.log.stem, status, answer])
            return status if status < 500 else None, answer
        return None, answer
