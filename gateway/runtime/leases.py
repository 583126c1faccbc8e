"""The leases that this node holds.

Each holder works inside a cancel scope, which is cancelled once its lease can no longer be proved. That
is counted from before the store was asked, so a node that cannot renew stops before another can take over.
"""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NoReturn, Protocol

import trio

from gateway.runtime.locks import EagerLock
from gateway.telemetry.metrics import LEASES_LOST
from persistence.actors import Lease, Leases
from persistence.address import Address
from persistence.bus import Hint
from persistence.errors import StoreUnavailable

MAX_RENEWAL_INTERVAL_S = 0.5
RETRY_INTERVAL_S = 0.05
CLOCK_MARGIN_S = 0.1


class Holder(Protocol):
    @property
    def mail_seen(self) -> int: ...

    def hint(self, hint: Hint) -> None: ...

    def begin_draining(self) -> None: ...

    def hand_back(self) -> None: ...


@dataclass(slots=True)
class _Held:
    lease: Lease
    holder: Holder
    scope: trio.CancelScope
    proved_until: float


class LeaseTable:
    def __init__(self, store: Leases, ttl_s: float) -> None:
        self._store = store
        self._interval_s = min(ttl_s / 4, MAX_RENEWAL_INTERVAL_S)
        # An outage may begin just before a renewal is due, and must still be survived for `ttl_s`.
        self._validity_s = ttl_s + self._interval_s
        self.store_ttl_s = self._validity_s + CLOCK_MARGIN_S
        self._lock = EagerLock()
        self._held: dict[Address, _Held] = {}
        self._alarm = trio.CancelScope()
        """One timer for all. Moving a deadline for each lease would take much of a busy node's CPU."""

    @asynccontextmanager
    async def hold(self, lease: Lease, holder: Holder, asked_at: float) -> AsyncIterator[None]:
        """Keeps the lease renewed, and cancels the block once it can no longer be proved."""
        held = _Held(lease, holder, trio.CancelScope(), asked_at + self._validity_s)
        async with self._lock:
            if earlier := self._held.get(lease.address):
                earlier.scope.deadline = earlier.proved_until  # It is releasing, and leaves the alarm's care.
            self._held[lease.address] = held
            if held.proved_until < self._alarm.deadline:
                self._alarm.deadline = held.proved_until
        try:
            with held.scope:
                yield
        finally:
            if held.scope.cancelled_caught:
                LEASES_LOST.inc()
            async with self._lock:  # Nobody awaits while holding it, so a cancelled task gets it too.
                if self._held.get(lease.address) is held:
                    del self._held[lease.address]

    async def holder_of(self, address: Address) -> Holder | None:
        async with self._lock:
            held = self._held.get(address)
            return held.holder if held else None

    async def holds(self, address: Address) -> bool:
        return await self.holder_of(address) is not None

    async def holders(self) -> list[Holder]:
        async with self._lock:
            return [held.holder for held in self._held.values()]

    async def run(self) -> None:
        async with trio.open_nursery() as tasks:
            tasks.start_soon(self._keep_renewed)
            tasks.start_soon(self._stop_the_unproved)

    async def _stop_the_unproved(self) -> NoReturn:
        while True:
            with self._alarm:
                await trio.sleep_forever()
            async with self._lock:
                now, soonest = trio.current_time(), math.inf
                for held in self._held.values():
                    if held.proved_until <= now:
                        held.scope.cancel()
                    else:
                        soonest = min(soonest, held.proved_until)
                self._alarm = trio.CancelScope(deadline=soonest)

    async def _keep_renewed(self) -> NoReturn:
        """On a busy node every await waits for all other tasks, so there are as few as can be."""
        while True:
            async with self._lock:
                all_held = [held for held in self._held.values() if not held.scope.cancel_called]
            asked_at = trio.current_time()
            try:
                await self._renew(all_held, asked_at)
            except StoreUnavailable:
                await trio.sleep(RETRY_INTERVAL_S)
                continue
            if trio.current_time() < asked_at + self._interval_s:
                await trio.sleep_until(asked_at + self._interval_s)

    async def _renew(self, all_held: list[_Held], asked_at: float) -> None:
        positions = (
            await self._store.renew([held.lease for held in all_held], self.store_ttl_s) if all_held else []
        )
        for held, position in zip(all_held, positions, strict=True):
            if position is not None:
                held.proved_until = asked_at + self._validity_s
            # This is the poll behind the store's hints. A holder whose lease is gone learns it
            # from its next read; cancelling it here could cut off its own release.
            if position is None or position > held.holder.mail_seen:
                held.holder.hint("mail")
