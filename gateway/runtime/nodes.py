"""Each node leaves word of itself in the store, so that any node can say how all of them are."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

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


class NodeReport(Struct, frozen=True, kw_only=True):
    name: str
    address: str
    """Its host's name and its port."""
    worker: int | None = None
    """Its number among the workers that share that port."""
    state: Literal["up", "draining", "lost"]
    version: str
    started_at: datetime
    seen_at: datetime
    running_turns: int
    max_running_turns: int


async def write_report(store: Documents, report: NodeReport) -> None:
    await store.write_document(_key(report.name), msgspec.json.encode(report))


async def sign_off(store: Documents, name: str) -> None:
    with trio.move_on_after(SIGN_OFF_TIMEOUT_S), suppress(StoreUnavailable):
        await store.delete_document(_key(name))


async def read_nodes(store: Documents) -> list[NodeReport]:
    nodes = []
    async for document in all_documents(store, SYSTEM_TENANT, NODES):
        if document.key == MARK:
            continue
        node = msgspec.json.decode(document.value, type=NodeReport)
        silence = datetime.now(UTC) - node.seen_at
        if silence > FORGOTTEN_AFTER:
            await store.delete_document(document.key)
        else:
            nodes.append(replace(node, state="lost") if silence > LOST_AFTER else node)
    return nodes


def _key(name: str) -> DocumentKey:
    return DocumentKey(SYSTEM_TENANT, NODES, name)
