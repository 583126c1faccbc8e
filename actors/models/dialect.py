"""What differs between providers that speak the same protocol, and the table that says who differs how."""

import re
from typing import Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

Api = Literal["openai", "responses", "anthropic"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
MaxTokensField = Literal["max_completion_tokens", "max_tokens"]
CallIds = Literal["unchanged", "nine_characters", "numbered"]
ReturnReasoning = Literal["as_received", "always", "never"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)


class Dialect(Struct, frozen=True, kw_only=True):
    """`docs/models.md` says what each entry means."""

    api: Api = "openai"
    max_output_tokens: int | None = None
    max_tokens_field: MaxTokensField = "max_completion_tokens"
    efforts: tuple[Effort, ...] = EFFORTS
    refused_fields: tuple[str, ...] = ()
    max_tools: int | None = None
    images: bool = True
    alternate_roles: bool = False
    call_ids: CallIds = "unchanged"
    return_reasoning: ReturnReasoning = "as_received"
    thought_signatures: bool = False
    starts_thinking: bool = False

    def nearest_effort(self, wanted: str | None) -> Effort | None:
        """Of two that are as near, the higher."""
        if wanted not in EFFORTS:
            return None
        rank = EFFORTS.index(wanted)
        return min(self.efforts, key=lambda effort: abs(EFFORTS.index(effort) - rank - 0.1), default=None)


_ANY = ""
_OPENAI = r"(^|\.)api\.openai\.com$"
_LOW_TO_HIGH = ("low", "medium", "high")

_TABLE: tuple[tuple[str, str, dict[str, Any]], ...] = (
    # The host, the model's name, and what holds for them. A later row overrides an earlier one.
    (_OPENAI, _ANY, {"api": "responses"}),
    (_OPENAI, r"-(search|audio)\b", {"api": "openai"}),
    (_OPENAI + r"|\.azure\.com$|^api\.groq\.com$", _ANY, {"max_tools": 128}),
    (_ANY, r"(^|/)(chatgpt|gpt-(3|4))", {"efforts": (), "refused_fields": ("include",)}),
    (_ANY, r"(^|/)o[134]\b", {"efforts": _LOW_TO_HIGH}),
    (_ANY, r"claude-(3|haiku-4|sonnet-4-(0|5|2025)|opus-4-(0|1|2025))", {"efforts": ()}),
    (r"^api\.anthropic\.com$", r"claude-3-5", {"max_output_tokens": 8192}),
    (r"^api\.anthropic\.com$", r"claude-3-(haiku|sonnet|opus)", {"max_output_tokens": 4096}),
    (_ANY, r"gemini-([3-9]|pro|flash)", {"thought_signatures": True}),
    (_ANY, r"gemma", {"alternate_roles": True}),
    (
        _ANY,
        r"(mi|mini|code|dev|magi)stral|(mix|pix)tral",
        {"alternate_roles": True, "call_ids": "nine_characters"},
    ),
    (
        r"\.mistral\.ai$",
        _ANY,
        {
            "alternate_roles": True,
            "call_ids": "nine_characters",
            "max_tokens_field": "max_tokens",
            "refused_fields": ("stream_options",),
        },
    ),
    (r"^api\.deepseek\.com$", _ANY, {"max_tokens_field": "max_tokens", "return_reasoning": "always"}),
    (r"^api\.moonshot\.(ai|cn)$", _ANY, {"max_tokens_field": "max_tokens", "return_reasoning": "always"}),
    (_ANY, r"kimi-k2", {"call_ids": "numbered"}),
    # Ollama passes over the other field, so that the limit would not hold.
    (r":11434$|(^|\.)ollama\.com$", _ANY, {"max_tokens_field": "max_tokens"}),
)


def dialect_of(host: str, model: str) -> Dialect:
    """`host` has its port, unless that is the usual one."""
    dialect = Dialect()
    for hosts, models, entries in _TABLE:
        if re.search(hosts, host) and re.search(models, model, re.IGNORECASE):
            dialect = replace(dialect, **entries)
    return dialect
