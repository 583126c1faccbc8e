"""A response that is a stranger's bytes. No browser may run or show them as a page of ours."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from urllib.parse import quote

from gateway.http.call import Call


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    size: int
    pieces: AsyncIterator[bytes]

    async def send(self, call: Call) -> None:
        plain_name = re.sub(r"[^\w .,()+-]", "_", self.name, flags=re.ASCII)
        headers = {
            "content-type": self.media_type,
            "content-disposition": (
                f"attachment; filename=\"{plain_name}\"; filename*=UTF-8''{quote(self.name, safe='')}"
            ),
            "x-content-type-options": "nosniff",
            "content-security-policy": "sandbox; default-src 'none'",
            "cache-control": "no-store",
        }
        await call.respond_in_pieces(headers, self.size, self.pieces)
