"""An agent: a named configuration, ready to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from actors.models.model import Model
from actors.tools.tool import Tool


@dataclass(frozen=True, kw_only=True)
class Agent:
    models: Sequence[Model]
    """The model, then its fallbacks."""
    system: str = ""
    effort: str | None = None
    max_steps: int = 80
    tools: Mapping[str, Tool] = field(default_factory=dict)
    tool_timeout_s: float = 600
