"""The settings under `[models.NAME]`."""

import re
from typing import Annotated, Any

from msgspec import Meta

from actors.models.dialect import Api, CallIds, Effort, MaxTokensField, ReturnReasoning
from gateway.config.durations import Duration
from gateway.config.prices import PriceSettings
from gateway.config.table import (
    BadSetting,
    Count,
    PositiveCount,
    Table,
    require_header_value,
    require_headers,
    require_http_url,
)

UNSET = "unset"
"""As an option's value, it removes the field. TOML has no null."""


class DialectSettings(Table, frozen=True):
    """What is not set comes from the table in `actors/models/dialect.py`."""

    max_tokens_field: MaxTokensField | None = None
    efforts: tuple[Effort, ...] | None = None
    refused_fields: tuple[str, ...] | None = None
    max_tools: Count | None = None
    images: bool | None = None
    alternate_roles: bool | None = None
    call_ids: CallIds | None = None
    return_reasoning: ReturnReasoning | None = None
    thought_signatures: bool | None = None
    starts_thinking: bool | None = None


class ModelSettings(Table, frozen=True, kw_only=True):
    api: Api | None = None
    base_url: str
    model: Annotated[str, Meta(min_length=1)]
    api_key: str = ""
    context_tokens: PositiveCount = 128_000
    max_output_tokens: PositiveCount | None = None
    stall_timeout: Duration = Duration(300)
    retries: Annotated[int, Meta(ge=0, le=100)] = 3
    fallback: tuple[str, ...] = ()
    price: PriceSettings | None = None
    options: dict[str, Any] = {}
    headers: dict[str, str] = {}
    dialect: DialectSettings = DialectSettings()

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "stall_timeout")
        require_http_url("base_url", self.base_url)
        if re.search(r"/(chat/completions|responses|messages)/?$", self.base_url):
            raise BadSetting("base_url", "must end before /chat/completions, /responses or /messages")
        if self.api_key:
            require_header_value("api_key", self.api_key)
        require_headers(self.headers)
