"""Our tools, as one agent's process may reach them over MCP."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from actors.conversation import Json, ToolSchema
from actors.tools.tool import Result


@dataclass(eq=False)
class ToolLoan:
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    """Good for this process, and so for one session."""
    schemas: Sequence[ToolSchema] = ()
    run: Callable[[str, Json], Awaitable[Result]] | None = None
    """Set only while a turn runs."""


class ToolServer(Protocol):
    url: str

    def serve(self, loan: ToolLoan) -> None:
        """For as long as anything else refers to the loan."""
