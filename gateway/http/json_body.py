"""Decodes a request's JSON, at a bounded cost. There is no I/O here."""

import codecs
import functools
import math
import re
from contextlib import suppress
from typing import Any

import msgspec

from actors.json_values import MAX_VALUES, has_too_many_values, values_in
from actors.text import keep_ends
from gateway.http.errors import ApiError, bad_request

MAX_MESSAGE_BYTES = 500
HEAVY_BYTES, HEAVY_VALUES, HEAVY_REFERENCES = 2**19, 10_000, 200
_PAIR_OR_HALF = re.compile(rb"\\u[dD](?:[89abAB]..\\u[dD][c-fC-F]..|[89a-fA-F][0-9a-fA-F]{2})")
_REPLACEMENT = rb"\ufffd"


def is_heavy(body: bytes) -> bool:
    """Whether reading it can take so long that it should be done in a thread."""
    if not HEAVY_VALUES < len(body) <= HEAVY_BYTES:
        return len(body) > HEAVY_BYTES
    return values_in(body) > HEAVY_VALUES or body.count(b"$ref") > HEAVY_REFERENCES  # Each is looked up.


def decode(body: bytes, kind: Any) -> Any:
    """An empty body is `{}`. Raises `ApiError`."""
    if has_too_many_values(body):
        raise bad_request(f"{_largest_field(body, kind)}: a body holds at most {MAX_VALUES:,} JSON values")
    return _decode(body, kind)


def peek(body: bytes, *names: str) -> dict[str, msgspec.Raw]:
    """Those of the top-level fields that are there. Nothing is built, however many values the body has."""
    with suppress(ApiError):
        found = msgspec.structs.asdict(_decode(body, _raw_fields(names)))
        return {name: raw for name, raw in found.items() if len(raw)}
    return {}


@functools.cache
def _raw_fields(names: tuple[str, ...]) -> type:
    return msgspec.defstruct("Fields", [(name, msgspec.Raw, msgspec.Raw()) for name in names])


def _largest_field(body: bytes, kind: Any) -> str:
    fields = peek(body, *getattr(kind, "__struct_fields__", ()))
    return next((name for name, raw in fields.items() if len(raw) > len(body) / 2), "body")


def _trimmed(body: bytes) -> bytes:
    return body.removeprefix(codecs.BOM_UTF8).strip() or b"{}"


def _decode(body: bytes, kind: Any) -> Any:
    body, decoder = _trimmed(body), _decoder(kind)
    try:
        try:
            return decoder.decode(body)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            body.decode()  # Another encoding is the cause to name.
            return decoder.decode(_without_half_pairs(body))
    except UnicodeDecodeError:
        raise bad_request("the request is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise bad_request(keep_ends(str(error), MAX_MESSAGE_BYTES)) from None  # It may quote a value.
    except RecursionError:
        raise bad_request("the body is nested too deeply") from None


@functools.cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, float_hook=_read_float)


def _read_float(text: str) -> float:
    """msgspec takes 10 microseconds for some numbers, and keeps the GIL through all of them."""
    if math.isinf(number := float(text)):
        raise ValueError("Number out of range")
    return number


def _without_half_pairs(body: bytes) -> bytearray:
    """JavaScript leaves half of a surrogate pair when it cuts inside an emoji, and msgspec refuses that."""
    mended = bytearray(body)
    for escape in _PAIR_OR_HALF.finditer(body.replace(b"\\\\", b"__")):
        if len(escape[0]) == len(_REPLACEMENT):
            mended[escape.start() : escape.end()] = _REPLACEMENT
    return mended
