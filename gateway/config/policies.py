"""The settings under `[agents.NAME.routing]` and `[profiles.NAME]`."""

from typing import Annotated, Literal

from msgspec import Meta

from actors.call_profile import Risk
from actors.models.dialect import Effort
from gateway.config.table import PositiveCount, Table


class RoutingSettings(Table, frozen=True, kw_only=True):
    capable: str
    efficient: str
    start: Literal["efficient", "capable"] = "efficient"
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5


class TriggerSettings(Table, frozen=True):
    tool_failure_streak: PositiveCount | None = None
    uncertain_completions: PositiveCount | None = None
    self_correct_failure: bool = False
    risk: Risk | None = None
    max_steps: bool = False


class Profile(Table, frozen=True):
    max_steps: PositiveCount | None = None
    effort: Effort | None = None
    completion_gate: bool | None = None
    escalate_on: TriggerSettings = TriggerSettings()


BUILT_IN_PROFILES = {
    "fast": Profile(30, "low", False, TriggerSettings(2, 2, True, "critical", max_steps=True)),
    "thorough": Profile(160, "high", True),
}
