"""Measuring and shortening text."""

BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode())
    return -(-size // BYTES_PER_TOKEN)


def omission(byte_count: int) -> str:
    return f"\n[... {byte_count} bytes left out ...]\n"


def keep_ends(text: str, max_bytes: int) -> str:
    """`text`, with its middle left out if it has more than `max_bytes` in UTF-8."""
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return data.decode()
    end = max(1, (max_bytes - len(omission(len(data)))) // 2)
    head, tail = data[:end].decode(errors="ignore"), data[-end:].decode(errors="ignore")
    return head + omission(len(data) - 2 * end) + tail
