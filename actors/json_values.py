"""Counts the values in JSON before it is parsed. What parsing costs goes by these more than by its size."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

MAX_VALUES = 200_000
TOO_MANY_VALUES = f"more than {MAX_VALUES:,} JSON values"
_SLICE = 2**16
_LONG_NUMBER = b"0" * 100
_ALL_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)


def values_in(text: str | bytes) -> int:
    """At most. Every value but the outermost follows a comma or an opening bracket."""
    return sum(map(text.count, ",[{")) if isinstance(text, str) else sum(map(text.count, b",[{"))


def has_too_many_values(*documents: str | bytes) -> bool:
    """In all of them together. What is inside a string does not count."""
    if sum(map(len, documents)) <= MAX_VALUES:
        return False
    values = quotes = 0
    for outside, quotes_in_slice in chain.from_iterable(map(_outside_strings, documents)):
        values, quotes = values + _weight(outside), quotes + quotes_in_slice
        # A value has two quotes at most, and so has its name.
        if values > MAX_VALUES or quotes > 4 * (MAX_VALUES + len(documents)):
            return True
    return False


def _outside_strings(document: str | bytes) -> Iterator[tuple[bytes, int]]:
    """Slice by slice, each with its number of quotes, so that a flood is known by its start."""
    backslash, in_string = b"", False
    for start in range(0, len(document), _SLICE):
        piece = document[start : start + _SLICE]
        data = backslash + (piece.encode(errors="replace") if isinstance(piece, str) else piece)
        if b"\\" in data:
            data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        parts = data.split(b'"')
        yield b"".join(parts[in_string::2]), len(parts) - 1
        backslash, in_string = b"\\" * data.endswith(b"\\"), in_string ^ (len(parts) % 2 == 0)


def _weight(data: bytes) -> int:
    """A long number counts by its digits, since the time to read or write it grows with their square."""
    return values_in(data) + data.translate(_ALL_DIGITS_ALIKE).count(_LONG_NUMBER) * len(_LONG_NUMBER)


def json_or_text(text: str) -> object:
    """`text` itself unless it is JSON within the limit."""
    with suppress(ValueError, RecursionError):
        return text if has_too_many_values(text) else json.loads(text)
    return text
