"""The faults, one at a time, in an order that the seed fixes."""

import asyncio
import random
import signal
from collections.abc import Sequence

from ops.rig.processes import Node
from ops.rig.proxy import Proxy
from ops.rig.redis_server import RedisServer

KINDS = ("freeze", "kill", "cut", "restart Redis", "drain")
LEASE_TTL_S = 2


async def strike(
    kind: str, nodes: Sequence[tuple[Node, Proxy]], redis: RedisServer, dice: random.Random
) -> None:
    node, proxy = dice.choice(nodes)
    # A freeze always outlasts the lease. A cut or an outage may be shorter.
    seconds = dice.choice([2.1, 2.5] if kind == "freeze" else [0.4, 1.7, 2.1]) * LEASE_TTL_S
    drop = dice.random() < 0.5
    match kind:
        case "freeze":
            node.process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(seconds)
            node.process.send_signal(signal.SIGCONT)
        case "cut":
            await proxy.cut(seconds, drop=drop)
        case "restart Redis":
            redis.kill()
            await asyncio.sleep(seconds if drop else 0)
            await asyncio.to_thread(redis.start)
        case _:
            node.process.send_signal(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
            if (status := await asyncio.to_thread(node.process.wait, 30)) not in (0, -signal.SIGKILL):
                raise RuntimeError(f"a node exited with {status}: {node.log.read_text()[-2000:]}")
            await asyncio.to_thread(node.start)
