"""A channel that posts JSON, signed as Standard Webhooks specifies."""

import base64
import hmac
import time
from collections.abc import Sequence

import httpx2
import msgspec
import trio

from actors.models.connections import Connections
from actors.models.errors import retry_after_s
from gateway.channels.channel import Outgoing, SendFailed

TIMEOUT_S = 20


class Webhook:
    def __init__(self, url: str, key: bytes) -> None:
        self._url = httpx2.URL(url)
        self._key = key

    def split(self, outgoing: Outgoing) -> Sequence[bytes]:
        data = {**outgoing.details, "text": outgoing.text, "to": outgoing.to}
        return [msgspec.json.encode({"type": outgoing.type, "timestamp": outgoing.at, "data": data})]

    async def send(self, part_id: str, part: bytes) -> str:
        timestamp = str(int(time.time()))
        signature = hmac.digest(self._key, f"{part_id}.{timestamp}.".encode() + part, "sha256")
        headers = {
            "content-type": "application/json",
            "user-agent": "turnkeeper",
            "webhook-id": part_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }
        # The errors name only the host, since the rest of a webhook's address is often its secret.
        try:
            with trio.fail_after(TIMEOUT_S):
                request = httpx2.Request("POST", self._url, headers=headers, content=part)
                async with Connections(self._url, keep_alive=False).send(request) as response:
                    status, answer_headers = response.status_code, response.headers
        except httpx2.ConnectError:
            raise SendFailed(f"cannot connect to {self._url.host}") from None
        except (httpx2.RequestError, trio.TooSlowError):
            raise SendFailed(f"{self._url.host} did not answer", maybe_sent=True) from None
        if not 200 <= status < 300:
            final = status < 500 and status not in (408, 429)
            raise SendFailed(
                f"{self._url.host} answered {status}",
                final=final,
                throttled=status in (429, 503),
                retry_after_s=retry_after_s(answer_headers),
            )
        return f"HTTP {status}"
