"""Keeps a tenant's server, however much it sends, from costing more than a fast honest one."""

import trio

from actors.http.reader import HttpError

BYTES_PER_S = 2 * 2**20
_BURST_S = 1


class Ration:
    """For one response. Lines count beside bytes, since each one of a stream is parsed apart."""

    def __init__(self, max_bytes: int, lines_per_s: float) -> None:
        self._max_bytes = max_bytes
        self._lines_per_s = lines_per_s
        self._bytes = 0
        self._paid_at = 0.0

    async def take(self, data: bytes) -> None:
        """Waits until it may be read. Raises `HttpError`."""
        self._bytes += len(data)
        if self._bytes > self._max_bytes:
            raise HttpError(f"it sent more than {self._max_bytes // 2**20} MiB")
        now, lines = trio.current_time(), max(1, data.count(b"\n"), data.count(b"\r"))
        self._paid_at = max(self._paid_at, now) + max(len(data) / BYTES_PER_S, lines / self._lines_per_s)
        if self._paid_at > now + _BURST_S:
            await trio.sleep_until(self._paid_at - _BURST_S)
