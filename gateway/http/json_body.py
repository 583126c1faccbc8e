"""Decodes a request's JSON, at a bounded cost. There is no I/O here."""

import codecs
import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from actors.text import keep_ends
from gateway.http.errors import bad_request

MAX_VALUES = 200_000
MAX_MESSAGE_BYTES = 500
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(body: bytes, kind: Any) -> Any:
    """An empty body is `{}`. Raises `ApiError`."""
    if has_too_many_values(body):
        raise bad_request(f"{_largest_field(body, kind)}: a body holds at most {MAX_VALUES:,} JSON values")
    return _decode(body, kind)


def peek(body: bytes, *names: str) -> dict[str, msgspec.Raw]:
    """Those of the top-level fields that are there. Nothing is built, however many values the body has."""
    fields = [(name, msgspec.Raw, msgspec.Raw()) for name in names]
    text = _trimmed(body)
    for _ in range(2):
        with suppress(msgspec.DecodeError, RecursionError):
            found = msgspec.json.decode(text, type=msgspec.defstruct("Fields", fields))
            return {name: raw for name, raw in msgspec.structs.asdict(found).items() if len(raw)}
        # The parser refuses half of a surrogate pair even in a value that it skips.
        text = text.replace(b"\\ud", b"\\u0").replace(b"\\uD", b"\\u0")
    return {}


def has_too_many_values(body: bytes) -> bool:
    """Every value but the outermost follows a comma or an opening bracket that is not in a string."""
    if len(body) <= MAX_VALUES or _count_marks(body) <= MAX_VALUES:
        return False
    unescaped = body.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    if unescaped.count(b'"') > 4 * MAX_VALUES:  # A value has two quotes at most, and so has its name.
        return True
    return _count_marks(b"".join(unescaped.split(b'"')[::2])) > MAX_VALUES


def _count_marks(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def _largest_field(body: bytes, kind: Any) -> str:
    fields = peek(body, *getattr(kind, "__struct_fields__", ()))
    return next((name for name, raw in fields.items() if len(raw) > len(body) / 2), "body")


def _trimmed(body: bytes) -> bytes:
    return body.removeprefix(codecs.BOM_UTF8).strip() or b"{}"


def _decode(body: bytes, kind: Any) -> Any:
    body = _trimmed(body)
    try:
        try:
            return msgspec.json.decode(body, type=kind)
        except msgspec.DecodeError as error:
            if isinstance(error, msgspec.ValidationError):
                raise
            text = body.decode()
            if not _ESCAPED_SURROGATE.search(body):
                raise
        # JavaScript leaves half of a pair when it cuts a text inside an emoji, and msgspec refuses that.
        paired = json.dumps(json.loads(text), ensure_ascii=False)
        return msgspec.json.decode(_SURROGATE.sub("\ufffd", paired), type=kind)
    except UnicodeDecodeError:
        raise bad_request("the request is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise bad_request(keep_ends(str(error), MAX_MESSAGE_BYTES)) from None  # It may quote a value.
    except ValueError as error:
        raise bad_request(f"JSON is malformed: {error}") from None
    except RecursionError:
        raise bad_request("the body is nested too deeply") from None
