"""Fan-out of notices inside one process, where no subscriber can hold up a publisher."""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import trio

MAX_BUFFERED_BYTES = 768 * 2**10
BATCH_BYTES = 64 * 2**10
"""What a subscriber takes at a time, from here or from the store. It holds that while it writes."""
_OVERHEAD_BYTES = 64


class Subscription:
    """A bounded buffer. It drops its oldest notices, so the newest always shows the reader its gap."""

    def __init__(self) -> None:
        self._notices: deque[bytes] = deque()
        self._bytes = 0
        self._arrived = trio.Event()

    def put(self, notice: bytes) -> None:
        if self._notices and len(notice) > MAX_BUFFERED_BYTES:
            notice = b""  # The reader is behind, and this would never fit. It will look at the store.
        self._notices.append(notice)
        self._bytes += len(notice) + _OVERHEAD_BYTES
        while self._bytes > MAX_BUFFERED_BYTES and len(self._notices) > 1:
            self._bytes -= len(self._notices.popleft()) + _OVERHEAD_BYTES
        self._arrived.set()

    async def receive(self) -> list[bytes]:
        """The oldest notices, until they pass `BATCH_BYTES`. It waits for one; cancellation loses none."""
        await self._arrived.wait()
        notices, size = [], 0
        while self._notices and size < BATCH_BYTES:
            notices.append(self._notices.popleft())
            size += len(notices[-1])
        self._bytes -= size + len(notices) * _OVERHEAD_BYTES
        if not self._notices:
            self._arrived = trio.Event()
        return notices


class Bus:
    def __init__(self) -> None:
        self._subscriptions: dict[Hashable, set[Subscription]] = {}

    def publish(self, topic: Hashable, notice: bytes) -> None:
        for subscription in self._subscriptions.get(topic, ()):
            subscription.put(notice)

    def topics(self) -> list[Hashable]:
        return list(self._subscriptions)

    @contextmanager
    def subscribe(self, topic: Hashable) -> Iterator[Subscription]:
        subscription = Subscription()
        subscriptions = self._subscriptions.setdefault(topic, set())
        subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            subscriptions.remove(subscription)
            if not subscriptions:
                del self._subscriptions[topic]
