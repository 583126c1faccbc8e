"""Sorts the many ways in which providers say no."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from actors.text import keep_ends

_MAX_MESSAGE_BYTES = 2000
_OVERFLOW = re.compile(
    r"context[_ ](length|window|size)[_ ]exceeded|maximum (context|prompt) length|prompt is too long"
    r"|exceeds? the (available |model's )?context|available context size|exceed_context_size"
    r"|input is too long|exceeds the maximum number of tokens|request_too_large|reduce the length of the",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(r"(?:length is |context size \(|\"n_ctx\": |tokens > )(\d{3,8})\b")
_OUT_OF_MONEY = re.compile(r"insufficient_quota|enforced_spend_limit_reached")
_STATUS_BY_KIND = {
    "rate_limit": 429,
    "insufficient_quota": 429,
    "overloaded": 529,
    "server_error": 500,
    "api_error": 500,
    "timeout": 504,
    "authentication": 401,
    "invalid_api_key": 401,
    "permission": 403,
    "not_found": 404,
    "billing": 402,
    "invalid": 400,
    "bad_request": 400,
    "badrequest": 400,
    "content_filter": 400,
    "policy": 400,
}


class ModelError(Exception):
    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        retryable: bool = True,
        retry_after_s: float | None = None,
    ) -> None:
        self.message = message
        self.status = status
        self.retryable = retryable
        self.retry_after_s = retry_after_s

    def __str__(self) -> str:
        return f"{self.status}: {self.message}" if self.status else self.message


class ContextOverflow(ModelError):
    stated_window: int | None = None


def classify(
    error: object, status: int | None = None, headers: Mapping[str, str] | None = None
) -> ModelError:
    """The meaning of an error's body. One that came inside a 200 has no `status` of its own."""
    headers = headers or {}
    details = _innermost(error)
    whole = json.dumps(error)
    message = keep_ends(str(details.get("message") or whole), _MAX_MESSAGE_BYTES)
    status = status or _status_within(details)
    # A limit on tokens a minute can be worded like an overflow, but compacting would not help.
    if status == 413 or (status != 429 and _OVERFLOW.search(whole)):
        overflow = ContextOverflow(message, status=status, retryable=False)
        if stated := _STATED_WINDOW.search(whole):
            overflow.stated_window = int(stated[1])
        return overflow
    transient = (status in (408, 429) or status >= 500) and not _OUT_OF_MONEY.search(whole)
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient)
    return ModelError(message, status=status, retryable=retryable, retry_after_s=retry_after_s(headers))


def _innermost(error: object) -> Mapping[str, object]:
    match error:
        case [first, *_] | {"error": dict() | str() as first}:
            return _innermost(first)
        case dict():
            return error
    return {"message": error}


def _status_within(details: Mapping[str, object]) -> int:
    for key in ("status_code", "status", "code", "http_code"):
        if re.fullmatch(r"[45]\d\d", value := str(details.get(key))):
            return int(value)
    kind = f"{details.get('code')} {details.get('type')}".lower()
    return next((status for word, status in _STATUS_BY_KIND.items() if word in kind), 502)


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit_s):
                return max(0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
