"""Keeps what is costly to rebuild between a session's turns: its decoded history and encoded prompt.

An entry leaves the cache while it is in use, so nothing in use can be evicted. It knows its log
position, and catches up with turns that ran elsewhere. Its encodings are keyed by the model settings
that they depend on, so a changed configuration never gets stale bytes.
"""

from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NoReturn

import trio

from actors.session.history import History
from gateway.runtime.locks import EagerLock
from gateway.telemetry.metrics import CACHE_LOOKUPS
from persistence.address import Address

MAX_ENTRIES = 4096
MAX_BYTES = 256 * 2**20
MAX_IDLE_S = 15 * 60


@dataclass(frozen=True)
class _Entry:
    incarnation: int
    history: History
    size_bytes: int
    expires_at: float


class AgentCache:
    def __init__(
        self, max_entries: int = MAX_ENTRIES, max_bytes: int = MAX_BYTES, max_idle_s: float = MAX_IDLE_S
    ) -> None:
        self._max_entries = max_entries
        self._max_bytes = max_bytes
        self._max_idle_s = max_idle_s
        self._lock = EagerLock()
        self._entries: OrderedDict[Address, _Entry] = OrderedDict()
        self._bytes = 0

    @asynccontextmanager
    async def borrow(
        self, address: Address, incarnation: int, build: Callable[[], History]
    ) -> AsyncIterator[History]:
        """A borrower that raises or is cancelled does not give its entry back."""
        async with self._lock:
            entry = self._evict(address)
        cached = entry.history if entry and entry.incarnation == incarnation else None
        CACHE_LOOKUPS.labels("hit" if cached else "miss").inc()
        history = cached or build()
        yield history
        entry = _Entry(incarnation, history, history.size_bytes(), trio.current_time() + self._max_idle_s)
        async with self._lock:
            self._evict(address)
            if entry.size_bytes <= self._max_bytes:
                self._entries[address] = entry
                self._bytes += entry.size_bytes
            self._trim()

    async def forget(self, address: Address) -> None:
        async with self._lock:
            self._evict(address)

    async def clear(self) -> None:
        async with self._lock:
            self._entries.clear()
            self._bytes = 0

    async def keep_trimmed(self) -> NoReturn:
        while True:
            await trio.sleep(self._max_idle_s / 10)
            async with self._lock:
                self._trim()

    def _trim(self) -> None:
        while self._entries:
            address, oldest = next(iter(self._entries.items()))
            within_bounds = len(self._entries) <= self._max_entries and self._bytes <= self._max_bytes
            if within_bounds and oldest.expires_at > trio.current_time():
                return
            self._evict(address)

    def _evict(self, address: Address) -> _Entry | None:
        if entry := self._entries.pop(address, None):
            self._bytes -= entry.size_bytes
        return entry
