"""The settings under `[models.NAME]`."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from gateway.config.table import (
    BadSetting,
    PositiveCount,
    Table,
    require_header_value,
    require_headers,
    require_http_url,
)
from gateway.durations import Duration


class Model(Table, frozen=True, kw_only=True):
    api: Literal["openai", "responses", "anthropic"] = "openai"
    base_url: str
    model: Annotated[str, Meta(min_length=1)]
    api_key: str = ""
    context_tokens: PositiveCount = 128_000
    max_output_tokens: PositiveCount | None = None
    stall_timeout: Duration = Duration(300)
    retries: Annotated[int, Meta(ge=0, le=100)] = 3
    fallback: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "stall_timeout")
        require_http_url("base_url", self.base_url)
        if re.search(r"/(chat/completions|responses|messages)/?$", self.base_url):
            raise BadSetting("base_url", "must end before /chat/completions, /responses or /messages")
        if self.api_key:
            require_header_value("api_key", self.api_key)
        require_headers(self.headers)
