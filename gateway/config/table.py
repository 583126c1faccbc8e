"""What all tables of settings are built from."""

import re
from typing import Annotated

import httpx2
from msgspec import Meta, Struct

DEFAULT_TENANT = "default"
Quota = Annotated[int, Meta(ge=0, le=10**15)]
Dollars = Annotated[float, Meta(ge=0, le=10**9)]
Count = Annotated[int, Meta(ge=0, le=10**9)]
PositiveCount = Annotated[int, Meta(ge=1, le=10**9)]


class BadSetting(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def implied_addresses(self) -> dict[str, str]:
        """By the name of the setting, where it connects even if none is written."""
        return {}

    def _require_at_least(self, seconds: float, *keys: str) -> None:
        for key in keys:
            if (value := getattr(self, key)) is not None and value < seconds:
                raise BadSetting(key, f"must be at least {seconds:g} s")


def require_header_value(key: str, value: str) -> None:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
        raise BadSetting(key, "must be printable ASCII, not empty, with no space or line break around it")


def require_headers(headers: dict[str, str]) -> None:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise BadSetting("headers", f"{name!r} is not a header's name")
        require_header_value(f"headers.{name}", value)


def require_http_url(key: str, url: str) -> None:
    try:
        parts = httpx2.URL(url)
        valid = parts.scheme in ("http", "https") and is_host(parts.host) and 0 < (parts.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid or re.search(r"\s", url):
        raise BadSetting(key, "must be an http:// or https:// address")
    if parts.userinfo:
        raise BadSetting(key, "must not hold a user name or password")


def is_host(host: str) -> bool:
    return bool(re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f:]*:[0-9A-Fa-f:.]*", host))
