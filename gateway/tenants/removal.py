"""Erases a tenant. It is a chore under a lease, so one node does it, and another if that one dies."""

import trio
from msgspec.structs import replace

from gateway.runtime.background import BackgroundActor
from gateway.sessions.erasure import Eraser
from gateway.tenants.directory import REFRESH_INTERVAL_S, Directory, Tenant
from persistence.store import Store


def closed(tenant: Tenant | None) -> Tenant:
    return replace(tenant or Tenant(), keys=(), erasing=True)


async def remove_tenant(store: Store, directory: Directory, eraser: Eraser, actor: BackgroundActor) -> None:
    name = actor.address.name
    await directory.change(name, closed)
    await eraser.erase_tenant(name)
    # Other nodes may have honoured its keys until their next look at the store.
    await trio.sleep(2 * REFRESH_INTERVAL_S)
    await eraser.erase_tenant(name)
    await store.erase(actor.address)
    await directory.refresh()
