"""The store's role of passing on hints and live output. No subscriber can hold up a publisher."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Literal, Protocol

import trio

from persistence.address import Address

MAX_BUFFERED_BYTES = 768 * 2**10
BATCH_BYTES = 64 * 2**10
"""What a subscriber takes at a time, from here or from the store. It holds that while it writes."""
_OVERHEAD_BYTES = 64

Hint = Literal["mail", "catch_up"]
"""`mail`: the actor has new mail, or is due. `catch_up`: a subscriber has missed live output."""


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


class Bus(Protocol):
    def listen(self, on_hint: Callable[[Address, Hint], None]) -> AbstractContextManager[None]:
        """Calls back with hints. They can be lost, so there must be a poll behind them."""

    def ask_to_catch_up(self, address: Address) -> None:
        """Sends the hint `catch_up` to the actor's holder."""

    def publish(self, address: Address, notice: bytes) -> None:
        """Hands a notice to the actor's subscribers, without waiting for any of them."""

    def subscribe(
        self, address: Address, *, before_posting: bool = False
    ) -> AbstractAsyncContextManager[Subscription]:
        """Notices from now on. They can be lost. An empty one says: look at the store.

        A caller that is about to post to the actor may say so. It then gets those that follow its post.
        """
