"""Finds a part of the history without which a model that refuses it will answer.

A history only grows, so whatever is refused once would be refused in every later turn. But a refusal
may also pass by itself, so words are given up for good only once the same omission has helped twice.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from actors.conversation import Item, UserMessage
from actors.models.errors import REQUEST_FAULTS, ModelError
from actors.session.core.events import Omission
from actors.session.history import History

_ABOUT_REASONING = re.compile(r"signature|thinking|reasoning|encrypted", re.IGNORECASE)


def omissions_to_try(history: History, turn: str, refusal: ModelError) -> Iterator[tuple[Omission, ...]]:
    """The smallest loss first. Each gives a request that has not been made before."""
    tried: list[list[Item]] = [history.items]
    for omissions in _candidates(history, turn, refusal):
        if (items := history.items_without(omissions, turn)) and items not in tried:
            tried.append(items)
            yield omissions


def is_proven(omissions: tuple[Omission, ...], history: History, refusal: ModelError) -> bool:
    loses_no_words = all(omission.what in ("images", "reasoning") for omission in omissions)
    return omissions == history.last_omissions or (loses_no_words and not refusal.retryable)


def _candidates(history: History, turn: str, refusal: ModelError) -> Iterator[tuple[Omission, ...]]:
    answered, end = history.answered_seq, history.seq + 1
    was_refused = history.last_omissions or not history.failure_statuses.isdisjoint(REQUEST_FAULTS)
    if history.last_omissions:
        yield history.last_omissions
    if _ABOUT_REASONING.search(refusal.message):
        yield (Omission("reasoning", 0, end),)
    # An error that may pass by itself must have failed a turn before anything is given up for it.
    if refusal.retryable and not was_refused:
        return
    yield (Omission("images", answered, end),)
    yield (images := Omission("images", 0, end),)
    # So must any error, before words are.
    if not (was_refused or history.has_outgrown_model) or refusal.status == 404:
        return
    this_turn = next((mark.seq for mark in history.marks if mark.turn == turn and mark.seq), end)
    # If size is the cause, to drop only the latest message would leave the next one to fail.
    yield (Omission("earlier", 0, _middle_seq(history)),)
    yield (Omission("unanswered", answered, this_turn),)
    yield (earlier := Omission("earlier", 0, this_turn),)
    yield (earlier, images)


def _middle_seq(history: History) -> int:
    """Where the later half begins: at a user message, and no later than the last that was answered."""
    middle = 0
    tokens_before = accumulate((mark.tokens for mark in history.marks), initial=0)
    for item, mark, before in zip(history.items, history.marks, tokens_before, strict=False):
        if isinstance(item, UserMessage) and mark.seq < history.answered_seq:
            middle = mark.seq
            if 2 * before >= history.tokens:
                break
    return middle
