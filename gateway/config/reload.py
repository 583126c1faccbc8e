"""The configuration in force. A version's connections stay open until its last turn has ended.

A tenant that has definitions of its own has a version of its own, which builds on the operator's. It is
read when the tenant needs it, and dropped when idle, so a node knows nothing of those that are away.
"""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn, Protocol
from weakref import WeakValueDictionary

import structlog
import trio
from msgspec.structs import replace

from gateway.config.convert import ConfigError
from gateway.config.ownership import Key
from gateway.config.schema import Config
from persistence.errors import StoreUnavailable

if TYPE_CHECKING:
    from gateway.config.build.setup import OpenSetup

MAX_IDLE_TENANTS = 500
MAX_IDLE_S = 15 * 60
REVIEW_INTERVAL_S = 1

log = structlog.get_logger()


def as_reloaded(config: Config, was: Config) -> Config:
    """With what only a restart can change as it was."""
    sessions = replace(config.sessions, max_resumes=was.sessions.max_resumes)
    return replace(config, server=was.server, store=was.store, sessions=sessions)


class Overlay(Protocol):
    """Where tenants' own definitions come from."""

    def terms(self, tenant: str) -> object:
        """What the operator allows it. None if that is no definition at all."""

    async def revision(self, tenant: str) -> object:
        """Differs from an earlier one if its definitions do."""

    async def defines(self, tenant: str, key: Key) -> bool:
        """In force or not."""

    async def apply(self, tenant: str, operators: Config) -> Config: ...


@dataclass(eq=False)
class _Version:
    config: Config
    setup: OpenSetup
    users: int = 1
    """The turns that run with it and the versions that build on it, and one more while it is in force."""
    unused: trio.Event = field(default_factory=trio.Event)

    @contextmanager
    def borrowed(self) -> Iterator[OpenSetup]:
        self.users += 1
        try:
            yield self.setup
        finally:
            self.give_back()

    def give_back(self) -> None:
        self.users -= 1
        if not self.users:
            self.unused.set()


@dataclass
class _TenantVersion:
    version: _Version
    premises: object
    revision: object
    used_at: float


class Configuration:
    def __init__(
        self,
        config: Config,
        open_setup: Callable[[Config, OpenSetup | None], AbstractAsyncContextManager[OpenSetup]],
    ) -> None:
        self.current = config
        """The operator's."""
        self.overlay: Overlay | None = None
        self._open_setup = open_setup
        self._tenants: OrderedDict[str, _TenantVersion] = OrderedDict()
        self._kept: Counter[str] = Counter()
        self._loading: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    async def run(self, task_status: trio.TaskStatus[None]) -> None:
        async with trio.open_nursery() as self._versions:
            self._version: _Version = await self._versions.start(self._keep_open, self.current, None)
            task_status.started()
            await self._keep_reviewing()

    def of(self, tenant: str) -> Config:
        """As that tenant saw it at the last `refresh`."""
        return own.version.config if (own := self._tenants.get(tenant)) else self.current

    def borrow_setup(self, tenant: str) -> AbstractContextManager[OpenSetup]:
        return (own.version if (own := self._tenants.get(tenant)) else self._version).borrowed()

    @contextmanager
    def keeping(self, tenant: str) -> Iterator[None]:
        """Meanwhile the tenant's version is not dropped."""
        self._kept[tenant] += 1
        try:
            yield
        finally:
            self._kept[tenant] -= 1
            if not self._kept[tenant]:
                del self._kept[tenant]

    async def refresh(self, tenant: str) -> None:
        """It asks the store only for a tenant that may have definitions."""
        if not self.overlay or self.overlay.terms(tenant) is None:
            return self._drop(tenant)
        if self._is_current(tenant, await self.overlay.revision(tenant)):
            return None
        async with self._loading.setdefault(tenant, trio.Lock()):
            if not self._is_current(tenant, revision := await self.overlay.revision(tenant)):
                await self._load(self.overlay, tenant, revision)
        return None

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
        version = await self._versions.start(self._keep_open, kept, None)
        self._version.give_back()
        self._version, self.current = version, kept
        then()
        log.info("config.reloaded")
        return True

    def _premises(self, tenant: str) -> object:
        return self._version, self.overlay and self.overlay.terms(tenant)

    def _is_current(self, tenant: str, revision: object) -> bool:
        if not (own := self._tenants.get(tenant)):
            return False
        own.used_at = trio.current_time()
        self._tenants.move_to_end(tenant)
        return (own.premises, own.revision) == (self._premises(tenant), revision)

    async def _load(self, overlay: Overlay, tenant: str, revision: object) -> None:
        base, premises = self._version, self._premises(tenant)
        with base.borrowed():
            config = await overlay.apply(tenant, base.config)
            version = await self._versions.start(self._keep_open, config, base)
        self._drop(tenant)
        self._tenants[tenant] = _TenantVersion(version, premises, revision, trio.current_time())

    def _drop(self, tenant: str) -> None:
        if own := self._tenants.pop(tenant, None):
            own.version.give_back()

    async def _keep_reviewing(self) -> NoReturn:
        """Drops what is idle, and carries the operator's changes over to what is in use."""
        while True:
            await trio.sleep(REVIEW_INTERVAL_S)
            idle = [(tenant, own) for tenant, own in self._tenants.items() if tenant not in self._kept]
            for newer, (tenant, own) in enumerate(reversed(idle)):
                is_old = newer >= MAX_IDLE_TENANTS or trio.current_time() - own.used_at > MAX_IDLE_S
                if is_old or own.premises != self._premises(tenant):
                    self._drop(tenant)
            for tenant, own in list(self._tenants.items()):
                if own.premises != self._premises(tenant):
                    await self._try_to_refresh(tenant)

    async def _try_to_refresh(self, tenant: str) -> None:
        try:
            await self.refresh(tenant)
        except StoreUnavailable:
            pass
        except Exception:  # One tenant's must not end the node.
            log.exception("definitions.crashed", tenant=tenant)

    async def _keep_open(
        self, config: Config, base: _Version | None, task_status: trio.TaskStatus[_Version]
    ) -> None:
        with base.borrowed() if base else nullcontext() as operators:
            async with self._open_setup(config, operators) as setup:
                task_status.started(version := _Version(config, setup))
                await version.unused.wait()
