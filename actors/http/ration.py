"""Keeps a tenant's server, however much it sends, from costing more than a fast honest one."""

import trio

from actors.http.reader import HttpError
from actors.json_values import MAX_VALUES, values_in

BYTES_PER_S = 2 * 2**20
VALUES_PER_S = 50_000
_BURST_S = 1


class Pace:
    def __init__(self, items_per_s: float) -> None:
        self._items_per_s = items_per_s
        self._paid_at = 0.0

    async def take_document(self, data: bytes) -> None:
        """Waits until that JSON may be parsed. Raises `HttpError`."""
        await self._pay(len(data), 1, require_few(values_in(data)))

    async def _pay(self, size: int, items: int, values: int = 0) -> None:
        now, cost_s = (
            trio.current_time(),
            max(size / BYTES_PER_S, items / self._items_per_s, values / VALUES_PER_S),
        )
        self._paid_at = max(self._paid_at, now) + cost_s
        if self._paid_at > now + _BURST_S:
            await trio.sleep_until(self._paid_at - _BURST_S)


class Ration(Pace):
    """For one response. Lines count beside bytes, since each one of a stream is parsed apart."""

    def __init__(self, max_bytes: int, lines_per_s: float) -> None:
        super().__init__(lines_per_s)
        self._max_bytes = max_bytes
        self._bytes = 0

    async def take(self, data: bytes) -> None:
        """Waits until it may be read. Raises `HttpError`."""
        self._bytes += len(data)
        if self._bytes > self._max_bytes:
            raise HttpError(f"it sent more than {self._max_bytes // 2**20} MiB")
        await self._pay(len(data), max(1, data.count(b"\n"), data.count(b"\r")))


def require_few(values: int) -> int:
    if values > MAX_VALUES:
        raise HttpError(f"it sent more than {MAX_VALUES} values")
    return values
