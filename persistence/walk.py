"""What takes several calls to a store: walking through its actors, and changing one's settings."""

import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from persistence.store import SETTINGS, Address, Head, Outdated, Store, UnknownActor

_PAGE = 500


async def all_heads(store: Store, tenant: str, kind: str, prefix: str = "") -> AsyncIterator[Head]:
    """Those whose names are longer than `prefix` and begin with it. Erasing them on the way is safe."""
    after, size = prefix, 8 if prefix else _PAGE
    while heads := await store.heads(tenant, kind, after, size):
        for head in heads:
            if not head.name.startswith(prefix):
                return
            yield head
        if len(heads) < size:
            return
        after, size = heads[-1].name, _PAGE


async def all_addresses(store: Store, tenant: str) -> AsyncIterator[Address]:
    for kind in await store.kinds(tenant):
        async for head in all_heads(store, tenant, kind):
            yield Address(tenant, head.name, kind)


async def change_settings(store: Store, address: Address, edit: Callable[[bytes | None], bytes]) -> None:
    """For actors that are only their settings. `edit` is called again if another writer was first.

    The actor's label becomes a digest of them, so that a listing shows which have changed.
    """
    while True:
        stored = None
        with suppress(UnknownActor):
            stored = await store.read_record(address, SETTINGS)
        edited = edit(stored)
        with suppress(Outdated):
            return await store.configure(address, hashlib.sha256(edited).hexdigest()[:16], edited, stored)
