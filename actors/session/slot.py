"""A session's place among the turns that its node, and its tenant, may run at once."""

from collections.abc import Callable
from contextlib import suppress

import trio

from persistence.actors import Claim, Leases
from persistence.errors import LeaseLost
from persistence.retry import retry_store

TENANT_FULL_POLL_S = 0.2


class Slot:
    def __init__(
        self,
        places: trio.CapacityLimiter,
        store: Leases,
        claim: Claim,
        tenant_limit: Callable[[], int | None],
        on_release: Callable[[], None],
    ) -> None:
        self.held = False
        self._places = places
        self._store = store
        self._lease = claim.lease
        self._tenant_limit = tenant_limit
        self._on_release = on_release
        self._counted_by_store = claim.has_slot

    def take_if_free(self) -> None:
        """For a slot that the store has granted already."""
        with suppress(trio.WouldBlock):
            self._places.acquire_on_behalf_of_nowait(self)
            self.held = True

    async def take(self) -> None:
        while not self.held:
            await self._places.acquire_on_behalf_of(self)
            await self._keep_if_tenant_has_room()
            if not self.held:
                await trio.sleep(TENANT_FULL_POLL_S)

    async def try_to_take(self) -> None:
        if not self.held and self._places.available_tokens > 0:
            self._places.acquire_on_behalf_of_nowait(self)
            await self._keep_if_tenant_has_room()

    async def give_up(self) -> None:
        """While the lease is kept."""
        if self._counted_by_store and self._tenant_limit() is not None:
            self._counted_by_store = False
            with suppress(LeaseLost):  # The actor finds that out for itself.
                await retry_store(lambda: self._store.free_slot(self._lease))
        self.end_with_lease()

    def end_with_lease(self) -> None:
        if self.held:
            self.held = False
            self._places.release_on_behalf_of(self)
            self._on_release()

    async def _keep_if_tenant_has_room(self) -> None:
        try:
            self.held = await self._tenant_has_room()
        finally:
            if not self.held:
                self._places.release_on_behalf_of(self)

    async def _tenant_has_room(self) -> bool:
        if (limit := self._tenant_limit()) is None:
            return True
        self._counted_by_store = True
        with suppress(LeaseLost):
            return await retry_store(lambda: self._store.take_slot(self._lease, limit))
        return False
