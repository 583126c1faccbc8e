"""Erases sessions: when asked, when they have been idle for too long, and with their person or tenant."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import trio

from actors.session.core.mail import Stop
from actors.session.core.state import decode_state
from actors.tools.delegate import children_prefix
from actors.tools.mcp.data_folder import erase_data
from actors.tools.workspace import remove_folder, session_folder, sessions_folder
from gateway.config.mcp import DATA_FOLDER
from gateway.config.reload import Configuration
from gateway.files.keeper import erase_file
from gateway.files.links import release_files
from gateway.runtime.agent_cache import AgentCache
from gateway.runtime.controls import post_and_wait
from gateway.sessions.belongings import Owner, erase_belongings
from gateway.sessions.scores import erase_scores
from persistence.address import SESSION, Address
from persistence.errors import StoreFull, UnknownActor
from persistence.store import Store
from persistence.walk import all_addresses, all_heads

EraseBelongings = Callable[[Address], Awaitable[None]]
"""Erases what a leaf stores for that session."""


class Eraser:
    def __init__(
        self,
        store: Store,
        configuration: Configuration,
        cache: AgentCache,
        belongings: Sequence[EraseBelongings],
    ) -> None:
        self._store = store
        self._configuration = configuration
        self._cache = cache
        self._belongings = belongings

    async def erase(self, address: Address) -> None:
        """The session goes last, so that an erasure that was cut short can be asked for again."""
        await self.stop(address)
        await self._erase_belongings(address)
        await self._store.erase(address)
        await release_files(self._store, address)

    async def stop(self, address: Address) -> None:
        """Ends a running turn in the user's name, not as a lost lease.

        It is also how a delegate's parent hears of an erasure, whether or not the delegate has begun.
        """
        head = await self._store.head(address)
        if head.busy or head.pending or decode_state(head.state).processes:
            with suppress(StoreFull):  # Then it does end as a lost lease.
                await post_and_wait(self._store, address, Stop(all_processes=True))

    async def erase_file(self, file: Address) -> None:
        await erase_file(self._store, self._configuration.current, file)

    async def erase_tenant(self, tenant: str) -> None:
        async for address in all_addresses(self._store, tenant):
            with suppress(UnknownActor):
                await (self.erase if address.kind == SESSION else self._store.erase)(address)
        config = self._configuration.current
        for root in config.workspace_roots("session") | config.workspace_roots("tenant"):
            for folder in (root / tenant, sessions_folder(root, tenant)):
                await trio.to_thread.run_sync(remove_folder, folder)
        await erase_data(config.server.state_dir / DATA_FOLDER, tenant)
        await self._store.erase_tenant(tenant)

    async def expire(self, address: Address, unchanged_since_ms: int) -> None:
        """Raises `ActorBusy` if it has changed since, or has work."""
        await self._store.erase(address, unchanged_since_ms)
        await self._erase_belongings(address)
        await release_files(self._store, address)

    async def _erase_belongings(self, address: Address) -> None:
        async for child in all_heads(self._store, address.tenant, SESSION, children_prefix(address.name)):
            with suppress(UnknownActor):
                await self.erase(Address(address.tenant, child.name))
        await erase_scores(self._store, address)
        await erase_belongings(self._store, address.tenant, Owner("session", address.name))
        for erase in self._belongings:
            await erase(address)
        for root in self._configuration.current.workspace_roots("session"):
            await trio.to_thread.run_sync(remove_folder, session_folder(root, address.tenant, address.name))
        await self._cache.forget(address)
