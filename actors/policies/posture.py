"""Profiles, and the one escalation that gives a turn back what its profile displaced."""

import re

from msgspec import Struct

from actors.call_profile import FinishedCall, Risk, at_least
from actors.policies.streak import Streak
from actors.session.core.policy_records import Trigger

MAX_NUDGES = 3
MAX_CORRECTIONS = 3
NUDGE = "You announced a next step but called no tool. Take that step now, or give your final answer."
# With none set, the provider chooses, and providers choose about medium.
_EFFORTS = ("none", "minimal", "low", None, "medium", "high", "xhigh", "max")
_ACTION = (
    r"(?:(?:re-?)?(?:run|read|check|test|try|build|write)|look|open|search|inspect|examine|investigate|find"
    r"|list|review|analy[sz]e|debug|verify|fetch|download|install|fix|patch|update|edit|modify|change|create|add"
    r"|remove|delete|rename|move|refactor|implement|apply|execute|commit|push|deploy|save|generate|explore"
    r"|start|begin|proceed|continue|take a|see)"
)
_ANNOUNCEMENT = re.compile(
    r"(?:(?:ok(?:ay)?|alright|sure|great|now|next|first|then|so)\b[\s,]*)*"
    r"(?:i will|i'll|i am going to|i'm going to|i need to|let me|let's|let us)\s+"
    r"(?:(?:now|next|first|then|also|just|quickly|go ahead and|try to|start by|begin by)\s+)*"
    r"(?!(?:know|be|not|never|wait|keep|remember|stop|leave"
    rf"|explain|say|do my best|get back|let you|need)\b)(?:(?P<action>{_ACTION}\b)|\w)"
)
# "I'll use metric units" is a promise. Without a verb of work, other words must say that a step is next.
_AT_ONCE = re.compile(r"\b(?:now|next|first|let me|(?:start|begin) by)\b|(?::|\.\.\.|…)$")
_UNDER_WAY = re.compile(r"(?:now )?(?:running|checking|reading|searching|looking)\b.*(?::|\.\.\.|…| now\.?)$")
_NOT_NOW = re.compile(
    r"\b(?:(?:if|once|when(?:ever)?|unless) you|from now on|going forward|in (?:the )?future"
    r"|next (?:time|week)|later|tomorrow|tonight|every (?:day|hour|morning|week)"
    r"|(?:at|in) \d+ ?(?:[ap]m|min|hour|:\d))|: \S"
)
_MAX_ANNOUNCEMENT_CHARACTERS = 400


class Stance(Struct, frozen=True):
    max_steps: int
    effort: str | None
    completion_gate: bool
    completion_checker: bool = False

    def at_least(self, other: "Stance") -> "Stance":
        effort = max(self.effort, other.effort, key=_EFFORTS.index)
        return Stance(
            max(self.max_steps, other.max_steps),
            effort,
            self.completion_gate or other.completion_gate,
            self.completion_checker or other.completion_checker,
        )


class Triggers(Struct, frozen=True):
    tool_failure_streak: int | None = None
    uncertain_completions: int | None = None
    self_correct_failure: bool = False
    risk: Risk | None = None
    max_steps: bool = False


class Posture:
    """For one turn. It is told what happened, in order, and says what follows."""

    def __init__(self, own: Stance, profile: Stance, triggers: Triggers) -> None:
        self.stance = profile
        self._restored = profile.at_least(own)
        self._triggers = triggers
        self._streak = Streak()
        self._nudges = 0
        self._failed_corrections = 0
        self._fired: Trigger | None = None
        self._escalated = False

    @property
    def due(self) -> Trigger | None:
        return None if self._escalated else self._fired

    @property
    def may_correct(self) -> bool:
        return self._failed_corrections < MAX_CORRECTIONS

    def allows_more_than(self, steps: int) -> bool:
        would_escalate = self._fired or self._triggers.max_steps
        return steps < (self._restored if would_escalate else self.stance).max_steps

    def should_nudge(self, answer: str) -> bool:
        watching = self._triggers.uncertain_completions is not None and self._nudges < MAX_NUDGES
        return watching and only_announces(answer)

    def witness(self, finished: FinishedCall) -> None:
        read = finished.script if finished.fact.kind == "read" else ""
        self._streak = self._streak.after(
            finished.name, finished.status, finished.exit_code, finished.output, read
        )
        self._fire_at("tool_failure_streak", self._streak.length, self._triggers.tool_failure_streak)
        if (
            self._triggers.risk
            and finished.status != "denied"
            and at_least(finished.fact.risk, self._triggers.risk)
        ):
            self._fired = self._fired or "risk"

    def stepped(self, steps: int) -> None:
        if self._triggers.max_steps and self.stance.max_steps <= steps < self._restored.max_steps:
            self._fired = self._fired or "max_steps"

    def nudged(self) -> None:
        self._nudges += 1
        self._fire_at("uncertain_completions", self._nudges, self._triggers.uncertain_completions)

    def correction_failed(self) -> None:
        self._failed_corrections += 1
        if self._triggers.self_correct_failure:
            self._fired = self._fired or "self_correct_failure"

    def escalated(self) -> None:
        self._escalated, self.stance = True, self._restored

    def _fire_at(self, trigger: Trigger, count: int, threshold: int | None) -> None:
        if threshold is not None and count >= threshold:
            self._fired = self._fired or trigger


def only_announces(answer: str) -> bool:
    """Whether a short answer ends by saying what the model is about to do."""
    text = answer.strip().replace("\u2019", "'")
    if len(text) > _MAX_ANNOUNCEMENT_CHARACTERS or text.endswith("?") or "```" in text:
        return False
    last = re.split(r"(?<=[.!])\s+|\n", text)[-1].strip("*_ ").lower()
    found = _ANNOUNCEMENT.match(last)
    announces = (found["action"] or _AT_ONCE.search(last)) if found else _UNDER_WAY.match(last)
    return bool(announces) and not _NOT_NOW.search(last)
