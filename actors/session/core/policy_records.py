"""What policies decide, as the log stores it. The core carries these values, and knows none of the rules."""

from typing import Literal

from msgspec import Struct

from actors.call_profile import ToolStatus

Boundary = Literal["request", "response", "tool_call", "tool_result"]
Tier = Literal["capable", "efficient"]
Reason = Literal["override", "tests_passed", "signals", "default"]
Trigger = Literal["tool_failure_streak", "uncertain_completions", "self_correct_failure", "risk", "max_steps"]
Status = Literal["failed", "exhausted", "awaiting_user", "blocked", "verified", "satisfied", "unverified"]
Judge = Literal["rules", "checker"]


class Signals(Struct, frozen=True):
    severity: float = 0.0
    tests_passed: bool = False
    production: float = 0.0
    exploring: bool = False
    spinning: bool = False
    score: float = 0.0
    """The router's verdict on the others, from -1 for efficient to 1 for capable."""


class Verdict(Struct, frozen=True):
    """The checker model's, on one answer."""

    unsupported: tuple[str, ...]
    missing: tuple[str, ...]

    @property
    def has_faults(self) -> bool:
        return bool(self.unsupported or self.missing)


class Completion(Struct, frozen=True):
    status: Status
    can_complete: bool
    missing: tuple[str, ...]
    by: Judge = "rules"
    removed: int = 0
    """How many sentences the rules took out, over the whole turn."""

    @property
    def notice(self) -> str | None:
        return None if self.can_complete else f"The task is incomplete: {'; '.join(self.missing)}."


class Action(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call that changed something, or tried to."""

    call: str
    name: str
    effect: str | None = None
    status: ToolStatus
