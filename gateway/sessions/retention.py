"""Finds the sessions that have been idle for too long. Every node sweeps; the store lets only one erase.

A sweep walks back from the cutoff in order of recency, so its cost follows what has aged.
"""

import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import NoReturn

import structlog
import trio

from gateway.files.links import release_forgotten_files
from gateway.sessions.erasure import Eraser
from persistence.actors import ActorSummary
from persistence.address import Address
from persistence.catalog import Place, Selection
from persistence.documents import DocumentKey, read_value
from persistence.errors import ActorBusy, StoreFull, StoreUnavailable, UnknownActor
from persistence.store import Store

SWEEPS_PER_RETENTION = 20
LONGEST_SWEEP_INTERVAL_S = 3600
FIRST_SWEEP_S = 60
FORGOTTEN_FILES_INTERVAL_S = 86_400
TENANTS_PER_S = 1000
"""Whose time is looked at, so that an idle node's cost does not grow with them."""
FIRST_SWEEPS_PER_S = 5
"""Tenants begin one after another, and so do not come due together later either."""
_BATCH = 500

SessionsToKeep = Callable[[str, Collection[str]], Awaitable[set[str]]]
"""Given a tenant and its sessions that are about to expire: those that a leaf still needs."""

log = structlog.get_logger()


class Retention:
    def __init__(self, store: Store, eraser: Eraser, keepers: Sequence[SessionsToKeep]) -> None:
        self._store = store
        self._eraser = eraser
        self._keepers = keepers
        self._files_checked_at: dict[str, float] = {}

    async def keep_sweeping(
        self, named_s: Callable[[], dict[str, float | None]], ephemeral_s: Callable[[], float]
    ) -> NoReturn:
        """`named_s` gives each tenant's retention."""
        started, swept_at, retentions = trio.current_time(), dict[str, float](), named_s()
        while True:
            await trio.sleep(max(1, len(retentions) / TENANTS_PER_S))
            for place, (tenant, own_s) in enumerate((retentions := named_s()).items()):
                shortest_s = min(ephemeral_s(), own_s or math.inf)
                interval_s = min(shortest_s / SWEEPS_PER_RETENTION, LONGEST_SWEEP_INTERVAL_S)
                first_at = started + min(interval_s, FIRST_SWEEP_S) + place / FIRST_SWEEPS_PER_S % interval_s
                if trio.current_time() >= (swept_at[tenant] + interval_s if tenant in swept_at else first_at):
                    try:
                        await self.sweep(tenant, own_s, shortest_s)
                    except StoreUnavailable:
                        continue
                    except Exception:
                        log.exception("sweep.crashed", tenant=tenant)
                    swept_at[tenant] = trio.current_time()

    async def sweep(self, tenant: str, named_s: float | None, ephemeral_s: float) -> None:
        if named_s is not None:
            async for heads in self._aged(tenant, 0, cutoff_ms := _ago_ms(named_s)):
                await self._expire(tenant, heads, cutoff_ms)
        if ephemeral_s != named_s:
            await self._sweep_ephemeral(tenant, _ago_ms(ephemeral_s))
        if trio.current_time() >= self._files_checked_at.get(tenant, -math.inf) + FORGOTTEN_FILES_INTERVAL_S:
            await release_forgotten_files(self._store, tenant)
            self._files_checked_at[tenant] = trio.current_time()

    async def _sweep_ephemeral(self, tenant: str, cutoff_ms: int) -> None:
        """Named sessions stay behind the cutoff, so a mark says how far back there are only those."""
        mark = DocumentKey(tenant, "retention", "swept_to")
        swept_to_ms, has_passed_any = cutoff_ms, False
        async for heads in self._aged(tenant, int(await read_value(self._store, mark) or 0), cutoff_ms):
            kept = await self._expire(tenant, [head for head in heads if head.ephemeral], cutoff_ms)
            swept_to_ms = min([swept_to_ms, *(head.recent_ms for head in kept)])
            has_passed_any |= not all(head.ephemeral for head in heads)
        if has_passed_any:
            with suppress(StoreFull):
                await self._store.write_document(mark, b"%d" % swept_to_ms)

    async def _aged(self, tenant: str, from_ms: int, cutoff_ms: int) -> AsyncIterator[list[ActorSummary]]:
        place: Place | None = Place(cutoff_ms, "")
        limit = 8  # Most sweeps find little or nothing.
        while place and place.recent_ms >= from_ms:
            selected = await self._store.select(tenant, Selection(by_recency=True), place, limit)
            yield [head for head in selected.heads if head.recent_ms >= from_ms]
            place, limit = selected.read_to, _BATCH

    async def _expire(self, tenant: str, heads: Sequence[ActorSummary], cutoff_ms: int) -> list[ActorSummary]:
        """Gives those that have to stay."""
        unneeded, erased = {head.name for head in heads}, set()
        for sessions_to_keep in self._keepers if heads else ():
            unneeded -= await sessions_to_keep(tenant, unneeded)
        for name in sorted(unneeded):
            with suppress(ActorBusy, UnknownActor):
                await self._eraser.expire(Address(tenant, name), cutoff_ms)
                log.info("session.expired", tenant=tenant, session=name)
                erased.add(name)
        return [head for head in heads if head.name not in erased]


def _ago_ms(seconds: float) -> int:
    return max(0, round((time.time() - seconds) * 1000))
