"""What a model call costs."""

from collections.abc import Callable
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import NANOS, Usage

MAX_CALL_DOLLARS = Decimal(10**6)
_MILLION = 10**6


class Rates(Struct, frozen=True, kw_only=True):
    """In US dollars for a million tokens."""

    input: Decimal
    cached_input: Decimal
    cache_write: Decimal
    output: Decimal
    audio_input: Decimal
    audio_hour: Decimal
    """For an hour, whatever its tokens."""


Price = Callable[[int], Rates]
"""The rates for a call that is made now, given its input tokens. Some depend on either."""


def priced(usage: Usage, price: Price | None, *, cache_writes: int = 0) -> Usage:
    """`cache_writes` are among its input tokens, as the cached ones are."""
    if not price:
        return usage
    rates, cached = price(usage.input), min(usage.cached_input, usage.input)
    written = min(cache_writes, usage.input - cached)
    for_input = (usage.input - cached - written) * rates.input
    for_cache = cached * rates.cached_input + written * rates.cache_write
    return costing(usage, (for_input + for_cache + usage.output * rates.output) / _MILLION)


def priced_audio(usage: Usage, price: Price | None, seconds: float) -> Usage:
    if not price:
        return usage
    rates = price(usage.input)
    for_tokens = (usage.input * rates.audio_input + usage.output * rates.output) / _MILLION
    return costing(usage, for_tokens + Decimal(seconds) * rates.audio_hour / 3600)


def costing(usage: Usage, dollars: Decimal) -> Usage:
    """This is the only place where a cost is rounded."""
    return replace(usage, cost=round(min(dollars, MAX_CALL_DOLLARS) * NANOS) / NANOS)
