"""The tools that an agent has, and those that a step is offered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from actors.session.running_turn import RunningTurn
from actors.tools.caller import CallerTool
from actors.tools.tool import Tool, ToolSource


@dataclass(frozen=True)
class Toolbox:
    """What one step is offered."""

    tools: Mapping[str, Tool[Any]]
    instructions: str
    """What their sources say about using them, for the system prompt. Often empty."""


@dataclass(frozen=True)
class ConfiguredTools:
    own: Sequence[Tool[Any]] = ()
    sources: Sequence[ToolSource] = ()
    verifiers: Sequence[str] = ()
    """Commands that count as test runs, in the caller's shell too."""
    effects: Mapping[str, str] = field(default_factory=dict)
    """Those that are declared, by tool, whoever runs it."""

    async def toolbox(self, turn: RunningTurn) -> Toolbox:
        found, instructions = list(self.own), []
        for source in self.sources:
            offer = await source.offer(turn.address.tenant, turn.tenant_limits().incarnation)
            found += offer.tools
            instructions.append(offer.instructions)
        tools = {tool.schema.name: tool for tool in found if tool.is_offered(turn)}
        for schema in (*turn.settings.tools, *(await turn.caller_setup()).tools):
            tools.setdefault(schema.name, CallerTool(schema, self.verifiers))
        return Toolbox(tools, "\n\n".join(filter(None, instructions)))
