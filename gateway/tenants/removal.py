"""Erases a tenant. It is a background actor, so one node does it, and another if that one dies."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio
from msgspec.structs import replace

from gateway.runtime.background import BackgroundActor
from gateway.tenants.directory import REFRESH_INTERVAL_S, Directory, Tenant, document_of
from gateway.tenants.health import entry_of
from persistence.actors import Mailboxes, Post
from persistence.address import SYSTEM_TENANT, Address
from persistence.store import Store

REMOVAL = "tenant"
"""The kind of that actor. It is named TENANT/INCARNATION, or just TENANT if format 1 began it."""


class _AlreadyRemoved(Exception):
    pass


async def begin_removal(store: Mailboxes, directory: Directory, name: str) -> None:
    """The tenant's keys are revoked when it returns."""
    if (tenant := directory.tenants.get(name)) and not tenant.erasing:
        removal = Address(SYSTEM_TENANT, f"{name}/{tenant.incarnation}", REMOVAL)
        await store.post(removal, Post(b"erase", id="erase", agent=REMOVAL, control=True))
        with suppress(_AlreadyRemoved):
            await _close(directory, removal)


async def remove_tenant(
    store: Store, directory: Directory, erase: Callable[[str], Awaitable[None]], actor: BackgroundActor
) -> None:
    with suppress(_AlreadyRemoved):
        name = await _close(directory, actor.address)
        await erase(name)
        # Other nodes may have honoured its keys until their next look at the store.
        await trio.sleep(2 * REFRESH_INTERVAL_S)
        await erase(name)
        await store.delete_document(entry_of(name))
        await store.delete_document(document_of(name))
        await directory.refresh_tenant(name)
    await store.erase(actor.address)


async def _close(directory: Directory, removal: Address) -> str:
    """Returns the tenant's name. A removal that outlives its tenant spares a new one of that name."""
    name, has_incarnation, incarnation = removal.name.partition("/")

    def close(tenant: Tenant | None) -> Tenant:
        if not tenant or (has_incarnation and tenant.incarnation != incarnation):
            raise _AlreadyRemoved
        return replace(tenant, keys=(), erasing=True)

    await directory.change(name, close)
    return name
