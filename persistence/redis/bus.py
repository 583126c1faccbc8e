"""`Bus` on Redis's pub/sub: hints between nodes, and live output."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from persistence.address import Address
from persistence.announcer import Announcer
from persistence.bus import Subscription
from persistence.redis import connect, wire
from persistence.redis.link import Link
from persistence.redis.rotation import Rotation
from persistence.redis.subscriber import Subscriber


class RedisBus(Announcer):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link
        self._rotation = Rotation()
        self._subscriber = Subscriber(link.primaries, self._on_message, self._on_reconnect)
        self._channels = connect.channel_prefix(link.primaries)
        self._node_channel, self._due_channel = link.scripts.node, f"{self._channels}due"
        self._own_mark = secrets.token_hex(8).encode()
        """Begins each notice, so that this node knows its own."""
        self._unpublished: dict[str, list[str | bytes]] = {}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        with self._subscriber.running():
            async with (
                self._subscriber.subscribed(self._node_channel),
                self._subscriber.subscribed(self._due_channel),
            ):
                try:
                    yield
                finally:
                    self._flush()

    def ask_to_catch_up(self, address: Address) -> None:
        self.hint(address, "catch_up")
        actor = wire.actor_id(address)
        self._link.send(self._link.scripts.call("catch_up", address.tenant, actor, about=[actor]))

    def publish(self, address: Address, notice: bytes) -> None:
        self.bus.publish(channel := self._live_channel(address), notice)
        self._publish_soon(address.tenant, channel, self._own_mark + notice)

    @asynccontextmanager
    async def subscribe(self, address: Address) -> AsyncIterator[Subscription]:
        with self.bus.subscribe(channel := self._live_channel(address)) as subscription:
            async with self._subscriber.subscribed(channel):
                yield subscription

    def _hint_here(self, address: Address) -> None:
        """The node that takes a message runs it if it can, so that the others need not race for it."""
        self._rotation.look_at(address.tenant, wire.actor_id(address))
        self.hint(address, "mail")
        if not self._rotation.has_room:
            self._tell_all_nodes(address)

    def _tell_all_nodes(self, address: Address) -> None:
        message = f"mail {address.tenant} {wire.actor_id(address)}"
        self._publish_soon(address.tenant, self._due_channel, message.encode())

    def _live_channel(self, address: Address) -> str:
        return f"{self._channels}live:{address.tenant}:{wire.actor_id(address)}"

    def _on_message(self, channel: str, message: bytes) -> None:
        if channel in (self._node_channel, self._due_channel):
            with suppress(ValueError):
                hint, tenant, named = message.decode().split(" ", 2)
                if channel == self._due_channel:
                    self._rotation.look_at(tenant, named)
                self.hint(wire.address(tenant, named), "mail" if hint == "mail" else "catch_up")
        elif not message.startswith(self._own_mark):
            self.bus.publish(channel, message[len(self._own_mark) :])

    def _on_reconnect(self) -> None:
        for channel in self.bus.topics():
            self.bus.publish(channel, b"")

    def _publish_soon(self, tenant: str, channel: str, message: bytes) -> None:
        """All that one round of the event loop publishes for a tenant goes in one call."""
        if not self._unpublished:
            trio.lowlevel.current_trio_token().run_sync_soon(self._flush)
        self._unpublished.setdefault(tenant, []).extend((channel, message))

    def _flush(self) -> None:
        while self._unpublished:
            tenant, pairs = self._unpublished.popitem()
            self._link.send(self._link.scripts.call("publish", tenant, *pairs))
