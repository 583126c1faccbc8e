"""What the turn loop knows of a tool."""

from typing import Protocol

from msgspec import Struct

from actors.models.conversation import Json, ToolSchema
from actors.session.events import ToolStatus

MAX_OUTPUT_BYTES = 64_000


class Result(Struct, frozen=True):
    output: str
    status: ToolStatus = "ok"
    exit_code: int | None = None


class Tool(Protocol):
    schema: ToolSchema

    async def run(self, arguments: Json) -> Result: ...
