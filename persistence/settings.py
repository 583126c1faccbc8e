"""Changes an actor's settings without losing another writer's change."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from persistence.store import SETTINGS, Address, Outdated, Store, UnknownActor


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
