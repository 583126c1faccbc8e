"""Sorts the many ways in which providers say no."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from actors.json_values import json_or_text
from actors.text import keep_ends

REQUEST_FAULTS = (400, 403, 404, 413, 415, 422, 500)
"""Statuses with which another request might pass. A chat template's objections come as 500."""
_MAX_MESSAGE_BYTES = 2000
_MAX_EXAMINED_BYTES = 20_000
_TOO_MUCH = (
    r"too (long|large|big|many)|exceed|overflow|(greater|longer|larger|more) than|(over|past|beyond) the"
    r"|(not|n't) fit"
)
_SIZE = r"context|prompt|input|tokens?\b|conversation|sequence|request|payload|messages"
_PLAIN_OVERFLOW = re.compile(
    r"context[_ ](length|window|size)|(prompt|input) is too long|request_too_large|maximum prompt length"
    r"|exceeds? the (available |model's )?context|exceeds the maximum number of tokens"
    r"|reduce the length of the",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    rf"({_SIZE}).{{0,80}}({_TOO_MUCH})|({_TOO_MUCH}).{{0,80}}({_SIZE})"
    r"|(max(imum)?|configured) (allowed )?(context|prompt|input|model|sequence) (length|size|window)"
    r"|(reduce the|range of input) length|token limit|(less than|at most) \d+ tokens",
    re.IGNORECASE,
)
_ABOUT_SOMETHING_ELSE = re.compile(
    r"rate.?limit|per (second|minute|hour|day)|too many requests|quota|credit|please wait"
    r"|time(d )?out|deadline|\btools\b|output tokens",
    re.IGNORECASE,
)
_LARGER_THAN_THE_RATE = re.compile(r"request too large", re.IGNORECASE)
_ABOUT_IMAGES = re.compile(r"\bimage|(?<![\w-])vision\b|multi.?modal", re.IGNORECASE)
_STATED_WINDOW = re.compile(
    r"(?:length (?:is|of) |context size (?:\(|is )|\"n_ctx\": |tokens > |limit(?::| of)? )(\d{3,8})\b",
    re.IGNORECASE,
)
_STATED_WAIT = re.compile(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"')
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

    @property
    def may_blame_request(self) -> bool:
        return self.status in REQUEST_FAULTS or isinstance(self, ContextOverflow)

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
    whole = keep_ends(json.dumps(error), _MAX_EXAMINED_BYTES)
    message = keep_ends(": ".join(dict.fromkeys(_explanations(error))) or whole, _MAX_MESSAGE_BYTES)
    status = status or _status_within(details) or (400 if _ABOUT_IMAGES.search(message) else 502)
    if _is_overflow(f"{message}\n{_kind_of(details)}", status):
        overflow = ContextOverflow(message, status=status, retryable=False)
        if stated := _STATED_WINDOW.search(whole):
            overflow.stated_window = int(stated[1])
        return overflow
    transient = (
        (status in (408, 429) or status >= 500)
        and not _OUT_OF_MONEY.search(whole)
        and not (status == 500 and _ABOUT_IMAGES.search(message))
    )
    retryable = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), transient)
    wait_s = retry_after_s(headers)
    if wait_s is None and (stated := _STATED_WAIT.search(whole)):
        wait_s = float(stated[1])
    return ModelError(message, status=status, retryable=retryable, retry_after_s=wait_s)


def _is_overflow(words: str, status: int) -> bool:
    # A request that is larger than a whole minute's tokens never passes by waiting. Any other 429 does.
    if status == 429:
        return bool(_LARGER_THAN_THE_RATE.search(words))
    if _PLAIN_OVERFLOW.search(words):
        return True
    if _ABOUT_IMAGES.search(words):
        return False
    # Looser words count only with a status that blames the request.
    loosely = status in (400, 422) and _OVERFLOW.search(words) and not _ABOUT_SOMETHING_ELSE.search(words)
    return status == 413 or bool(loosely)


def _explanations(error: object, depth: int = 6) -> Iterator[str]:
    """From the outside in: a proxy's words, then those of the provider behind it."""
    match error:
        case _ if not depth:
            pass
        case str():
            inner = json_or_text(error)
            yield from _explanations(inner, depth - 1) if isinstance(inner, dict | list) else [error]
        case {"msg": str(problem), "loc": list(place)}:
            yield f"{'.'.join(map(str, place))}: {problem}"
        case list():
            for inner in error[:8]:
                yield from _explanations(inner, depth - 1)
        case dict():
            for key in ("error", "errors", "message", "detail", "metadata", "raw"):
                if error.get(key):
                    yield from _explanations(error[key], depth - 1)
            if isinstance(param := error.get("param"), str) and param not in str(error.get("message")):
                yield f"see {param}"


def _innermost(error: object) -> Mapping[str, object]:
    match error:
        case [first, *_] | {"error": dict() | str() as first}:
            return _innermost(first)
        case dict():
            return error
    return {"message": error}


def _kind_of(details: Mapping[str, object]) -> str:
    return f"{details.get('code')!s:.200} {details.get('type')!s:.200}"


def _status_within(details: Mapping[str, object]) -> int | None:
    for key in ("status_code", "status", "code", "http_code"):
        if re.fullmatch(r"[45]\d\d", value := str(details.get(key))):
            return int(value)
    kind = _kind_of(details).lower()
    return next((status for word, status in _STATUS_BY_KIND.items() if word in kind), None)


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit_s):
                return max(0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def unpriced(model: str) -> ModelError:
    problem = f"the price of {model!r} is not known, so it cannot be called under a spending limit"
    return ModelError(problem, retryable=False)
