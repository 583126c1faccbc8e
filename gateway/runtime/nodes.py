"""Each node leaves word of itself in the store, so that any node can say how all of them are."""

from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from gateway.runtime.store_loss import MARK
from persistence.address import SYSTEM_TENANT
from persistence.documents import NODES, DocumentKey, Documents, all_documents
from persistence.errors import StoreUnavailable

REPORT_INTERVAL_S = 5
LOST_AFTER = timedelta(seconds=3 * REPORT_INTERVAL_S)
FORGOTTEN_AFTER = timedelta(hours=1)
SIGN_OFF_TIMEOUT_S = 1
_OVERDUE_AFTER = timedelta(seconds=REPORT_INTERVAL_S + 2)
_MAX_OUTAGES = 10


class NodeReport(Struct, frozen=True, kw_only=True):
    id: str = ""
    """New with each start."""
    name: str
    shares_name: bool = False
    """Another node that is up has the same."""
    address: str
    """Its host's name and its port."""
    worker: int | None = None
    """Its number among the workers that share that port."""
    installation: str = ""
    """A digest of what stays the same through a restart, even if the name and the port do not."""
    state: Literal["up", "draining", "lost"]
    version: str
    started_at: datetime
    seen_at: datetime
    running_turns: int
    max_running_turns: int

    def has_replaced(self, other: Self) -> bool:
        """One that has reported since this one started is another node, or is still draining."""
        in_place = self.address == other.address and (self.worker or 1) == (other.worker or 1)
        is_restart = self.name == other.name or (self.installation, self.worker) == (
            other.installation,
            other.worker,
        )
        if other.seen_at < self.started_at:
            return in_place or is_restart
        return in_place and other.state == "lost" and other.started_at < self.started_at


class Roster:
    """This node's view of all. While it could not report itself, the silence of others does not count."""

    def __init__(self, store: Documents, own_report: Callable[[], NodeReport]) -> None:
        self._store = store
        self._own_report = own_report
        self._reported_at = datetime.now(UTC)
        self._outages: deque[tuple[datetime, datetime]] = deque(maxlen=_MAX_OUTAGES)

    async def report(self) -> None:
        own = self._own_report()
        await self._store.write_document(_key(own.id), msgspec.json.encode(own))
        now = datetime.now(UTC)
        self._outages += self._open_outage(now)
        self._reported_at = now

    async def sign_off(self) -> None:
        with trio.move_on_after(SIGN_OFF_TIMEOUT_S), suppress(StoreUnavailable):
            await self._store.delete_document(_key(self._own_report().id))

    async def read(self) -> list[NodeReport]:
        """By name. It forgets those that are long gone, or have been restarted."""
        own, now = self._own_report(), datetime.now(UTC)
        stored = {
            document.key: self._judged(msgspec.json.decode(document.value, type=NodeReport), now)
            async for document in all_documents(self._store, SYSTEM_TENANT, NODES)
            if document.key not in (MARK, _key(own.id))
        }
        nodes, everyone = [own], [own, *stored.values()]
        for key, node in stored.items():
            if now - node.seen_at > FORGOTTEN_AFTER or any(one.has_replaced(node) for one in everyone):
                await self._store.delete_document(key)
            else:
                nodes.append(node)
        up = Counter(node.name for node in nodes if node.state == "up")
        return [
            replace(node, shares_name=node.state == "up" and up[node.name] > 1)
            for node in sorted(nodes, key=lambda node: (node.name, node.started_at))
        ]

    def _judged(self, node: NodeReport, now: datetime) -> NodeReport:
        silence = now - node.seen_at
        for start, end in (*self._outages, *self._open_outage(now)):
            silence -= max(timedelta(), end - max(start, node.seen_at))
        return replace(node, state="lost") if silence > LOST_AFTER else node

    def _open_outage(self, now: datetime) -> list[tuple[datetime, datetime]]:
        return [(self._reported_at, now)] if now - self._reported_at > _OVERDUE_AFTER else []


def _key(node_id: str) -> DocumentKey:
    return DocumentKey(SYSTEM_TENANT, NODES, node_id)
