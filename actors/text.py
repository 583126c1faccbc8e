"""Measuring, shortening and mending text."""

import json
from typing import Any

import msgspec

BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode())
    return -(-size // BYTES_PER_TOKEN)


def omission(byte_count: int) -> str:
    return f"\n[... {byte_count} bytes left out ...]\n"


def keep_ends(text: str | bytes, max_bytes: int) -> str:
    """`text`, with its middle left out if it has more than `max_bytes` in UTF-8."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if len(data) <= max_bytes:
        return data.decode(errors="replace")
    end = max(1, (max_bytes - len(omission(len(data)))) // 2)
    head, tail = data[:end].decode(errors="ignore"), data[-end:].decode(errors="ignore")
    return head + omission(len(data) - 2 * end) + tail


def without_spaces(text: str) -> str:
    """Splitting would make an object of each word. Inside the text, only ASCII's spaces count."""
    return text.strip().encode().translate(None, b" \t\n\r\f\v").decode()


def well_formed(value: Any) -> Any:
    """Joins the halves of surrogate pairs, and replaces those that have no partner."""
    if isinstance(value, str):
        return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
    return value
