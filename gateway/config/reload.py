"""The configuration in force. A version's connections stay open until its last turn has ended."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import structlog
import trio
from msgspec.structs import replace

from actors.session.node import Setup
from gateway.config.build.agents import check_agents, open_agents
from gateway.config.convert import ConfigError
from gateway.config.load import load_config
from gateway.config.schema import Config
from gateway.runtime.watchdogs import watch

log = structlog.get_logger()


@dataclass
class _Version:
    setup: Setup
    users: int = 1
    """The turns that run with it, and one more while it is in force."""
    unused: trio.Event = field(default_factory=trio.Event)

    def give_back(self) -> None:
        self.users -= 1
        if not self.users:
            self.unused.set()


class Configuration:
    def __init__(self, config: Config) -> None:
        self.current = config

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as self._versions:
            self._version: _Version = await self._versions.start(_keep_open, self.current)
            task_status.started()
            await trio.sleep_forever()

    @contextmanager
    def borrow_setup(self) -> Iterator[Setup]:
        version = self._version
        version.users += 1
        try:
            yield version.setup
        finally:
            version.give_back()

    async def reload(self, path: Path | None, then: Callable[[], None]) -> None:
        """An invalid file changes nothing."""
        try:
            config = await trio.to_thread.run_sync(load_config, path)
            await trio.to_thread.run_sync(check_agents, config)
        except ConfigError as error:
            log.error("config.rejected", cause=str(error))
            return
        was = self.current
        config = replace(config, server=replace(config.server, listen=was.server.listen))
        kept = replace(
            config,
            server=was.server,
            store=was.store,
            sessions=replace(config.sessions, max_resumes=was.sessions.max_resumes),
        )
        if kept != config:
            log.warning(
                "config.needs_restart", notice="[server], [store] and max_resumes are read only at the start"
            )
        version = await self._versions.start(_keep_open, kept)
        self._version.give_back()
        self._version, self.current = version, kept
        then()
        log.info("config.reloaded")


async def _keep_open(config: Config, task_status: trio.TaskStatus[_Version]) -> None:
    async with open_agents(config) as agents:
        task_status.started(version := _Version(Setup(agents, partial(watch, config.watchdogs))))
        await version.unused.wait()
