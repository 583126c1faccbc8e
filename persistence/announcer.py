"""The part of a back end that passes hints and notices on inside this process."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from persistence.address import Address
from persistence.bus import Hint, Subscription


class Topics:
    """Fan-out of notices inside one process."""

    def __init__(self) -> None:
        self._subscriptions: dict[Hashable, set[Subscription]] = {}

    def publish(self, topic: Hashable, notice: bytes) -> None:
        for subscription in self._subscriptions.get(topic, ()):
            subscription.put(notice)

    def subscriptions(self, topic: Hashable) -> frozenset[Subscription]:
        return frozenset(self._subscriptions.get(topic, ()))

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


class Announcer:
    def __init__(self) -> None:
        self.bus = Topics()
        self._listeners: list[Callable[[Address, Hint], None]] = []

    @contextmanager
    def listen(self, on_hint: Callable[[Address, Hint], None]) -> Iterator[None]:
        self._listeners.append(on_hint)
        try:
            yield
        finally:
            self._listeners.remove(on_hint)

    def hint(self, address: Address, hint: Hint) -> None:
        for listener in self._listeners:
            listener(address, hint)
