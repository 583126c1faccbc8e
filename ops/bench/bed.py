"""What a measure runs on: an empty store, and a stand-in model."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiohttp

from ops.rig.processes import HEADERS, Node

T = TypeVar("T")
SYSTEM_PROMPT = "You are careful and brief. " * 1111
PATIENCE_S = 120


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


@dataclass
class Bed:
    folder: Path
    store_url: str
    model_url: str

    @asynccontextmanager
    async def node(
        self, settings: Mapping[str, object] | None = None, name: str = "a"
    ) -> AsyncIterator[Client]:
        own = {"store.url": self.store_url, "agents.default.system": SYSTEM_PROMPT, **(settings or {})}
        with Node(self.folder, name, self.model_url, own) as node:
            async with aiohttp.ClientSession(node.url, headers=HEADERS) as http:
                yield Client(node, http)


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int = 64) -> None:
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(at_once)))
