"""Picks the model tier for each step of a turn, from its latest tool calls."""

import math
from collections import deque
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from actors.call_profile import FinishedCall
from actors.policies.signals import WINDOW, Reading, read_call, summarize
from actors.session.core.policy_records import Reason, Signals, Tier
from actors.tools.analysis.output_signs import CRITICAL, SERIOUS

HOLD_STEPS = 6
# Two clean writes in the window pass a threshold of 0.5, and one does not.
_WRITE_WEIGHT = 2 / WINDOW


class TierChoice(Struct, frozen=True):
    tier: Tier
    reason: Reason
    signals: Signals


class _Hold(NamedTuple):
    """A tier that evidence won. It outlasts that evidence, since each switch forfeits the prompt cache."""

    route: TierChoice
    last_step: int


class TierRouter:
    """For one turn. Its state follows from the calls to `witness` and `compacted` alone."""

    def __init__(self, start: Tier, threshold: float) -> None:
        self._start = start
        self._threshold = threshold
        self._recent: deque[Reading] = deque(maxlen=WINDOW)
        self._step = 0
        self._hold: _Hold | None = None
        self._has_written = self._work_passed = self._just_compacted = False

    def witness(self, finished: FinishedCall) -> None:
        # Only now is the last step known to be whole. What half a batch would have won is not held.
        if finished.step != self._step:
            self._step, self._hold = finished.step, self._hold_after(finished.step)
        call = read_call(finished)
        self._recent.append(call)
        self._just_compacted = False
        self._has_written |= call.wrote
        if call.tests_passed:
            self._work_passed = self._has_written
        elif call.severity or call.tests_passed is False:
            self._work_passed = False
            if self._hold and self._hold.route.reason == "tests_passed":
                self._hold = None

    def compacted(self) -> None:
        self._just_compacted = True

    def choose(self, step: int) -> TierChoice:
        """The route for the model call `step`, counted from 1. It changes nothing."""
        signals = self._signals(step)
        if self._hold and step <= self._hold.last_step:
            signals = replace(signals, score=self._held(signals.score, self._hold.route.tier))
        return (
            TierChoice("capable", "override", signals) if self._just_compacted else self._first_match(signals)
        )

    def _first_match(self, signals: Signals) -> TierChoice:
        if signals.severity >= CRITICAL:
            return TierChoice("capable", "override", signals)
        if signals.tests_passed and self._work_passed:
            return TierChoice("efficient", "tests_passed", signals)
        if signals.score and abs(signals.score) >= self._threshold:
            return TierChoice("capable" if signals.score > 0 else "efficient", "signals", signals)
        return TierChoice(self._start, "default", signals)

    def _signals(self, step: int) -> Signals:
        signals = summarize(self._recent, step)
        trouble = signals.severity / SERIOUS + signals.spinning + signals.exploring
        progress = _WRITE_WEIGHT * sum(call.wrote for call in self._recent)
        return replace(signals, score=math.tanh((trouble - progress) / 2))

    def _hold_after(self, step: int) -> _Hold | None:
        won = self._first_match(self._signals(step))
        if won.reason == "default":
            return self._hold
        return None if won.tier == self._start else _Hold(won, step + HOLD_STEPS)

    def _held(self, score: float, tier: Tier) -> float:
        """A score between the two thresholds stays at the one on the held tier's side."""
        if abs(score) >= self._threshold:
            return score
        return self._threshold if tier == "capable" else -self._threshold
