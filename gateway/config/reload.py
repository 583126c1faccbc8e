"""The configuration in force. A version's connections stay open until its last turn has ended."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field

import structlog
import trio
from msgspec.structs import replace

from actors.session.node import Setup
from gateway.config.convert import ConfigError
from gateway.config.schema import Config

log = structlog.get_logger()


def as_reloaded(config: Config, was: Config) -> Config:
    """With what only a restart can change as it was."""
    sessions = replace(config.sessions, max_resumes=was.sessions.max_resumes)
    return replace(config, server=was.server, store=was.store, sessions=sessions)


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
    def __init__(
        self, config: Config, open_setup: Callable[[Config], AbstractAsyncContextManager[Setup]]
    ) -> None:
        self.current = config
        self._open_setup = open_setup

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as self._versions:
            self._version: _Version = await self._versions.start(self._keep_open, self.current)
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

    async def reload(self, load: Callable[[], Config], then: Callable[[], None]) -> bool:
        """An invalid file changes nothing."""
        try:
            config = await trio.to_thread.run_sync(load)
        except ConfigError as error:
            log.error("config.rejected", cause=str(error))
            return False
        kept = as_reloaded(config, self.current)
        if kept != replace(config, server=replace(config.server, listen=kept.server.listen)):
            log.warning(
                "config.needs_restart", notice="[server], [store] and max_resumes are read only at the start"
            )
        version = await self._versions.start(self._keep_open, kept)
        self._version.give_back()
        self._version, self.current = version, kept
        then()
        log.info("config.reloaded")
        return True

    async def _keep_open(self, config: Config, task_status: trio.TaskStatus[_Version]) -> None:
        async with self._open_setup(config) as setup:
            task_status.started(version := _Version(setup))
            await version.unused.wait()
