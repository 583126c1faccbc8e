"""Cuts a recording into turns and steps, and pairs each call with its result."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from actors.call_profile import FinishedCall
from actors.tools.analysis.known_tools import profile_of, script_of
from actors.tools.analysis.outcomes import outcome_of
from actors.tools.analysis.wordings import exited
from gateway.replay.recording import (
    Entry,
    RecordedAnswer,
    RecordedCall,
    RecordedPrompt,
    RecordedResult,
    Recording,
)

_ANSWER_OF_OPENHANDS = "finish"


@dataclass
class RecordedTurn:
    requests: list[str] = field(default_factory=list)
    calls: list[tuple[RecordedCall, FinishedCall]] = field(default_factory=list)


def split_turns(recording: Recording, verifiers: Sequence[str] = ()) -> list[RecordedTurn]:
    """At least one. A prompt starts a turn if the last one was answered or cancelled, and else steers it."""
    results = _pair_results(recording.entries)
    turns = [turn := RecordedTurn()]
    step, in_step, over = 0, False, False
    for position, entry in enumerate(recording.entries):
        if isinstance(entry, RecordedPrompt):
            if over:
                turns.append(turn := RecordedTurn())
                step, over = 0, False
            if entry.text:
                turn.requests.append(entry.text)
        if isinstance(entry, RecordedAnswer | RecordedCall) and not in_step:
            step += 1
        in_step = isinstance(entry, RecordedAnswer | RecordedCall)
        if isinstance(entry, RecordedAnswer):
            over = True
        elif isinstance(entry, RecordedCall):
            fact = profile_of(entry.name, entry.arguments, verifiers)
            finished = FinishedCall(entry.name, fact, "unknown", None, "", step)
            if result := results.get(position):
                outcome, output = outcome_of(entry.name, fact, result.output, result.failed, recording.form)
                if result.exit_code is not None:
                    outcome = exited(result.exit_code)
                finished = FinishedCall(
                    entry.name,
                    fact,
                    outcome.status,
                    outcome.exit_code,
                    output,
                    step,
                    script_of(entry.name, entry.arguments),
                )
            turn.calls.append((entry, finished))
            over = finished.status == "cancelled" or entry.name == _ANSWER_OF_OPENHANDS
    return turns


def _pair_results(entries: Sequence[Entry]) -> dict[int, RecordedResult]:
    """By the position of their call. Some providers use an id again, in a later step or even the same."""
    results: dict[int, RecordedResult] = {}
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, entry in enumerate(entries):
        if isinstance(entry, RecordedCall):
            waiting[entry.id].append(position)
        elif isinstance(entry, RecordedResult) and waiting[entry.call]:
            results[waiting[entry.call].popleft()] = entry
    return results
