"""Each node leaves word of itself in the store, so that any node can say how all of them are."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal, NoReturn

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from persistence.settings import change_settings
from persistence.store import NODE, SETTINGS, SYSTEM_TENANT, Address, Store, StoreUnavailable, UnknownActor
from persistence.walk import all_heads

REPORT_INTERVAL_S = 5
LOST_AFTER = timedelta(seconds=3 * REPORT_INTERVAL_S)
FORGOTTEN_AFTER = timedelta(hours=1)
SIGN_OFF_TIMEOUT_S = 1


class NodeReport(Struct, frozen=True, kw_only=True):
    name: str
    address: str
    """Its host's name and its port."""
    state: Literal["up", "draining", "lost"]
    version: str
    started_at: datetime
    seen_at: datetime
    running_turns: int
    max_running_turns: int


async def keep_reporting(store: Store, report: Callable[[], NodeReport]) -> NoReturn:
    with suppress(StoreUnavailable):
        await read_nodes(store)  # Forgets those long gone, even if nobody ever asks.
    while True:
        with suppress(StoreUnavailable):
            await change_settings(store, _address(report().name), lambda _: msgspec.json.encode(report()))
        await trio.sleep(REPORT_INTERVAL_S)


async def sign_off(store: Store, name: str) -> None:
    with trio.move_on_after(SIGN_OFF_TIMEOUT_S), suppress(StoreUnavailable, UnknownActor):
        await store.erase(_address(name))


async def read_nodes(store: Store) -> list[NodeReport]:
    nodes = []
    async for head in all_heads(store, SYSTEM_TENANT, NODE):
        with suppress(UnknownActor):
            stored = await store.read_record(_address(head.name), SETTINGS)
            node = msgspec.json.decode(stored or b"", type=NodeReport)
            silence = datetime.now(UTC) - node.seen_at
            if silence > FORGOTTEN_AFTER:
                await store.erase(_address(head.name))
            else:
                nodes.append(replace(node, state="lost") if silence > LOST_AFTER else node)
    return nodes


def _address(name: str) -> Address:
    return Address(SYSTEM_TENANT, name, NODE)
