"""Our tools, as one agent's process may reach them over MCP."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from actors.conversation import Json, ToolSchema
from actors.tools.tool import Result

SERVER_NAME = "turnkeeper"


@dataclass(eq=False)
class ToolLoan:
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    """Good for this process, and so for one session."""
    schemas: Sequence[ToolSchema] = ()
    run: Callable[[str, Json], Awaitable[Result]] | None = None
    """Set only while a turn runs."""


class ToolServer(Protocol):
    def describe(self, loan: ToolLoan, *, over_http: bool) -> Json:
        """As an entry of `mcpServers`. Every agent takes a server on stdio, and only some take HTTP."""

    def serving(self, loan: ToolLoan) -> AbstractContextManager[None]:
        """Its token is good until this is left."""
