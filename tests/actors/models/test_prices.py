"""What a call costs, and which models the price list is trusted for."""

from datetime import UTC, datetime
from functools import partial

import genai_prices
import pytest
from genai_prices.data import providers
from msgspec import UNSET

from actors.conversation import Usage
from actors.models import price_list
from actors.models.price_list import list_price
from actors.prices import MAX_CALL_DOLLARS, priced, priced_audio
from gateway.config.prices import PriceSettings

PRICE = {"input": 3, "cached_input": 0.3, "cache_write": 3.75, "output": 15}
DETAILS = {"cached_tokens": 600, "cache_write_tokens": 100}


@pytest.mark.parametrize(
    ("api", "frames"),
    [
        (
            "openai",
            [
                {
                    "choices": [{"delta": {}, "finish_reason": "stop"}],
                    "usage": {
                        "prompt_tokens": 1000,
                        "prompt_tokens_details": DETAILS,
                        "completion_tokens": 10,
                    },
                }
            ],
        ),
        (
            "responses",
            [
                {
                    "type": "response.completed",
                    "response": {
                        "usage": {"input_tokens": 1000, "input_tokens_details": DETAILS, "output_tokens": 10}
                    },
                }
            ],
        ),
        (
            "anthropic",
            [
                {
                    "type": "message_start",
                    "message": {
                        "usage": {
                            "input_tokens": 300,
                            "cache_read_input_tokens": 600,
                            "cache_creation_input_tokens": 100,
                        }
                    },
                },
                {
                    "type": "message_delta",
                    "delta": {"stop_reason": "end_turn"},
                    "usage": {"output_tokens": 10},
                },
            ],
        ),
    ],
)
async def test_each_kind_of_token_has_its_own_price_in_every_protocol(exchange, api, frames):
    reply, _ = await exchange(api, frames, settings={"price": PRICE})
    assert reply.usage == Usage(1000, 600, 10, cost=0.001605)


def test_a_sum_is_exact_and_has_no_cost_if_a_part_has_none():
    assert sum([Usage(1, cost=0.1)] * 1000, Usage()).cost == 100
    assert (Usage(1, cost=0.1) + Usage(1) + Usage(1, cost=0.1)).cost is UNSET


def test_absurd_counts_cost_no_less_than_nothing_and_no_more_than_the_limit():
    price = PriceSettings(input=10**9, cached_input=0, output=0).as_price()
    assert priced(Usage(1, 50, 0), price, cache_writes=9).cost == 0
    assert priced(Usage(2**40), price).cost == MAX_CALL_DOLLARS


@pytest.mark.parametrize(
    ("url", "name", "is_listed"),
    [
        ("https://api.openai.com/v1", "gpt-4o", True),
        ("https://api.anthropic.com/v1", "claude-sonnet-4-5-20250929", True),
        ("https://api.moonshot.ai/v1", "kimi-k2.5", True),
        ("https://openrouter.ai/api/v1", "openai/gpt-4o", True),
        ("https://api.anthropic.com/v1", "claude-sonnet-4-5-turbo", False),
        ("https://api.openai.com/v1", "my-gpt-4o", False),
        ("https://api.openai.com.example/v1", "gpt-4o", False),
        ("https://api.moonshot.proxy.example/v1", "kimi-k2.5", False),
        ("https://llm.example/v1", "gpt-4o", False),
        ("http://127.0.0.1:11434/v1", "gpt-4o", False),
    ],
)
def test_only_the_providers_own_address_and_name_get_its_price(url, name, is_listed):
    assert bool(list_price(url, name)) == is_listed


@pytest.mark.parametrize("tokens", [1000, 200_000, 300_000])
def test_our_sum_is_the_librarys(tokens):
    theirs = genai_prices.Usage(
        input_tokens=tokens, cache_read_tokens=500, cache_write_tokens=70, output_tokens=9
    )
    for provider in (one for one in providers if one.id in ("anthropic", "openai", "google", "deepseek")):
        for model in provider.models:
            listed = model.get_prices(datetime.now(UTC))
            ours = priced(Usage(tokens, 500, 9), partial(price_list._rates, model), cache_writes=70)
            assert ours.nanos == round(listed.calc_price(theirs)["total_price"] * 10**9), model.id


def test_audio_is_priced_by_its_length_or_by_its_own_tokens():
    openai = partial(list_price, "https://api.openai.com/v1")
    assert priced_audio(Usage(600, 0, 150), openai("whisper-1"), 60).cost == 0.006
    assert priced_audio(Usage(1000, 0, 100), openai("gpt-4o-transcribe"), 60).cost == 0.007
