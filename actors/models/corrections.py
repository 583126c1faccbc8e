"""Reads from a provider's refusal how its dialect differs from the one that we spoke.

No table can list every proxy and every local model, but most refusals name what is wrong.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from actors.conversation import Json
from actors.models.dialect import Dialect

Correction = dict[str, Any]
"""New values for entries of a `Dialect`."""

SAFE_MAX_OUTPUT_TOKENS = 8192
_REFUSES = (
    r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|extra.(forbidden|inputs)|deprecated"
    r"|not (allowed|permitted|available|enabled)|invalid|cannot|only|must be"
)
_OPTIONAL_FIELDS = (
    "stream_options prompt_cache_key include store cache_control temperature top_p top_k parallel_tool_calls"
).split()
_EFFORT_FIELDS = ("reasoning_effort", "reasoning", "output_config")
_CHOICE_KINDS = {"function": "named", "tool": "named", "any": "required"}
_ABOUT_CHOICE = r"tool.?choice"


def _other_max_tokens_field(dialect: Dialect, request: Json, refusal: str) -> Correction:
    if not _names(refusal, dialect.max_tokens_field) or dialect.max_tokens_field not in request:
        return {}
    other = "max_tokens" if dialect.max_tokens_field == "max_completion_tokens" else "max_completion_tokens"
    return {"max_tokens_field": other}


def _fewer_output_tokens(dialect: Dialect, request: Json, refusal: str) -> Correction:
    too_many = request.get("max_tokens", 0) > SAFE_MAX_OUTPUT_TOKENS
    return {"max_output_tokens": SAFE_MAX_OUTPUT_TOKENS} if too_many else {}


def _fewer_efforts(dialect: Dialect, request: Json, refusal: str) -> Correction:
    for sent in filter(None, map(request.get, _EFFORT_FIELDS)):
        effort = sent.get("effort") if isinstance(sent, dict) else sent
        if re.search(r"\b(value|level)", refusal, re.IGNORECASE) and _names(refusal, str(effort)):
            return {"efforts": tuple(other for other in dialect.efforts if other != effort)}
        if re.search("effort|reasoning|thinking|output_config", refusal):
            return {"efforts": ()}
    return {}


def _fewer_fields(dialect: Dialect, request: Json, refusal: str) -> Correction:
    named = [field for field in _OPTIONAL_FIELDS if field in request and _names(refusal, field)]
    return {"refused_fields": (*dialect.refused_fields, *named)}


def _fewer_choices(dialect: Dialect, request: Json, refusal: str) -> Correction:
    if not (sent := request.get("tool_choice")):
        return {}
    kind = str(sent.get("type")) if isinstance(sent, dict) else sent
    field = "tool_choice" if kind == "auto" else f"tool_choice.{_CHOICE_KINDS.get(kind, kind)}"
    return {"refused_fields": (*dialect.refused_fields, field)}


def _fewer_tools(dialect: Dialect, request: Json, refusal: str) -> Correction:
    numbers = [int(number) for number in re.findall(r"\b\d{2,4}\b", refusal)]
    limits = [number for number in numbers if 16 <= number < len(request.get("tools", ()))]
    return {"max_tools": max(limits)} if limits else {}


_RULES: tuple[tuple[str, Correction | Callable[[Dialect, Json, str], Correction]], ...] = (
    (
        r"(use|only supported in|only available (in|on|via)) (the )?(/?v1/responses|responses api)",
        {"api": "responses"},
    ),
    (
        r"roles? (must|should)( be)? alternat|(unexpected|expected last) role|(successive|consecutive) user",
        {"alternate_roles": True},
    ),
    (r"call.?ids?\b.{0,120}(length (of )?9|9 (alphanumeric|char|letters))", {"call_ids": "nine_characters"}),
    (
        r"reasoning_content.{0,80}(passed back|missing|required)|missing.{0,20}reasoning_content",
        {"return_reasoning": "always"},
    ),
    (r"^(?=.*\b(assistant|messages)\b).*\breasoning(_content|_details)?\b", {"return_reasoning": "never"}),
    (r"missing.{0,20}thought.?signature", {"thought_signatures": True}),
    (
        r"max_tokens.{0,80}(>|too large|range|less than|at most|exceed)"
        r"|range of max_tokens|in the completion",
        _fewer_output_tokens,
    ),
    (r"tools\b.{0,80}(too long|maximum|at most)|(too many|maximum( number of)?) tools", _fewer_tools),
    (_ABOUT_CHOICE, _fewer_choices),
    (_REFUSES, _other_max_tokens_field),
    (_REFUSES, _fewer_fields),
    (_REFUSES, _fewer_efforts),
)


def corrections(dialect: Dialect, request: Json, refusal: str) -> Iterator[Correction]:
    """Changes that the words of `refusal` suggest, the likeliest first."""
    for wording, rule in _RULES:
        if re.search(wording, refusal, re.IGNORECASE | re.DOTALL):
            entries = rule(dialect, request, refusal) if callable(rule) else rule
            if changes := {name: value for name, value in entries.items() if getattr(dialect, name) != value}:
                yield changes


def holds_for_others(refusal: str) -> bool:
    """Not if a choice of tool is refused only beside thinking, which another agent may have off."""
    return not re.search(rf"(?is)^(?=.*{_ABOUT_CHOICE}).*(thinking|reasoning)", refusal)


def as_settings(correction: Correction) -> str:
    """As an operator would write it under `[models.NAME]`."""
    return ", ".join(
        f"{'' if name in ('api', 'max_output_tokens') else 'dialect.'}{name} = {json.dumps(value)}"
        for name, value in correction.items()
    )


def _names(refusal: str, word: str) -> bool:
    return bool(re.search(rf"\b{re.escape(word)}\b", refusal))
