"""A channel that posts JSON, signed as Standard Webhooks specifies."""

import math
import time
from collections.abc import Sequence

import httpx2
import msgspec
import trio

from actors.http.reach import Reach
from actors.models.errors import retry_after_s
from gateway.channels.channel import ChannelError, ChannelSettings, Outgoing
from gateway.channels.transport import exchange_once
from gateway.config.standard_webhooks import signature

MAX_SENDS_AT_ONCE = 32


class Webhook:
    repeat_window_s = math.inf
    longest_backoff_s: float = 3600

    def __init__(self, settings: ChannelSettings, url: str, key: bytes, reach: Reach | None = None) -> None:
        self.settings = settings
        self._url = httpx2.URL(url)
        self._key = key
        self._reach = reach
        self._places = trio.CapacityLimiter(MAX_SENDS_AT_ONCE)

    def session_of(self, to: str) -> str:
        return to

    def split(self, outgoing: Outgoing) -> Sequence[bytes]:
        data = {**outgoing.details, "text": outgoing.text, "to": outgoing.to}
        return [msgspec.json.encode({"type": outgoing.type, "timestamp": outgoing.at, "data": data})]

    async def wait_for_turn(self, to: str) -> None:
        pass

    async def send(self, to: str, part_id: str, part: bytes) -> str:
        async with self._places:
            request = httpx2.Request("POST", self._url, headers=self._headers(part_id, part), content=part)
            answer = await exchange_once(request, with_body=False, reach=self._reach)
        if not 200 <= (status := answer.status) < 300:
            raise ChannelError(
                f"{self._url.host} answered {status}",
                final=status == 410,
                throttled=status in (429, 503),
                retry_after_s=retry_after_s(answer.headers),
            )
        return f"HTTP {status}"

    def _headers(self, part_id: str, part: bytes) -> dict[str, str]:
        timestamp = str(int(time.time()))
        return {
            "content-type": "application/json",
            "webhook-id": part_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": signature(self._key, part_id, timestamp, part),
        }
