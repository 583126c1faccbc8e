"""How a chat channel is. Its holder stores what it hears from the platform, for any node to judge."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct, field
from prometheus_client import Gauge

from actors.conversation import Json
from persistence.actors import Actors
from persistence.address import Address
from persistence.errors import UnknownActor

KIND = "channel"
SILENT_AFTER = timedelta(seconds=100)
"""Longer than two heartbeats of the slowest platform."""

_CHANNEL_UP = Gauge("turnkeeper_channel_up", "Whether its platform has answered of late.", ["channel"])

State = Literal["connecting", "connected", "failing", "refused", "silent", "stopped"]


class ChannelHealth(Struct):
    state: State = "stopped"
    detail: str | None = None
    node: str | None = None
    heard_at: datetime | None = None
    """When a poll last completed, or a heartbeat was answered."""
    cursor: Json = field(default_factory=dict)
    is_own: bool = False
    """Its tenant has defined it."""
    stopped_at: datetime | None = None

    @property
    def is_broken(self) -> bool:
        return self.state in ("failing", "refused", "silent")


def decode_health(stored: bytes | None) -> ChannelHealth:
    return msgspec.json.decode(stored or b"{}", type=ChannelHealth)


async def read_health(store: Actors, tenant: str, channel: str) -> ChannelHealth:
    health = ChannelHealth()
    with suppress(UnknownActor):
        health = decode_health((await store.head(Address(tenant, channel, KIND))).state)
    if health.state == "connected" and health.heard_at and datetime.now(UTC) - health.heard_at > SILENT_AFTER:
        health.state, health.detail = "silent", "its node has stopped reporting"
    return health


async def update_gauge(store: Actors, tenants_by_channel: Mapping[str, str]) -> None:
    """A channel whose health cannot be read now is left out."""
    connected = {}
    try:
        for name, tenant in tenants_by_channel.items():
            connected[name] = (await read_health(store, tenant, name)).state == "connected"
    finally:
        _CHANNEL_UP.clear()
        for name, is_up in connected.items():
            _CHANNEL_UP.labels(name).set(is_up)
