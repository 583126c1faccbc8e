"""Cuts a recording into turns and steps, and works out what came of each call."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from actors.call_profile import CallProfile, FinishedCall
from actors.effects import SHELLS
from actors.tools.analysis.known_tools import profile_of, script_of
from actors.tools.analysis.outcomes import outcome_of
from actors.tools.analysis.output_signs import counts_failures, reports_a_pass
from actors.tools.analysis.wordings import CallOutcome, exited
from gateway.replay.recording import (
    Entry,
    RecordedAnswer,
    RecordedCall,
    RecordedCompaction,
    RecordedEnding,
    RecordedPrompt,
    RecordedResult,
    Recording,
)


@dataclass
class RecordedStep:
    """One reply of the model."""

    number: int
    follows_compaction: bool
    reply: str
    texts: list[str] = field(default_factory=list)
    calls: list[tuple[RecordedCall, FinishedCall]] = field(default_factory=list)


RecordedTurn = list[RecordedPrompt | RecordedStep]


def split_turns(recording: Recording, verifiers: Sequence[str] = ()) -> list[RecordedTurn]:
    """At least one. A prompt starts a turn if the last one was answered or cancelled, and else steers it."""
    finisher = _Finisher(recording, verifiers)
    turns: list[RecordedTurn] = [[]]
    step: RecordedStep | None = None
    previous: Entry | None = None
    over = compacted = False
    for position, entry in enumerate(recording.entries):
        match entry:
            case RecordedCall(parent=str()):
                continue
            case RecordedPrompt():
                if over:
                    turns.append([])
                    step, over = None, False
                turns[-1].append(entry)
            case RecordedCompaction():
                compacted = True
            case RecordedEnding():
                over = bool(turns[-1])
            case RecordedAnswer() | RecordedCall():
                if not (step and _belongs_to(step, entry, previous)):
                    step = RecordedStep(step.number + 1 if step else 1, compacted, entry.reply)
                    turns[-1].append(step)
                    compacted = False
                step.reply = step.reply or entry.reply
                if isinstance(entry, RecordedAnswer):
                    step.texts.append(entry.text)
                    over = not step.calls
                else:
                    finished = finisher.finish(position, entry, step.number)
                    step.calls.append((entry, finished))
                    over = finished.status == "cancelled"
        previous = entry
    return turns


def _belongs_to(step: RecordedStep, entry: RecordedAnswer | RecordedCall, previous: Entry | None) -> bool:
    if entry.reply and step.reply:
        return entry.reply == step.reply
    if isinstance(entry, RecordedCall):
        return isinstance(previous, RecordedAnswer | RecordedCall)
    return isinstance(previous, RecordedCall)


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


class _Finisher:
    """Is given a recording's calls in order."""

    def __init__(self, recording: Recording, verifiers: Sequence[str]) -> None:
        self._recording = recording
        self._verifiers = verifiers
        self._workspace = recording.folder if recording.folder.startswith("/") else "/"
        self._results = _pair_results(recording.entries)
        self._running: dict[str, FinishedCall] = {}
        self._changed_by_subagent: defaultdict[str, list[str]] = defaultdict(list)
        for position, entry in enumerate(recording.entries):
            if isinstance(entry, RecordedCall) and entry.parent is not None:
                finished = self.finish(position, entry, 0)
                has_changed = finished.fact.changes_files and finished.status == "ok"
                self._changed_by_subagent[entry.parent] += finished.fact.paths if has_changed else ()

    def finish(self, position: int, call: RecordedCall, step: int) -> FinishedCall:
        fact = profile_of(call.name, call.arguments, self._verifiers, self._workspace)
        # Of a delegate's work the policies learn what changed in the workspace, and no more.
        if (changed := self._changed_by_subagent.pop(call.id, None)) is not None:
            fact = fact.as_seen(tuple(dict.fromkeys(changed)))
        if not (result := self._results.get(position)):
            return FinishedCall(call.name, fact, "unknown", None, "", step)
        outcome, output = self._outcome(call.name, fact, result)
        script = script_of(call.name, call.arguments)
        finished = FinishedCall(
            call.name, fact, *outcome, output, step, script, was_watched=changed is not None
        )
        if fact.could_affect_tests:
            self._running.clear()  # Tests that are under way have not seen this change.
        if call.polls is None:
            if result.process and outcome.status == "yielded_to_background":
                self._running[result.process] = finished
        elif outcome.exit_code is not None and (started := self._running.pop(call.polls, None)):
            return replace(finished, fact=started.fact, script=started.script)
        return finished

    def _outcome(self, name: str, fact: CallProfile, result: RecordedResult) -> tuple[CallOutcome, str]:
        if result.outcome:
            return result.outcome, result.output.strip()
        outcome, output = outcome_of(name, fact, result.output, result.failed, self._recording.form)
        if outcome != CallOutcome("ok"):
            return outcome, output
        if name.lower() in SHELLS:
            return (outcome if self._recording.has_exit_codes else _likely_outcome(fact, output)), output
        # OpenAI's form has no field for a failure, so a program's own tools say it in words.
        says_so = fact.kind == "other" and result.failed is None and output.startswith("Error:")
        return CallOutcome("error" if says_so else "ok"), output


def _likely_outcome(fact: CallProfile, output: str) -> CallOutcome:
    """Turnkeeper would have had the exit code. Without one, every true claim would count as removed."""
    if fact.kind != "verify":
        return exited(0)
    if counts_failures(output):
        return CallOutcome("error")
    return exited(0) if reports_a_pass(output) else CallOutcome("ok")
