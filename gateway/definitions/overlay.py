"""Lays the definitions in the store over the operator's configuration."""

from functools import partial

import trio
from msgspec.structs import replace

from actors.http.reach import Reach
from gateway.config.ownership import Key
from gateway.config.schema import Config, Limits
from gateway.definitions.failures import Failures
from gateway.definitions.grants import Grants
from gateway.definitions.resolver import Resolver
from gateway.definitions.stored import COLLECTION, Definitions, read_definitions
from gateway.leaf import Core
from gateway.tenants.vault import Keyring

_NOTHING = Limits(agents=())


class StoredOverlay:
    def __init__(self, core: Core, failures: Failures) -> None:
        self._core = core
        self._failures = failures
        # More threads would only take more of the interpreter from the event loop.
        self.threads = trio.CapacityLimiter(2)

    def limits(self, tenant: str) -> Limits:
        known = self._core.directory.tenants.get(tenant)
        return known.limits if known and not known.erasing else _NOTHING

    def terms(self, tenant: str) -> object:
        if not (limits := self.limits(tenant)).may_define:
            return None
        return limits, self._core.directory.tenants[tenant].incarnation

    async def revision(self, tenant: str) -> object:
        return await self._core.store.revision(tenant, COLLECTION)

    async def defines(self, tenant: str, key: Key) -> bool:
        return key in (await read_definitions(self._core.store, tenant))[0].by_key

    async def apply(self, tenant: str, operators: Config) -> Config:
        definitions, _ = await read_definitions(self._core.store, tenant)
        resolver = self.resolver(operators, definitions, await self._core.vault.keyring(tenant))
        await trio.to_thread.run_sync(resolver.resolve_all, limiter=self.threads)
        if resolver.errors:
            self._core.examiner.suspect(tenant)
        own = replace(resolver.view.own, on_outcome=partial(self._failures.hear, tenant))
        return replace(resolver.view, _own=own)

    def grants(self, operators: Config, tenant: str) -> Grants:
        return Grants(operators, tenant, self._core.directory.operators_agents(tenant), self._core.vocabulary)

    def resolver(self, operators: Config, definitions: Definitions, keyring: Keyring) -> Resolver:
        tenant, vocabulary = keyring.tenant, self._core.vocabulary
        grants, reach = self.grants(operators, tenant), Reach(partial(self._hosts, tenant))
        return Resolver(definitions.by_key, self.limits(tenant), grants, keyring, reach, vocabulary)

    def _hosts(self, tenant: str) -> tuple[str, ...]:
        return self.limits(tenant).hosts
