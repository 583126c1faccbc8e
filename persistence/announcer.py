"""The part of a back end that passes hints and notices on inside this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from persistence.bus import Bus
from persistence.store import Address, Hint


class Announcer:
    def __init__(self) -> None:
        self.bus = Bus()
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
