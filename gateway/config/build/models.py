"""Builds models from the configuration."""

from collections.abc import Callable

import httpx2
from msgspec.structs import asdict, replace

from actors.http.reach import Reach
from actors.models.dialect import dialect_of
from actors.models.remote import RemoteModel
from gateway.config.models import UNSET, ModelSettings


def build_model(
    name: str,
    settings: ModelSettings,
    reach: Reach | None = None,
    witness: Callable[[str | None], None] | None = None,
) -> RemoteModel:
    dialect = dialect_of(httpx2.URL(settings.base_url).netloc.decode(), settings.model)
    if settings.options:
        dialect = replace(dialect, api="openai")  # With no `api`, they were written for chat completions.
    given = asdict(settings.dialect) | {"api": settings.api, "max_output_tokens": settings.max_output_tokens}
    fixed = {entry: value for entry, value in given.items() if value is not None}
    return RemoteModel(
        name,
        base_url=settings.base_url,
        model=settings.model,
        dialect=replace(dialect, **fixed),
        fixed_entries=fixed.keys(),
        api_key=settings.api_key,
        context_tokens=settings.context_tokens,
        stall_timeout=settings.stall_timeout,
        retries=settings.retries,
        options={field: None if value == UNSET else value for field, value in settings.options.items()},
        headers=settings.headers,
        price=settings.price.as_price() if settings.price else None,
        reach=reach,
        witness=witness,
    )
