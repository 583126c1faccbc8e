"""`engine = "ag-ui"`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import field

from actors.http.reach import Reach
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.table import require_headers, require_http_url
from gateway.leaf import Leaf

if TYPE_CHECKING:
    from actors.engines.external.engine import AgentClient


class AgUiSettings(ExternalAgentSettings, frozen=True, kw_only=True):
    url: str
    headers: dict[str, str] = field(default_factory=dict)

    def objection_to_hook(self, boundary: str) -> str | None:
        if boundary == "tool_call":
            return "it runs a call without waiting for us"
        return super().objection_to_hook(boundary)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_http_url("url", self.url)
        require_headers(self.headers)

    @asynccontextmanager
    async def connect(self, folder: Path, reach: Reach | None = None) -> AsyncIterator["AgentClient"]:
        from actors.engines.ag_ui.client import AgUiClient

        with closing(AgUiClient(self.url, self.headers, reach)) as client:
            yield client


LEAF = Leaf(engines={"ag-ui": AgUiSettings})
