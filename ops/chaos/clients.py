"""Clients that use any node for anything, and note what they are told."""

import asyncio
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import aiohttp

from ops.chaos.record import Json, Record, SessionRecord
from ops.rig.processes import Node

_MODES = {"queue": 25, "collect": 15, "steer": 25, "redirect": 25, "reject": 4, "interrupt": 3, "rollback": 3}
_MAX_TRIES = 200


class Clients:
    def __init__(self, http: aiohttp.ClientSession, nodes: Sequence[Node], record: Record, seed: int) -> None:
        self._http = http
        self._nodes = nodes
        self._record = record
        self._random = random.Random(seed)

    @property
    def accepted(self) -> int:
        return sum(len(session.accepted) for session in self._record.sessions.values())

    async def converse(self, name: str, pause_s: float, enough: asyncio.Event, *, gentle: bool) -> None:
        """A gentle user never stops or interrupts, so any such ending in that session is a false one."""
        seen, number = self._record.sessions[name], 0
        modes = {mode: weight for mode, weight in _MODES.items() if not gentle or weight > 3}
        while not enough.is_set():
            await asyncio.sleep(self._random.uniform(0, 2 * pause_s))
            message, [mode] = (
                f"{name}/{(number := number + 1)}",
                self._random.choices(list(modes), list(modes.values())),
            )
            await self._post(name, seen, message, mode)
            dice = self._random.random()
            if dice < 0.03 and message in seen.accepted:
                seen.maybe_withdrawn.add(message)
                _, receipt = await self.try_once("DELETE", f"/v1/sessions/{name}/messages/{message}")
                if receipt.get("reason") == "withdrawn":
                    seen.withdrawn.add(message)
            elif dice < 0.07 and not gentle:
                seen.causes["user_stop"] += 1
                await self.try_once("POST", f"/v1/sessions/{name}/stop", {"keep_pending": dice < 0.05})

    async def collect(self, name: str) -> None:
        seen = self._record.sessions[name]
        while page := (await self.insist("GET", f"/v1/sessions/{name}/events?after={len(seen.events)}")).get(
            "events"
        ):
            seen.events += page
        for message in seen.accepted:
            seen.receipts[message] = await self.insist("GET", f"/v1/sessions/{name}/messages/{message}")

    async def set_jobs(self, count: int, span_s: float) -> None:
        """Some repeat. The others fire once each, spread over the run."""
        for number in range(count * 10):
            at = datetime.now(UTC) + timedelta(seconds=self._random.uniform(3, span_s))
            schedule = {"at": at.isoformat()} if number % 10 else {"every": 7}
            job = {
                "schedule": schedule,
                "prompt": f"j{number}/run",
                "deliver": {"channel": "hook", "to": f"c{number % 7}"},
            }
            if "name" in await self.insist("PUT", f"/v1/jobs/j{number}", job):
                self._record.runs[f"j{number}"] = []

    async def collect_jobs(self, give_up_at: float) -> None:
        for name in self._record.runs:
            if "every" in (await self.insist("GET", f"/v1/jobs/{name}"))["schedule"]:
                await self.insist("POST", f"/v1/jobs/{name}/pause")
        for name in self._record.runs:
            while True:
                runs = self._record.runs[name] = (await self.insist("GET", f"/v1/jobs/{name}/runs"))["runs"]
                at_work = not runs or any(
                    run["status"] == "running" or run.get("delivery") == "pending" for run in runs
                )
                if not at_work or time.monotonic() > give_up_at:
                    break
                await asyncio.sleep(0.2)
            for run in filter(lambda run: run["session"], runs):
                run["events"] = (await self.insist("GET", f"/v1/sessions/{run['session']}/events")).get(
                    "events", []
                )

    async def any_busy(self) -> bool:
        page = await self.insist("GET", "/v1/sessions?limit=1000&after=r")
        return any(session["busy"] for session in page["sessions"])

    async def insist(self, method: str, path: str, body: Json | None = None) -> Json:
        for _ in range(_MAX_TRIES):
            status, answer = await self.try_once(method, path, body)
            if status:
                return answer
            await asyncio.sleep(0.1)
        raise RuntimeError(f"no node answers {path}")

    async def try_once(self, method: str, path: str, body: Json | None = None) -> tuple[int | None, Json]:
        """The status is None if the outcome is unknown."""
        url, timeout = self._random.choice(self._nodes).url + path, aiohttp.ClientTimeout(2)
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._http.request(method, url, json=body, timeout=timeout) as response:
                if response.status != 503:
                    return response.status, await response.json()
        return None, {}

    async def _post(self, name: str, seen: SessionRecord, message: str, mode: str) -> None:
        seen.causes["user_message"] += mode in ("interrupt", "rollback")
        for attempt in range(_MAX_TRIES):
            body = {"id": message, "text": message, "mode": mode}
            status, _ = await self.try_once("POST", f"/v1/sessions/{name}/messages", body)
            if status == 202:
                seen.accepted.add(message)
            elif status and not attempt:  # After an unknown outcome, the first try may still land.
                seen.refused.add(message)
            if status:
                return
            await asyncio.sleep(0.1)
