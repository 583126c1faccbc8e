"""The seam for an engine besides our own. A leaf names its subclass of this in `Leaf.engines`."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from actors.http.reach import Reach
from gateway.config.prices import PriceSettings
from gateway.config.schema import AgentSettings

if TYPE_CHECKING:
    from actors.engines.external.engine import AgentClient


class ExternalAgentSettings(AgentSettings, frozen=True, kw_only=True):
    refused_settings: ClassVar[tuple[str, ...]] = ("model", "routing", "effort", "profile", "self_correct")

    price: PriceSettings | None = None

    def objection_to_hook(self, boundary: str) -> str | None:
        return "its model reads a result before we do" if boundary == "tool_result" else None

    def objection_to_tool(self, entry: str, *, is_from_leaf: bool) -> str | None:
        return None

    def connect(self, folder: Path, reach: Reach | None = None) -> AbstractAsyncContextManager["AgentClient"]:
        """Starts nothing yet. Leaving closes all that the client has opened."""
        raise NotImplementedError
