"""An agent: a named configuration, ready to run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from actors.briefing import Briefing, joined
from actors.call_profile import CallProfile
from actors.models.model import Model
from actors.policies.posture import Stance, Triggers
from actors.prices import Price
from actors.session.core.mail import CallerSetup, Settings
from actors.session.core.policy_records import Boundary, Tier
from actors.session.running_turn import RunningTurn
from actors.tools.sandbox import Launcher
from actors.tools.toolbox import ConfiguredTools, Toolbox
from actors.tools.user_code import UserCode
from actors.tools.workspace import session_folder
from persistence.address import Address

Briefer = Callable[[RunningTurn, str], Awaitable[Briefing]]
"""It is given the turn and its time zone."""


@dataclass(frozen=True)
class Plugin:
    name: str
    call: UserCode


@dataclass(frozen=True)
class Routing:
    tiers: Mapping[Tier, Sequence[Model]]
    start: Tier
    threshold: float


@dataclass(frozen=True)
class Checker:
    models: Sequence[Model]
    timeout_s: float


@dataclass(frozen=True, kw_only=True)
class Policies:
    hooks: Mapping[Boundary, Sequence[Plugin]]
    scorers: Sequence[Plugin]
    hook_timeout_s: float
    own_stance: Stance
    stance: Stance
    """The agent's own, less what its profile displaces."""
    triggers: Triggers
    routing: Routing | None
    checker: Checker | None
    self_correct: str | None
    launcher: Launcher
    verifiers: Sequence[str]
    tools: ConfiguredTools = field(default_factory=ConfiguredTools)
    """The agent's, so that a hook can be shown a call as it will run."""

    @property
    def has_gate(self) -> bool:
        """From the start, or once a turn has escalated."""
        return self.own_stance.completion_gate or self.stance.completion_gate


@dataclass(frozen=True, kw_only=True)
class Agent:
    models: Sequence[Model]
    """The model, then its fallbacks."""
    policies: Policies | None
    system: str
    effort: str | None
    max_steps: int
    tools: ConfiguredTools
    tool_timeout_s: float
    approval: Literal["never", "risky", "always"]
    approval_timeout_s: float
    workspace_root: Path
    workspace_scope: Literal["session", "tenant"]
    timezone: str = "UTC"
    briefers: Sequence[Briefer] = ()
    price: Price | None = None
    """For an external agent, whose models are its own."""

    def asks_before(self, fact: CallProfile) -> bool:
        return self.approval == "always" or (self.approval == "risky" and fact.risk == "critical")

    def approval_wait_s(self, turn: RunningTurn) -> float:
        return self.approval_timeout_s if turn.unattended_s is None else turn.unattended_s

    def timezone_in(self, turn: RunningTurn) -> str:
        return turn.settings.timezone or self.timezone

    async def brief(self, turn: RunningTurn) -> Briefing:
        """Once for a turn, so that its prompts begin alike. Only a new audience has it made anew."""
        history, occasion = turn.history, (turn.state.id, turn.audience) if self.briefers else None
        if history.briefed_for != occasion:
            zone = self.timezone_in(turn)
            parts = [await turn.read(partial(briefer, turn, zone)) for briefer in self.briefers]
            await history.brief(occasion, joined(parts))
        return history.briefing

    async def system_prompt(self, turn: RunningTurn, toolbox: Toolbox, setup: CallerSetup) -> str:
        """Call it once the step's steers are read, since they can bring another speaker."""
        briefing = await self.brief(turn)
        parts = (
            self.system,
            toolbox.instructions,
            turn.settings.instructions,
            setup.instructions,
            briefing.text,
        )
        return "\n\n".join(filter(None, parts))

    def workspace(self, address: Address, settings: Settings) -> Path:
        """A delegate works in the folder of the session that it serves."""
        if self.workspace_scope == "tenant":
            return self.workspace_root / address.tenant
        return session_folder(self.workspace_root, address.tenant, (*settings.ancestors, address.name)[0])
