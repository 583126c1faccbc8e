"""Runs an operator's scorers on a finished turn."""

import math
from collections.abc import Iterable, Iterator, Sequence

import structlog
import trio

from actors.context import Context
from actors.conversation import ToolCall
from actors.engines.common.agent import Policies
from actors.policies.intercept import FinishedTurn, ToolResult
from actors.session.core import events
from actors.tools.user_code import UserCodeFailed


async def score(policies: Policies, turn: FinishedTurn) -> dict[str, float]:
    """A scorer that fails is logged and left out. It does not change how the turn ends."""
    scores = {}
    for scorer in policies.scorers:
        try:
            with trio.fail_after(policies.hook_timeout_s):
                value = await scorer.call(turn.context.tenant, turn)
            if not isinstance(value, int | float) or not math.isfinite(value):
                raise ValueError("it did not return a finite number")
            scores[scorer.name] = float(value)
        except (UserCodeFailed, trio.TooSlowError, ValueError, OverflowError) as error:
            structlog.get_logger().warning(
                "scorer.failed", scorer=scorer.name, cause=str(error) or "it timed out"
            )
    return scores


async def rescore(
    policies: Policies | None, turn_events: Sequence[events.Event], context: Context
) -> dict[str, float] | None:
    if not (policies and policies.scorers):
        return None
    ended = turn_events[-1]
    assert isinstance(ended, events.TurnEnded)
    calls = tuple(calls_in(turn_events, context))
    return await score(policies, FinishedTurn(context, ended.status, ended.exit_reason, ended.text, calls))


def calls_in(turn_events: Iterable[events.Event], context: Context) -> Iterator[ToolResult]:
    asked: dict[str, ToolCall] = {}
    for event in turn_events:
        if isinstance(event, events.ModelResponded):
            asked |= {call.id: call for call in event.calls}
        elif isinstance(event, events.ToolFinished):
            call = asked[event.call]
            yield ToolResult(
                context, call.name, call.legal_arguments(), event.status, event.output, event.exit_code
            )
