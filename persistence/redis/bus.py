"""`Bus` on Redis's pub/sub: hints between nodes, and live output.

A reader whose post claims the session hears the holder inside this process. It gets a subscription in Redis
only once another node could publish: when the lease is released, or another node sends a hint about it.
"""

import secrets
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from persistence.address import Address
from persistence.announcer import Announcer
from persistence.bus import Subscription
from persistence.redis import connect, wire
from persistence.redis.link import Link
from persistence.redis.rotation import Rotation
from persistence.redis.subscriber import Subscriber
from persistence.rounds import after_each_round

TIME_TO_LEAVE_S = 0.05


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
        self._released: deque[tuple[str, frozenset[Subscription]]] = deque()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        with self._subscriber.running(), after_each_round(self._flush):
            await self._subscriber.join_and_wait(self._node_channel)
            await self._subscriber.join_and_wait(self._due_channel)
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
    async def subscribe(
        self, address: Address, *, before_posting: bool = False
    ) -> AsyncIterator[Subscription]:
        channel = self._live_channel(address)
        try:
            with self.bus.subscribe(channel) as subscription:
                if not before_posting:
                    await self._subscriber.join_and_wait(channel)
                yield subscription
        finally:
            if not self.bus.subscriptions(channel):
                self._subscriber.leave(channel)

    def _hear_other_nodes(self, channel: str) -> None:
        """For those who subscribed before posting. They may miss something until Redis confirms."""
        if self.bus.subscriptions(channel):
            self._subscriber.join(channel, partial(self.bus.publish, channel, b""))

    def _note_release(self, address: Address) -> None:
        """Most of its readers have had all that they came for, and are about to leave."""
        if readers := self.bus.subscriptions(channel := self._live_channel(address)):
            if not self._released:
                trio.lowlevel.spawn_system_task(self._serve_those_who_stay)
            self._released.append((channel, readers))

    async def _serve_those_who_stay(self) -> None:
        while count := len(self._released):
            await trio.sleep(TIME_TO_LEAVE_S)
            for channel, readers in (self._released.popleft() for _ in range(count)):
                if readers & self.bus.subscriptions(channel):
                    self._hear_other_nodes(channel)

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
                self._hear_other_nodes(self._live_channel(address := wire.address(tenant, named)))
                self.hint(address, "mail" if hint == "mail" else "catch_up")
        elif not message.startswith(self._own_mark):
            self.bus.publish(channel, message[len(self._own_mark) :])

    def _on_reconnect(self) -> None:
        for channel in map(str, self.bus.topics()):
            self._hear_other_nodes(channel)
            self.bus.publish(channel, b"")

    def _publish_soon(self, tenant: str, channel: str, message: bytes) -> None:
        """All that one round of the event loop publishes for a tenant goes in one call."""
        self._unpublished.setdefault(tenant, []).extend((channel, message))

    def _flush(self) -> None:
        while self._unpublished:
            tenant, pairs = self._unpublished.popitem()
            self._link.send(self._link.scripts.call("publish", tenant, *pairs))
