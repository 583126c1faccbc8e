"""Who is asking."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Context:
    tenant: str
    session: str
    turn: str
    call_id: str | None
    sender: str | None
    """Of the latest message that the turn has read."""
    metadata: Mapping[str, Any]
    """The session's, overlaid with that message's."""
