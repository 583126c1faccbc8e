"""The thread that holds this node's subscriptions, and renews them after a lost connection."""

import selectors
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from queue import SimpleQueue
from threading import Thread
from typing import Any, cast

import trio
from redis.connection import AbstractConnection

from persistence.errors import StoreUnavailable
from persistence.redis.connect import TIMEOUT_S, own_connection
from persistence.redis.primaries import Primaries

PING_INTERVAL_S = 2
RECONNECT_INTERVAL_S = 0.1
CLUSTER_SILENCE_S = 1
"""Short, since all tenants' notices come through one member, and any other will do."""


class Subscriber:
    def __init__(
        self, primaries: Primaries, on_message: Callable[[str, bytes], None], on_reconnect: Callable[[], None]
    ) -> None:
        self._primaries = primaries
        self._ping_interval_s = CLUSTER_SILENCE_S / 2 if primaries.is_cluster else PING_INTERVAL_S
        self._max_silence_s = CLUSTER_SILENCE_S if primaries.is_cluster else PING_INTERVAL_S + TIMEOUT_S
        self._on_message = on_message
        self._on_reconnect = on_reconnect
        self._confirmations: dict[str, trio.Event] = {}
        self._on_confirmed: dict[str, Callable[[], None]] = {}
        # Only the thread uses the connection, since a TLS socket cannot be shared. The bell wakes it.
        self._requests: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._bell, self._clapper = socket.socketpair()
        self._clapper.setblocking(False)
        self._stopping = False

    def join(self, channel: str, on_confirmed: Callable[[], None] | None = None) -> None:
        """It calls back only if Redis has yet to confirm."""
        if channel not in self._confirmations:
            self._confirmations[channel] = trio.Event()
            self._request("SUBSCRIBE", channel)
        if on_confirmed and not self._confirmations[channel].is_set():
            self._on_confirmed[channel] = on_confirmed

    async def join_and_wait(self, channel: str) -> None:
        self.join(channel)
        with trio.move_on_after(TIMEOUT_S):
            return await self._confirmations[channel].wait()
        raise StoreUnavailable("Redis did not confirm a subscription")

    def leave(self, channel: str) -> None:
        if self._confirmations.pop(channel, None) is not None:
            self._on_confirmed.pop(channel, None)
            self._request("UNSUBSCRIBE", channel)

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = Thread(target=self._run, args=[trio.lowlevel.current_trio_token()], name="subscriber")
        with self._bell, self._clapper:
            thread.start()
            try:
                yield
            finally:
                self._stopping = True
                self._request("UNSUBSCRIBE", "")
                thread.join()

    def _request(self, command: str, channel: str) -> None:
        self._requests.put((command, channel))
        with suppress(BlockingIOError):
            self._clapper.send(b".")

    def _deliver(self, replies: list[list[bytes]]) -> None:
        for kind, channel, *rest in replies:
            if kind == b"message":
                self._on_message(channel.decode(), rest[0])
            elif kind == b"subscribe" and channel.decode() in self._confirmations:
                self._confirmations[channel.decode()].set()
                if callback := self._on_confirmed.pop(channel.decode(), None):
                    callback()

    # On the thread

    def _run(self, token: trio.lowlevel.TrioToken) -> None:
        channels: set[str] = set()
        for attempt in count():
            with suppress(Exception):  # Whatever went wrong, the cure is a new connection.
                connection = own_connection(self._primaries, attempt)
                try:
                    self._listen(connection, channels, token)
                finally:
                    connection.disconnect()  # type: ignore[no-untyped-call]
            if self._stopping:
                return
            time.sleep(RECONNECT_INTERVAL_S)

    def _listen(
        self, connection: AbstractConnection, channels: set[str], token: trio.lowlevel.TrioToken
    ) -> None:
        self._take_requests(channels)
        connection.connect()  # type: ignore[no-untyped-call]
        commands: list[tuple[str, ...]] = [("SUBSCRIBE", channel) for channel in channels]
        heard_at, ping_sent, is_new = time.monotonic(), False, True
        # Polling, because select() fails on the high descriptor numbers of a busy node.
        sockets = selectors.PollSelector()
        sockets.register(self._bell, selectors.EVENT_READ)
        sockets.register(cast(int, connection._sock), selectors.EVENT_READ)  # There is no public way to it.
        while not self._stopping:
            if commands:
                connection.send_packed_command(connection.pack_commands(commands))  # type: ignore[no-untyped-call]
            if not connection.can_read() and any(
                key.fileobj is self._bell for key, _ in sockets.select(self._ping_interval_s / 2)
            ):
                self._bell.recv(4096)
            replies: list[Any] = []
            while len(replies) < 1000 and connection.can_read():
                replies.append(connection.read_response())
            if replies:
                token.run_sync_soon(self._deliver, [reply for reply in replies if isinstance(reply, list)])
                if is_new:
                    token.run_sync_soon(self._on_reconnect)
                heard_at, ping_sent, is_new = time.monotonic(), False, False
            commands = [*self._take_requests(channels)]
            if (quiet_s := time.monotonic() - heard_at) > self._max_silence_s:
                return
            if quiet_s > self._ping_interval_s and not ping_sent:
                commands, ping_sent = [*commands, ("PING",)], True

    def _take_requests(self, channels: set[str]) -> list[tuple[str, str]]:
        requests = [self._requests.get() for _ in range(self._requests.qsize())]
        for command, channel in requests:
            (channels.add if command == "SUBSCRIBE" else channels.discard)(channel)
        return requests
