"""Cuts a recording into turns and steps, and pairs each call with its result."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from actors.call_profile import Deed
from gateway.replay.outcomes import outcome_of
from gateway.replay.recording import Answer, Call, Entry, Prompt, Recording, Result
from gateway.replay.tool_facts import fact_of, script_of

_ANSWER_OF_OPENHANDS = "finish"


@dataclass
class Turn:
    requests: list[str] = field(default_factory=list)
    calls: list[tuple[Call, Deed]] = field(default_factory=list)


def split_turns(recording: Recording, verifiers: Sequence[str] = ()) -> list[Turn]:
    """At least one. A prompt starts a turn if the last one was answered or cancelled, and else steers it."""
    results = _pair_results(recording.entries)
    turns = [turn := Turn()]
    step, in_step, over = 0, False, False
    for position, entry in enumerate(recording.entries):
        if isinstance(entry, Prompt):
            if over:
                turns.append(turn := Turn())
                step, over = 0, False
            if entry.text:
                turn.requests.append(entry.text)
        if isinstance(entry, Answer | Call) and not in_step:
            step += 1
        in_step = isinstance(entry, Answer | Call)
        if isinstance(entry, Answer):
            over = True
        elif isinstance(entry, Call):
            fact = fact_of(entry, verifiers)
            deed = Deed(entry.name, fact, "unknown", None, "", step)
            if result := results.get(position):
                outcome, output = outcome_of(entry, fact, result, recording.form)
                deed = Deed(
                    entry.name, fact, outcome.status, outcome.exit_code, output, step, script_of(entry)
                )
            turn.calls.append((entry, deed))
            over = deed.status == "cancelled" or entry.name == _ANSWER_OF_OPENHANDS
    return turns


def _pair_results(entries: Sequence[Entry]) -> dict[int, Result]:
    """By the position of their call. Some providers use an id again, in a later step or even the same."""
    results: dict[int, Result] = {}
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, entry in enumerate(entries):
        if isinstance(entry, Call):
            waiting[entry.id].append(position)
        elif isinstance(entry, Result) and waiting[entry.call]:
            results[waiting[entry.call].popleft()] = entry
    return results
