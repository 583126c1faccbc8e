"""Calls to scripts, from the event loop. Each primary has threads of its own, so none waits for another."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Literal, TypeVar

import redis
import trio

from persistence.errors import StoreUnavailable
from persistence.redis.pipeline import Moved, Pipeline
from persistence.redis.scripts import ScriptCall
from persistence.worker import Worker

T = TypeVar("T")
Lane = Literal["call", "renewal"]
"""Renewals have their own, so that they never wait behind other work."""
Errand = Callable[[], Awaitable[None]]
PATIENCE_S = 0.5


class Link:
    def __init__(self, pipeline: Pipeline) -> None:
        self.primaries = pipeline.primaries
        self.scripts = pipeline.scripts
        self._pipeline = pipeline
        self._workers: dict[tuple[redis.Redis, Lane], Worker[ScriptCall]] = {}
        self._threads = ExitStack()
        self._is_closed = False

    async def run(self, call: ScriptCall, lane: Lane = "call") -> Any:
        with suppress(Moved):
            return await self._worker(call, lane).call(call)
        return await self._worker(call, lane).call(call)

    async def run_each(self, calls: Sequence[ScriptCall], lane: Lane = "call") -> list[Any]:
        """In order, on the primary of the first. Gives a result or an exception for each."""
        return await self._worker(calls[0], lane).call_each(calls)

    def send(self, call: ScriptCall) -> None:
        """For what may be lost."""
        if not self._is_closed:
            self._worker(call, "call").send(call)

    def by_primary(self, items: Iterable[T], tenant_of: Callable[[T], str]) -> dict[redis.Redis, list[T]]:
        groups: dict[redis.Redis, list[T]] = {}
        for item in items:
            groups.setdefault(self.primaries.of(tenant_of(item)), []).append(item)
        return groups

    def close(self) -> None:
        """Blocks until the calls made so far are done."""
        self._is_closed = True
        self._threads.close()

    def _worker(self, call: ScriptCall, lane: Lane) -> Worker[ScriptCall]:
        if self._is_closed:
            raise StoreUnavailable("the store is closed")
        if (key := (self.primaries.of(call.tenant), lane)) not in self._workers:
            worker = Worker(lane, partial(self._pipeline.perform, key[0]))
            self._workers[key] = self._threads.enter_context(worker.running())
        return self._workers[key]


class Errands:
    """Work that spans a Cluster, done for each primary apart, so that one that hangs holds up no other."""

    def __init__(self, link: Link) -> None:
        self._primaries = link.primaries
        self.busy: set[redis.Redis] = set()

    async def run(self, errands: Mapping[redis.Redis, Errand], patience_s: float = PATIENCE_S) -> None:
        """One that outlasts the patience goes on alone, and until it ends, its primary is given no other.

        Only a lone server's failure is raised. `Primaries` logs that of a Cluster's member.
        """
        if not self._primaries.is_cluster:
            for errand in errands.values():
                await errand()
            return
        with trio.move_on_after(patience_s):
            for primary, done in self.start(errands).items():
                if primary not in self._primaries.failing:
                    await done.wait()

    def start(self, errands: Mapping[redis.Redis, Errand]) -> dict[redis.Redis, trio.Event]:
        started = {primary: trio.Event() for primary in errands if primary not in self.busy}
        for primary, done in started.items():
            self.busy.add(primary)
            trio.lowlevel.spawn_system_task(self._run, primary, errands[primary], done)
        return started

    async def _run(self, primary: redis.Redis, errand: Errand, done: trio.Event) -> None:
        with suppress(StoreUnavailable):
            await errand()
        self.busy.remove(primary)
        done.set()
