"""Providers' list prices, from the data that comes with `genai-prices`. Nothing is fetched.

The library matches addresses and names by their beginnings. Here both must match whole, since a wrong
price is worse than none.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import httpx2

from actors.prices import Price, Rates

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, Provider

_RELEASE = re.compile(r"[-@](\d{8}|\d{4}-\d\d-\d\d|latest)$")
_HOSTS_ANYONES_MODELS = ("modal",)
_UNCOUNTED = ("requests_kcount", "output_reasoning_mtok", "output_citation_mtok")
"""Charges on every call, for what we do not count."""


def may_be_listed(base_url: str) -> bool:
    return base_url.lower().startswith("https://")


@lru_cache(maxsize=1024)
def list_price(base_url: str, name: str) -> Price | None:
    """Its first use imports the library, which is slow."""
    if not may_be_listed(base_url):
        return None
    from genai_prices.data import providers

    url = httpx2.URL(base_url)
    provider = next((one for one in providers if _is_at(one, url)), None)
    model = provider and provider.find_model(name, all_providers=providers)
    if not model or not _is_named(model, name.lower()):
        return None
    charges = {unit for unit, rate in vars(model.get_prices(datetime.now(UTC))).items() if rate is not None}
    if charges.isdisjoint(("input_mtok", "audio_hours")) or not charges.isdisjoint(_UNCOUNTED):
        return None
    return partial(_rates, model)


def _is_at(provider: "Provider", url: httpx2.URL) -> bool:
    origin = f"https://{url.host}"
    if provider.id in _HOSTS_ANYONES_MODELS or not (
        match := re.match(provider.api_pattern, origin + url.path)
    ):
        return False
    rest_of_host = origin[match.end() :]
    return not rest_of_host or (match[0].endswith(".") and "." not in rest_of_host)


def _is_named(model: "ModelInfo", name: str) -> bool:
    patterns = [re.escape(model.id), *_patterns(model.match)]
    return any(
        re.fullmatch(pattern, form, re.IGNORECASE)
        for form in (name, _RELEASE.sub("", name))
        for pattern in patterns
    )


def _patterns(clause: "MatchLogic") -> Iterator[str]:
    for kind, value in vars(clause).items():
        if kind == "or_":
            yield from (pattern for inner in value for pattern in _patterns(inner))
        elif kind == "regex":
            yield value
        elif kind in ("equals", "starts_with", "contains"):
            yield re.escape(value)


def _rates(model: "ModelInfo", input_tokens: int) -> Rates:
    """The library's own sum validates each price anew, which would add a twentieth to a turn's CPU."""
    listed = vars(model.get_prices(datetime.now(UTC)))

    def rate(unit: str, otherwise: Decimal = Decimal(0)) -> Decimal:
        found = listed.get(unit)
        if found is None or isinstance(found, Decimal):
            return otherwise if found is None else found
        reached = (tier.price for tier in reversed(found.tiers) if input_tokens > tier.start)
        return Decimal(next(reached, found.base))

    plain = rate("input_mtok")
    return Rates(
        input=plain,
        cached_input=rate("cache_read_mtok", plain),
        cache_write=rate("cache_write_mtok", plain),
        output=rate("output_mtok"),
        audio_input=rate("input_audio_mtok", plain),
        audio_hour=rate("audio_hours"),
    )
