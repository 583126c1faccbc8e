"""The ways a turn can end. Every word that is said about an ending is spelled here."""

from typing import Any, Literal

from msgspec import UNSET, Struct

from actors.conversation import Finish
from actors.session.core.policy_records import Boundary, Completion

Status = Literal["completed", "failed", "interrupted", "terminated"]
Source = Literal[
    "user_stop",
    "user_message",
    "turn_liveness_watchdog",
    "gateway_inactivity_watchdog",
    "cron_inactivity_watchdog",
    "cron_timeout",
    "turn_lease_lost",
    "gateway_shutdown",
    "parent_failed",
    "caller_gone",
]
FailureReason = Literal[
    "provider_error",
    "engine_error",
    "max_steps",
    "repeated_tool_failure",
    "hook_error",
    "budget_exhausted",
    "context_overflow",
    "invalid_output",
    "internal_error",
]

_CAUSES: dict[Source, str] = {
    "user_stop": "Stopped by the user",
    "user_message": "Interrupted by a new message from the user",
    "turn_liveness_watchdog": "Stopped by the liveness watchdog, because there was no sign of life",
    "gateway_inactivity_watchdog": "Stopped by the inactivity watchdog, because there was no progress",
    "cron_inactivity_watchdog": "Stopped by the watchdog for scheduled runs, because there was no progress",
    "cron_timeout": "Stopped because the run outlasted its job's timeout",
    "turn_lease_lost": "Stopped because the node that ran it died or lost its lease",
    "gateway_shutdown": "Stopped because the node that ran it shut down",
    "parent_failed": "Stopped because the turn that delegated to it failed",
    "caller_gone": "Stopped because the client that drives it went away",
}
_FAILURES: dict[FailureReason, str] = {
    "provider_error": "The model failed",
    "engine_error": "The agent failed",
    "max_steps": "The turn reached its step limit",
    "repeated_tool_failure": "A tool kept failing",
    "hook_error": "A hook failed",
    "budget_exhausted": "The budget is used up",
    "context_overflow": "The conversation does not fit the model's context",
    "invalid_output": "The answer does not fit its schema",
    "internal_error": "The gateway failed",
}
_SHORTFALLS: dict[Finish, str] = {
    "length": "The answer was cut off at the model's output limit.",
    "content_filter": "The provider's content filter cut the answer short.",
}


class Answer(Struct, frozen=True):
    text: str
    finish: Finish
    removed: int = 0
    """How many sentences the gate took out of it."""

    @property
    def was_emptied(self) -> bool:
        return bool(self.removed) and not self.text.strip()

    @property
    def notice(self) -> str | None:
        if self.was_emptied:
            return "The completion gate removed the answer, because the record does not back its claims."
        return _SHORTFALLS.get(self.finish, None if self.text.strip() else "The model gave an empty answer.")


class Error(Struct, frozen=True, omit_defaults=True):
    message: str
    status: int | None = None
    """The provider's HTTP status."""


class Failure(Struct, frozen=True):
    reason: FailureReason
    error: Error

    @property
    def notice(self) -> str:
        status = f" with status {self.error.status}" if self.error.status else ""
        return f"{_FAILURES[self.reason]}{status}: {self.error.message}"


class Interrupt(Struct, frozen=True):
    """A hard interrupt. It cannot be built without its source."""

    source: Source

    @property
    def by_user(self) -> bool:
        return self.source in ("user_stop", "user_message")

    def exit_reason(self, *, during_model_call: bool) -> str:
        if self.by_user:
            return "interrupted_during_api_call" if during_model_call else "interrupted_by_user"
        phase = "interrupted_during_api_call" if during_model_call else "interrupted_by_system"
        return f"{phase}({self.source})"

    @property
    def notice(self) -> str:
        return f"{_CAUSES[self.source]} ({self.source})."


class Termination(Struct, frozen=True):
    """A hook's verdict. It is the one record from which a terminated turn's status and scores follow."""

    reason: str
    hook: str
    boundary: Boundary
    score: float

    @property
    def notice(self) -> str:
        return f"Ended by the rule {self.hook}: {self.reason}"


class TurnEvaluation(Struct, frozen=True):
    """What the finalizers make of a turn that ends by itself."""

    completion: Completion | None = None
    scores: dict[str, float] = {}
    output: Any = UNSET

    def headed(self, text: str) -> str:
        return "\n\n".join(filter(None, (self.completion.notice if self.completion else None, text)))


Ending = Answer | Failure | Interrupt | Termination
