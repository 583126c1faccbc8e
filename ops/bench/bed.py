"""What a measure runs on: an empty store, and a stand-in model."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import trio
from msgspec.structs import replace

from gateway.config.build.store import open_store
from gateway.config.schema import StoreSettings
from ops.rig.processes import HEADERS, PROGRAM, Node
from ops.rig.redis_server import RedisServer
from ops.rig.stand_in import CHUNKS
from persistence.address import Address
from persistence.catalog import OWNER

T = TypeVar("T")
SYSTEM_PROMPT = "You are careful and brief. " * 1111
PATIENCE_S = 120
WATCH_S = 10
OWNERS = 500


@dataclass
class Client:
    node: Node
    http: aiohttp.ClientSession

    async def ask(self, method: str, path: str, body: object = None, key: str | None = None) -> Any:
        headers = {"authorization": f"Bearer {key}"} if key else None
        async with self.http.request(
            method, path, json=body, headers=headers, raise_for_status=True
        ) as response:
            return await response.json()

    async def wait_for(self, session: str, kind: str, key: str | None = None) -> Any:
        async with asyncio.timeout(PATIENCE_S):
            while True:
                for event in (await self.ask("GET", f"/v1/sessions/{session}/events", key=key))["events"]:
                    if event["type"] == kind:
                        return event
                await asyncio.sleep(0.02)

    @asynccontextmanager
    async def answering(self, session: str, text: str = "Hello.") -> AsyncIterator[aiohttp.StreamReader]:
        """Enters at the answer's first word, and reads the rest on leaving."""
        body = {"model": "default", "stream": True, "messages": [{"role": "user", "content": text}]}
        headers = {"x-session-id": session}
        async with self.http.post(
            "/v1/chat/completions", json=body, headers=headers, raise_for_status=True
        ) as response:
            await response.content.readuntil(b"word00")
            yield response.content
            await response.content.read()

    async def turn(self, session: str, text: str = "Hello.") -> None:
        async with self.answering(session, text) as stream:
            rest = await stream.read()
        if rest.count(b"word") < CHUNKS - 1 or not rest.endswith(b"[DONE]\n\n"):
            raise RuntimeError(f"an incomplete answer: {rest[-300:]!r}")

    async def metric(self, name: str) -> float:
        async with self.http.get("/metrics") as response:
            return float(re.findall(rf"^{re.escape(name)} (.*)", await response.text(), re.MULTILINE)[0])

    async def share_of_a_core(self, watch_s: float = WATCH_S) -> float:
        await asyncio.sleep(1)
        before = self.node.cpu_s()
        await asyncio.sleep(watch_s)
        return (self.node.cpu_s() - before) / watch_s


@dataclass
class Bed:
    folder: Path
    model_url: str
    redis: RedisServer | None

    @property
    def store_url(self) -> str:
        return self.redis.url if self.redis else f"sqlite:///{self.folder}/store.db"

    @property
    def program(self) -> list[str]:
        return PROGRAM

    def redis_info(self, *names: str) -> float:
        """The sum of these figures, or 0 on SQLite."""
        if not self.redis:
            return 0
        with self.redis.client() as client:
            info = client.info()
        return float(sum(info[name] for name in names))

    @asynccontextmanager
    async def node(
        self,
        settings: Mapping[str, object] | None = None,
        name: str = "a",
        environment: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Client]:
        own = {"store.url": self.store_url, "agents.default.system": SYSTEM_PROMPT, **(settings or {})}
        node = Node(self.folder, name, self.model_url, own)
        node.program, node.environment = self.program, environment or {}
        with node:
            connector = aiohttp.TCPConnector(limit=0)
            async with aiohttp.ClientSession(node.url, headers=HEADERS, connector=connector) as http:
                yield Client(node, http)

    async def store_sessions(self, numbers: range) -> None:
        """Copies of a session that has had one real turn, shared out among `OWNERS`."""
        async with self.node() as client:
            await client.turn("original")
        await asyncio.to_thread(
            trio.run, _copy_session, self.store_url, Address("default", "original"), numbers
        )


async def _copy_session(store_url: str, original: Address, numbers: range) -> None:
    async def copy(number: int) -> None:
        address, was = Address("default", f"s{number:06}"), snapshot.head
        labels = {**was.labels, OWNER: f"u{number % OWNERS}"}
        head = replace(was, labels=labels, recent_ms=was.recent_ms - number * 7919 % 10**6)
        await store.load_actor(address, replace(snapshot, head=head))
        await store.load_parts(address, log.entries, {})

    async with open_store(StoreSettings(url=store_url)) as store:
        snapshot, log = await store.snapshot(original), await store.read_log(original, 0, 1000)
        for start in range(0, len(numbers), 1000):
            async with trio.open_nursery() as nursery:
                for number in numbers[start : start + 1000]:
                    nursery.start_soon(copy, number)


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int = 64) -> None:
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(at_once)))
