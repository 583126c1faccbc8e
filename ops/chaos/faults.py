"""The faults. The seed fixes their order. Those of the nodes, of Redis and of S3 overlap."""

import asyncio
import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from ops.chaos.api import Api
from ops.chaos.cluster import LEASE_TTL_S, Cluster
from ops.chaos.record import Record
from ops.rig.processes import Node, wait_until
from ops.rig.s3 import Fault
from ops.rig.sentinel import SentinelGroup

_OF_NODES = Counter({"kill": 3, "drain": 2, "freeze": 3, "cut": 4})
_OF_REDIS = Counter({"kill-primary": 2, "freeze-primary": 1, "restart-redis": 1})
_OF_S3: dict[str, Fault] = {f"s3-{fault}": fault for fault in get_args(Fault)}
KINDS = (*_OF_NODES, *_OF_REDIS, *_OF_S3)


def shuffled_kinds(dice: random.Random, *, with_s3: bool) -> Iterator[str]:
    """Each comes once before any comes again, so that a short run has them all."""
    deck = _OF_NODES + _OF_REDIS + Counter(dict.fromkeys(_OF_S3, 3 * with_s3))
    yield from dice.sample(list(deck), len(deck))
    while True:
        yield from dice.sample(list(deck.elements()), deck.total())


class Faults:
    def __init__(self, cluster: Cluster, api: Api, record: Record) -> None:
        self._api = api
        self._cluster = cluster
        self._record = record
        self._sound_nodes = cluster.nodes
        self._all_but_one_node = asyncio.Semaphore(len(cluster.nodes) - 1)
        self._redis_lock = asyncio.Lock()
        self._s3_lock = asyncio.Lock()

    async def strike(self, kind: str, dice: random.Random) -> None:
        """Returns when it is mended."""
        with self._record.carrying_on(f"the fault {kind}"):
            if kind in _OF_NODES:
                async with self._all_but_one_node:
                    node = self._sound_nodes.pop(dice.randrange(len(self._sound_nodes)))
                    try:
                        await self.examine(node)
                        await self._strike_node(kind, node, dice)
                    finally:
                        self._sound_nodes.append(node)
            elif kind in _OF_REDIS:
                async with self._redis_lock:  # One at a time: no setting can save what both copies lose.
                    await asyncio.to_thread(self._strike_redis, kind, self._cluster.redis, dice)
            else:
                async with self._s3_lock:
                    await self._strike_s3(kind, dice)
            self._record.faults[kind] += 1

    async def _strike_node(self, kind: str, node: Node, dice: random.Random) -> None:
        self._record.note(f"{kind} {node.log.stem}")
        if kind == "freeze":  # It always outlasts the lease. A cut may be shorter.
            node.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(dice.choice([2.1, 2.5]) * LEASE_TTL_S)
            node.process.send_signal(signal.SIGCONT)
        elif kind == "cut":
            await self._cluster.links[node].cut(
                dice.choice([0.4, 1.7, 2.1]) * LEASE_TTL_S, drop=dice.random() < 0.5
            )
        else:
            await self._api.count_archived(node)
            node.process.send_signal(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(node.process.wait, 60)
        if node.process.poll() != {"kill": -signal.SIGKILL, "drain": 0}.get(kind):
            await self._report(node, f"after the {kind}")
        if node.process.poll() is not None:
            await asyncio.to_thread(_restart, node)
        self._record.note(f"mended: {kind} {node.log.stem}")

    async def examine(self, node: Node) -> None:
        if not await self._api.is_alive(node):
            await self._report(node, "between faults")
            await asyncio.to_thread(_restart, node)

    async def _report(self, node: Node, when: str) -> None:
        node.process.send_signal(signal.SIGABRT)  # One that still runs writes its threads' stacks to its log.
        status = await asyncio.to_thread(node.process.wait)
        evidence = [f"exit status {status}", *node.log.read_text()[-20_000:].splitlines()]
        self._record.find({"nodes that hung or exited wrongly": 1}, f"{node.log.stem}, {when}", evidence)

    def _strike_redis(self, kind: str, redis: SentinelGroup, dice: random.Random) -> None:
        redis.wait_until_whole()
        primary = redis.primary
        self._record.note(f"{kind}, with the primary at {primary.port}")
        try:
            if kind == "restart-redis":
                dice.choice(redis.servers).kill()
            elif kind == "freeze-primary":  # It wakes beside its successor, and still takes writes.
                primary.process.send_signal(signal.SIGSTOP)
                redis.wait_for_successor(primary)
            else:
                with redis.replicas_cut_off():
                    time.sleep(dice.choice([0.2, 0.5, 1.5]))
                    redis.fail_over()
        finally:
            primary.process.send_signal(signal.SIGCONT)
            for server in redis.servers:
                if server.process.poll() is not None:
                    server.start()
        redis.wait_until_whole()
        self._record.totals["failovers"] += redis.primary is not primary
        self._record.note(f"mended: {kind}")

    async def _strike_s3(self, kind: str, dice: random.Random) -> None:
        s3 = self._cluster.s3
        assert s3
        self._record.note(kind)
        s3.fault, s3.delay_s = _OF_S3[kind], dice.choice([0.5, 2, 6])
        await asyncio.sleep(dice.choice([0.5, 0.5, 1, 1, 2, 5]))
        s3.fault = None
        self._record.note(f"mended: {kind}")


def _restart(node: Node) -> None:
    def starts() -> bool:
        node.kill()
        with suppress(RuntimeError, OSError):
            node.start()
        return node.process.poll() is None

    wait_until(starts, "a node that starts")
