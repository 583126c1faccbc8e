"""What is under test: three nodes, a Redis primary with one replica and three Sentinels, and the objects."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ops.chaos.chat import CHANNEL, TOKEN
from ops.chaos.checker import MAX_RESUMES
from ops.rig.processes import Node
from ops.rig.proxy import Proxy
from ops.rig.s3 import S3Server
from ops.rig.sentinel import SentinelGroup

LEASE_TTL_S = 2
ARCHIVE_AFTER_S = 2
TOOL = """
import time
from pathlib import Path

def act(effect: str) -> str:
    with Path(__file__).with_name("effects").open("a") as effects:
        effects.write(effect + "\\n")
    time.sleep(0.2)
    return "done"
"""
SETTINGS = {
    "store.lease_ttl": LEASE_TTL_S,
    "server.drain": 0.3,
    "sessions.max_resumes": MAX_RESUMES,
    "watchdogs.liveness": 8,
    "models.main.context_tokens": 2_000_000,
    "channels.hook.type": "webhook",
    "channels.hook.secret": "whsec_c2VjcmV0",
    f"channels.{CHANNEL}.type": "telegram",
    f"channels.{CHANNEL}.token": TOKEN,
    f"channels.{CHANNEL}.allow": ["*"],
    "agents.default.tools": ["chaos_tool:act"],
    "agents.default.tool_timeout": 45,
}


@dataclass
class Cluster:
    folder: Path
    redis: SentinelGroup
    s3: S3Server | None
    links: dict[Node, Proxy] = field(default_factory=dict)
    """Each node's way to Redis."""

    @property
    def nodes(self) -> list[Node]:
        return list(self.links)

    def objects(self) -> list[str]:
        if self.s3:
            return self.s3.keys()
        root = self.folder / "objects"
        return [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]


@asynccontextmanager
async def open_cluster(
    folder: Path, stand_ins: str, *, objects: str, replicas: int, fencing: bool
) -> AsyncIterator[Cluster]:
    (folder / "chaos_tool.py").write_text(TOOL)
    (folder / "effects").touch()
    (folder / "objects").mkdir()
    async with AsyncExitStack() as stack:
        s3 = await asyncio.to_thread(stack.enter_context, S3Server(folder)) if objects == "s3" else None
        redis = SentinelGroup(folder, "--appendonly", "yes", "--appendfsync", "always")
        cluster = Cluster(folder, await asyncio.to_thread(stack.enter_context, redis), s3)
        settings = SETTINGS | {
            "store.replicas": replicas or None,
            "channels.hook.url": f"{stand_ins}/in",
            f"channels.{CHANNEL}.api_url": stand_ins,
        }
        if objects != "none":
            settings["store.objects"] = s3.url if s3 else (folder / "objects").as_uri()
            settings["store.archive_after"] = ARCHIVE_AFTER_S
        for name in "abc":
            stack.callback((link := Proxy()).close)
            node = Node(
                folder, name, f"{stand_ins}/v1", settings | {"store.url": await _url_through(link, redis)}
            )
            node.environment = {"PYTHONFAULTHANDLER": "1"} | (s3.environment if s3 else {})
            if not fencing:
                node.program = [sys.executable, "-m", "ops.chaos.unfenced"]
            stack.callback(_kill, node)
            await asyncio.to_thread(node.start)
            cluster.links[node] = link
        yield cluster


async def _url_through(link: Proxy, redis: SentinelGroup) -> str:
    """The Sentinels' answers are made to name the link's ports, or the node would go round it."""
    ports = {server.port: await link.forward(server.port) for server in redis.servers}
    rewrite = {b"\r\n%d\r\n" % real: b"\r\n%d\r\n" % linked for real, linked in ports.items()}
    return redis.url_through([await link.forward(sentinel.port, rewrite) for sentinel in redis.sentinels])


def _kill(node: Node) -> None:
    with suppress(AttributeError):  # It never started.
        node.kill()
