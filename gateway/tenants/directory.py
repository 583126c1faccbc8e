"""Who the tenants are: those in the configuration, and those that the API has put in the store.

A node answers from memory, and looks at the store every second. So a revoked key stops working
everywhere within seconds, and checking a key costs no round trip.
"""

import hashlib
import math
import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NoReturn

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.session.tenant_limits import TenantLimits
from gateway.config.reload import Configuration
from gateway.config.schema import Config, Limits
from gateway.config.table import DEFAULT_TENANT
from gateway.tenants import tokens
from gateway.tenants.tokens import EndUser
from persistence.address import SYSTEM_TENANT
from persistence.documents import DocumentKey, Documents, all_documents, change_document, read_value
from persistence.errors import StoreUnavailable

COLLECTION = "tenant"
REFRESH_INTERVAL_S = 1
_SOONEST_REFRESH_S = 0.05


class ApiKey(Struct, frozen=True):
    id: str
    digest: str
    created_at: datetime | None = None


class Tenant(Struct, frozen=True):
    limits: Limits = Limits()
    keys: tuple[ApiKey, ...] = ()
    erasing: bool = False
    incarnation: str = ""


class Caller(Struct, frozen=True):
    tenant: str
    digest: str
    """Of its key, or of the key that made its token."""
    is_admin: bool = False
    user: EndUser | None = None
    """Set if it has a token."""

    @property
    def identity(self) -> str:
        return f"{self.digest} {self.user.sender}" if self.user else self.digest


def digest_of(key: str) -> str:
    # Keys are long and random, so a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()


def new_key() -> tuple[str, ApiKey]:
    secret = "tk_" + secrets.token_urlsafe(32)
    return secret, ApiKey("k_" + secrets.token_hex(6), digest_of(secret), datetime.now(UTC))


def document_of(tenant: str) -> DocumentKey:
    return DocumentKey(SYSTEM_TENANT, COLLECTION, tenant)


class Directory:
    def __init__(self, store: Documents, configuration: Configuration, admin_key: str) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._store = store
        self._configuration = configuration
        self._admin = Caller(DEFAULT_TENANT, digest_of(admin_key), is_admin=True)
        self._admin_key = admin_key
        self.tenants: Mapping[str, Tenant] = {}
        self._names: Sequence[str] = ()
        self.slots: Mapping[str, int] = {}
        self._stored: dict[str, bytes] = {}
        self._callers: dict[str, Caller] = {}
        self._limits: dict[str, TenantLimits] = {}
        self._revision: object = object()
        self._refreshing = trio.Lock()
        self._reading = trio.Lock()
        """So that an older read never replaces a newer one."""
        self._refresh_began_at = -math.inf
        self.rebuild()

    @property
    def config(self) -> Config:
        """The operator's."""
        return self._configuration.current

    def names(self) -> Sequence[str]:
        """In order. They are sorted once for each change, since every admin's console polls them."""
        self._names = self._names or sorted(self.tenants)
        return self._names

    def is_configured(self, name: str) -> bool:
        return name == DEFAULT_TENANT or name in self._configuration.current.tenants

    def tenant_limits(self, name: str) -> TenantLimits:
        limits, view = self._limits.get(name) or TenantLimits(), self._configuration.of(name)
        if view is self._configuration.current:
            return limits
        usable = (agent for agent in view.agents if agent in limits.agents or agent in view.own.lineages)
        return replace(limits, agents=tuple(usable))

    def operators_agents(self, name: str) -> tuple[str, ...]:
        """Those that the tenant may use."""
        return limits.agents if (limits := self._limits.get(name)) else ()

    async def catch_up(self, tenant: str, agent: str | None = None) -> None:
        """Another node may have made the tenant, or given it that agent, a moment ago."""
        if tenant not in self.tenants and tenant != SYSTEM_TENANT:
            await self.refresh_tenant(tenant)
        await self._configuration.refresh(tenant)
        if agent and agent not in self.tenant_limits(tenant).agents:
            await self.refresh_tenant(tenant)
            await self._configuration.refresh(tenant)

    def retentions(self) -> dict[str, float | None]:
        default = self._configuration.current.sessions.retention
        return {name: tenant.limits.retention or default for name, tenant in self.tenants.items()}

    def is_valid(self, caller: Caller) -> bool:
        if caller.user and caller.user.expires_at <= time.time():
            return False
        if caller.digest == self._admin.digest:
            return caller.tenant in self.tenants and not self.tenants[caller.tenant].erasing
        return self._callers.get(caller.digest) == Caller(caller.tenant, caller.digest)

    async def authenticate(self, key: str) -> Caller | None:
        """It also gives the caller of a token that has expired, who is not valid."""
        if not self._caller_with(key) and key.startswith(("tk_", tokens.PREFIX)):
            await self.refresh()  # The key may have been made a moment ago, on another node.
        return self._caller_with(key)

    def make_token(self, maker: Caller, user: EndUser) -> str:
        return tokens.write_token(user, self._signing_secret(user.tenant, maker.digest))

    def _caller_with(self, key: str) -> Caller | None:
        if caller := self._callers.get(digest_of(key)):
            return caller
        user = tokens.claims_of(key) if key.startswith(tokens.PREFIX) else None
        if user and (tenant := self.tenants.get(user.tenant)):
            for digest in (self._admin.digest, *(known.digest for known in tenant.keys)):
                if tokens.is_signed(key, user, self._signing_secret(user.tenant, digest)):
                    return Caller(user.tenant, digest, user=user)
        return None

    def _signing_secret(self, tenant: str, digest: str) -> str:
        """The store has the digest too, so the admin key keeps a backup from being enough to forge one."""
        return f"{self._admin_key} {digest} {self.tenants[tenant].incarnation}"

    async def change(self, name: str, edit: Callable[[Tenant | None], Tenant]) -> Tenant:
        """`edit` gets None for an unknown tenant. It is called again if another writer was first."""
        edited = []

        def encode(stored: bytes | None) -> bytes:
            edited.append(edit(_decode(stored) if stored else None))
            return msgspec.json.encode(edited[-1], enc_hook=float)

        await change_document(self._store, document_of(name), encode)
        await self.refresh_tenant(name)
        return edited[-1]

    async def keep_fresh(self) -> NoReturn:
        while True:
            await trio.sleep(REFRESH_INTERVAL_S)
            with suppress(StoreUnavailable):
                await self.refresh()

    async def refresh(self) -> None:
        """Callers share one look at the store, so that a flood of wrong keys cannot multiply them."""
        asked_at = trio.current_time()
        async with self._refreshing:
            if self._refresh_began_at > asked_at:
                return
            await trio.sleep_until(self._refresh_began_at + _SOONEST_REFRESH_S)
            began_at = trio.current_time()
            async with self._reading:
                if (revision := await self._store.revision(SYSTEM_TENANT, COLLECTION)) != self._revision:
                    documents = all_documents(self._store, SYSTEM_TENANT, COLLECTION)
                    found = {document.key.name: document.value async for document in documents}
                    self._take(dict.fromkeys(self._stored) | found)
            self._refresh_began_at, self._revision = began_at, revision

    async def refresh_tenant(self, name: str) -> None:
        """Its cost does not grow with the number of tenants."""
        async with self._reading:
            self._take({name: await read_value(self._store, document_of(name))})

    def rebuild(self) -> None:
        """After a reload."""
        self._configured = _configured(self._configuration.current)
        self._index({*self.tenants, *self._stored, *self._configured})

    def _take(self, found: Mapping[str, bytes | None]) -> None:
        changed = [name for name, value in found.items() if value != self._stored.get(name)]
        for name in changed:
            if value := found[name]:
                self._stored[name] = value
            else:
                del self._stored[name]
        if changed:
            self._index(changed)

    def _index(self, names: Iterable[str]) -> None:
        # These two are replaced, since others read them across awaits and in threads.
        tenants, slots = dict(self.tenants), dict(self.slots)
        for name in names:
            for key in tenants.pop(name, Tenant()).keys:
                if self._callers.get(key.digest) == Caller(name, key.digest):
                    del self._callers[key.digest]
            self._limits.pop(name, None)
            slots.pop(name, None)
            if tenant := self._configured.get(name) or (name in self._stored and _decode(self._stored[name])):
                tenants[name], self._limits[name] = tenant, _limits_of(self.config, name, tenant)
                self._callers |= {key.digest: Caller(name, key.digest) for key in tenant.keys}
                if tenant.limits.max_running_turns is not None:
                    slots[name] = tenant.limits.max_running_turns
        self._callers[self._admin.digest] = self._admin
        self.tenants, self.slots, self._names = tenants, slots, ()
        self.on_change()


def _decode(stored: bytes) -> Tenant:
    return msgspec.json.decode(stored, type=Tenant, dec_hook=lambda kind, value: kind(value))


def _configured(config: Config) -> dict[str, Tenant]:
    tenants = {DEFAULT_TENANT: Tenant()}
    for name, table in config.tenants.items():
        keys = tuple(
            ApiKey(f"configured-{number}", digest_of(key)) for number, key in enumerate(table.keys, 1)
        )
        tenants[name] = Tenant(
            Limits(**{field: getattr(table, field) for field in Limits.__struct_fields__}), keys
        )
    default = tenants[DEFAULT_TENANT]
    return tenants | {
        DEFAULT_TENANT: replace(default, limits=replace(default.limits, agents=tuple(config.agents)))
    }


def _limits_of(config: Config, name: str, tenant: Tenant) -> TenantLimits:
    limits = tenant.limits
    # A reload can take an agent's sandbox away after a stored tenant was given it.
    agents = tuple(
        agent for agent in limits.agents if not (tenant.erasing or config.objection_to(name, agent))
    )
    return TenantLimits(
        incarnation=tenant.incarnation,
        agents=agents,
        max_running_turns=limits.max_running_turns,
        messages_per_minute=limits.messages_per_minute,
        tokens_per_day=limits.tokens_per_day,
        spend_per_day=limits.spend_per_day,
        spend_per_month=limits.spend_per_month,
        sender_spend_per_day=limits.sender_spend_per_day,
        sender_messages_per_minute=limits.sender_messages_per_minute,
    )
