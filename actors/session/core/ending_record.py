"""Derives every field of `turn.ended` from the one value that says how the turn ended."""

from msgspec import UNSET
from msgspec.structs import replace

from actors.session.core.endings import Answer, Ending, Failure, Interrupt, Termination, TurnEvaluation
from actors.session.core.events import TurnEnded
from actors.session.core.state import Turn


def describe_ending(
    turn: Turn, ending: Ending, evaluation: TurnEvaluation, shown: str, *, during_model_call: bool
) -> TurnEnded:
    gate_has_said_it = evaluation.headed("") and isinstance(ending, Answer) and not ending.was_emptied
    notice = None if gate_has_said_it else ending.notice
    ended = TurnEnded(
        turn.id,
        "completed",
        "answered",
        evaluation.headed(ending.text if isinstance(ending, Answer) else shown),
        turn.usage,
        turn.first_seq,
        notice=" ".join(filter(None, dict.fromkeys((notice, *turn.notices)))) or None,
        can_complete=evaluation.completion.can_complete if evaluation.completion else None,
        scores=evaluation.scores,
    )
    ended = replace(ended, **turn.counters)
    match ending:
        case Answer(text) if evaluation.output is not UNSET:
            # The text stays bare JSON, so the gate's notice stands beside it.
            notice = " ".join(filter(None, (evaluation.headed(""), ended.notice))) or None
            return replace(ended, text=text, notice=notice, output=evaluation.output)
        case Failure(failure, error):
            return replace(ended, status="failed", exit_reason=failure, error=error)
        case Interrupt(source):
            exit_reason = ending.exit_reason(during_model_call=during_model_call)
            return replace(ended, status="interrupted", exit_reason=exit_reason, source=source)
        case Termination(reason, hook, _, score):
            scores = {f"intercept/{hook}": score}
            return replace(ended, status="terminated", exit_reason=reason, termination=ending, scores=scores)
    return ended
