"""Goes through all of a tenant's actors, a page at a time."""

from collections.abc import AsyncIterator

from persistence.actors import Actors, ActorSummary
from persistence.address import Address
from persistence.catalog import Catalog, Selection

_PAGE = 500


async def all_heads(store: Actors, tenant: str, kind: str, prefix: str = "") -> AsyncIterator[ActorSummary]:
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


async def all_selected(store: Catalog, tenant: str, selection: Selection) -> AsyncIterator[ActorSummary]:
    selected = await store.select(tenant, selection, None, _PAGE)
    while True:
        for head in selected.heads:
            yield head
        if not selected.read_to:
            return
        selected = await store.select(tenant, selection, selected.read_to, _PAGE)


async def all_addresses(store: Actors, tenant: str) -> AsyncIterator[Address]:
    for kind in await store.kinds(tenant):
        async for head in all_heads(store, tenant, kind):
            yield Address(tenant, head.name, kind)
