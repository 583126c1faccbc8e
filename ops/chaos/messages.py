"""What the users say, in a form that can be recognised wherever it turns up."""

import base64
import random
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

FILLER = random.Random(0).randbytes(40_000).hex()
# They are few, so that sessions which are erased share them with sessions that live on.
IMAGES = [
    "data:image/png;base64,"
    + base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(seed).randbytes(6000)).decode()
    for seed in range(8)
]
_MARKED = re.compile(r"<[^>]*>")


@dataclass(frozen=True)
class Message:
    label: str
    """SESSION/NUMBER."""
    mode: str
    is_large: bool = False
    image: int | None = None

    @property
    def text(self) -> str:
        return f"<{self.label} {FILLER}>" if self.is_large else f"<{self.label}>"

    @property
    def body(self) -> dict[str, Any]:
        if self.image is None:
            return {"text": self.text}
        image = {"type": "image_url", "image_url": {"url": IMAGES[self.image]}}
        return {"content": [{"type": "text", "text": self.text}, image]}

    @property
    def parts(self) -> tuple[str, ...]:
        return (_short(self.text),) if self.image is None else (_short(self.text), _short(IMAGES[self.image]))


def parts_said(conversation: Iterable[dict[str, Any]]) -> tuple[str, ...]:
    """The `parts` of the users' messages in a conversation of OpenAI's form."""
    found: list[str] = []
    for content in (message["content"] for message in conversation if message["role"] == "user"):
        if isinstance(content, str):
            found += _MARKED.findall(content)
            continue
        for part in content:
            found += _MARKED.findall(part["text"]) if "text" in part else [part["image_url"]["url"]]
    return tuple(map(_short, found))


def session_of(part: str) -> str:
    return part[1:].partition("/")[0]


def _short(part: str) -> str:
    return part if len(part) < 40 else f"{part[:24]}...{zlib.crc32(part.encode()):x}"
