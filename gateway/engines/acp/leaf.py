"""`engine = "acp"`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from actors.http.reach import Reach
from gateway.config.durations import Duration
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.table import BadSetting, PositiveCount
from gateway.leaf import Leaf

if TYPE_CHECKING:
    from actors.engines.external.engine import AgentClient


class AcpSettings(ExternalAgentSettings, frozen=True, kw_only=True):
    brings_file_tools = True

    command: tuple[str, ...]
    max_processes: PositiveCount = 4
    idle_timeout: Duration = Duration(15 * 60)
    mounts: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.command and self.command[0]) or any("\0" in word for word in self.command):
            raise BadSetting("command", 'must be a program and its arguments, such as ["opencode", "acp"]')

    @property
    def runs_commands(self) -> bool:
        return True

    def objection_to_tool(self, entry: str, *, is_from_leaf: bool) -> str | None:
        if self.sandbox == "bubblewrap" and not self.network:
            return "the agent reaches our tools over loopback, so it needs network = true"
        return (
            None
            if is_from_leaf or entry == "files"
            else "it brings its own, and can be lent only the gateway's, such as 'schedule' and 'files'"
        )

    @asynccontextmanager
    async def connect(self, folder: Path, reach: Reach | None = None) -> AsyncIterator["AgentClient"]:
        import trio

        from actors.engines.acp.client import AcpClient
        from actors.engines.acp.pool import ProcessPool
        from actors.tools.sandbox import Launcher
        from gateway.engines.acp.tool_server import RELAY_MOUNTS, HttpToolServer

        program, *arguments = self.command
        mounts = self.mounts + self.addon_mounts + (RELAY_MOUNTS if self.network else ())
        if "/" in program:
            path = folder / program
            program, mounts = str(path), (*mounts, path)
        launcher = Launcher(self.sandbox == "bubblewrap", self.network, self.env, mounts)
        async with trio.open_nursery() as tasks:
            tool_server = await HttpToolServer.start(tasks)
            pool = ProcessPool(tasks, self.max_processes, self.idle_timeout)
            yield AcpClient([program, *arguments], launcher, pool, tool_server)
            tasks.cancel_scope.cancel()


LEAF = Leaf(engines={"acp": AcpSettings})
