"""Erases sessions: when asked, when they have been idle for too long, and with their tenant."""

import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import structlog
import trio

from actors.session.core.mail import Stop
from actors.session.core.state import decode_state
from actors.tools.delegate import children_prefix
from actors.tools.workspace import remove_folder, session_folder, sessions_folder
from gateway.config.reload import Configuration
from gateway.files.links import release_files, release_forgotten_files
from gateway.runtime.agent_cache import AgentCache
from gateway.runtime.controls import post_and_wait
from gateway.sessions.scores import erase_scores
from persistence.address import SESSION, Address
from persistence.errors import ActorBusy, StoreFull, StoreUnavailable, UnknownActor
from persistence.store import Store
from persistence.walk import all_addresses, all_heads

SWEEPS_PER_RETENTION = 20
SHORTEST_SWEEP_INTERVAL_S, LONGEST_SWEEP_INTERVAL_S = 1, 3600
FIRST_SWEEP_S = 60

EraseBelongings = Callable[[Address], Awaitable[None]]
"""Erases what a leaf stores for that session."""
SessionsToKeep = Callable[[str, Collection[str]], Awaitable[set[str]]]
"""Given a tenant and its sessions that are about to expire: those that a leaf still needs."""


class Eraser:
    def __init__(
        self,
        store: Store,
        configuration: Configuration,
        cache: AgentCache,
        belongings: Sequence[EraseBelongings],
        keepers: Sequence[SessionsToKeep],
    ) -> None:
        self._store = store
        self._configuration = configuration
        self._cache = cache
        self._belongings = belongings
        self._keepers = keepers

    async def erase(self, address: Address) -> None:
        """The session goes last, so that an erasure that was cut short can be asked for again."""
        head = await self._store.head(address)
        # Stopping first ends a running turn in the user's name, not as a lost lease.
        # It is also how a delegate's parent hears of it, whether or not the delegate has begun.
        if head.busy or head.pending or decode_state(head.state).processes:
            with suppress(StoreFull):  # Then it does end as a lost lease.
                await post_and_wait(self._store, address, Stop(all_processes=True))
        await self._erase_belongings(address)
        await self._store.erase(address)
        await release_files(self._store, address)

    async def erase_tenant(self, tenant: str) -> None:
        async for address in all_addresses(self._store, tenant):
            with suppress(UnknownActor):
                await (self.erase if address.kind == SESSION else self._store.erase)(address)
        for root in self._workspace_roots("session") | self._workspace_roots("tenant"):
            for folder in (root / tenant, sessions_folder(root, tenant)):
                await trio.to_thread.run_sync(remove_folder, folder)
        await self._store.erase_tenant(tenant)

    async def keep_sweeping(self, retentions: Callable[[], dict[str, float | None]]) -> NoReturn:
        """`retentions` gives each tenant's. Every node sweeps; the store lets only one erase."""
        started, swept_at = trio.current_time(), dict[str, float]()
        while True:
            await trio.sleep(SHORTEST_SWEEP_INTERVAL_S)
            ephemeral_s = self._configuration.current.sessions.scratch_retention
            for tenant, named_s in retentions().items():
                interval_s = min(
                    min(ephemeral_s, named_s or ephemeral_s) / SWEEPS_PER_RETENTION, LONGEST_SWEEP_INTERVAL_S
                )
                due_at = (
                    swept_at[tenant] + interval_s
                    if tenant in swept_at
                    else started + min(interval_s, FIRST_SWEEP_S)
                )
                if trio.current_time() >= due_at:
                    try:
                        await self._sweep(tenant, named_s, min(ephemeral_s, named_s or ephemeral_s))
                    except StoreUnavailable:
                        continue
                    except Exception:
                        structlog.get_logger().exception("sweep.crashed", tenant=tenant)
                    swept_at[tenant] = trio.current_time()

    async def _sweep(self, tenant: str, named_s: float | None, ephemeral_s: float) -> None:
        idle_since_ms, names = {}, set()
        async for head in all_heads(self._store, tenant, SESSION):
            names.add(head.name)
            retention_s = ephemeral_s if head.ephemeral else named_s
            if retention_s is not None and head.updated_ms < (
                since_ms := round((time.time() - retention_s) * 1000)
            ):
                idle_since_ms[head.name] = since_ms
        for sessions_to_keep in self._keepers if idle_since_ms else ():
            for name in await sessions_to_keep(tenant, idle_since_ms):
                del idle_since_ms[name]
        for name, since_ms in idle_since_ms.items():
            with suppress(ActorBusy, UnknownActor):
                await self._store.erase(address := Address(tenant, name), since_ms)
                names.remove(name)
                await self._erase_belongings(address)
                structlog.get_logger().info("session.expired", tenant=tenant, session=name)
        await release_forgotten_files(self._store, tenant, names)

    async def _erase_belongings(self, address: Address) -> None:
        async for child in all_heads(self._store, address.tenant, SESSION, children_prefix(address.name)):
            with suppress(UnknownActor):
                await self.erase(Address(address.tenant, child.name))
        await erase_scores(self._store, address)
        for erase in self._belongings:
            await erase(address)
        for root in self._workspace_roots("session"):
            await trio.to_thread.run_sync(remove_folder, session_folder(root, address.tenant, address.name))
        await self._cache.forget(address)

    def _workspace_roots(self, scope: str) -> set[Path]:
        config = self._configuration.current
        return {
            config.workspace_of(agent) for agent in config.agents.values() if agent.workspace_scope == scope
        }
