"""What the operator has given a tenant, and so what that tenant's own agents may ask for."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import fields, replace

from actors.conversation import Json
from gateway.config.ownership import Key
from gateway.config.schema import AgentSettings, Config, DestinationSettings
from gateway.config.table import Table
from gateway.definitions.errors import NotGiven
from gateway.leaf import Vocabulary

_STRICTNESS = ("never", "risky", "always")
_FREE = "model routing system busy effort tools transcriber timezone".split()
_ENGINE = ("engine", "url", "headers", "price")
_SAFEGUARDS: dict[str, Callable[[Any, Any], bool]] = {
    "approval": lambda new, old: _STRICTNESS.index(new) >= _STRICTNESS.index(old),
    "approval_timeout": operator.le,
    "checker_timeout": operator.le,
    "completion_checker": lambda new, old: old in (None, new),
    "completion_gate": operator.ge,
    "effects": lambda new, old: new.items() >= old.items(),
    "max_steps": operator.le,
    "profile": operator.eq,
    "tool_timeout": operator.le,
}
"""Whether a value is at least as strict as that of the operator's agent which is extended."""


class Grants:
    def __init__(self, operators: Config, tenant: str, agents: Sequence[str], vocabulary: Vocabulary) -> None:
        self._operators = operators
        self._tenant = tenant
        self._vocabulary = vocabulary
        self.agents = {name: operators.agents[name] for name in agents if name in operators.agents}

    def view(self) -> Config:
        """The operator's configuration, less all that is not this tenant's to see."""
        config, agents = self._operators, self.agents.values()
        given = set[str]().union(*map(self._models_of, agents)) & config.models.keys()
        models = {
            name: replace(model, fallback=tuple(filter(given.__contains__, model.fallback)))
            for name in given
            for model in [config.models[name]]
        }
        servers = {entry[4:] for agent in agents for entry in agent.tools if entry.startswith("mcp:")}
        return config.with_tables(
            lambda table: not isinstance(table, DestinationSettings) or table.tenant == self._tenant,
            agents=dict(self.agents),
            models=models,
            mcp={name: config.mcp[name] for name in servers},
        )

    def withholds(self, key: Key) -> bool:
        """Whether the operator has something of that name. Ask it of what the tenant cannot find."""
        return key.name in getattr(self._operators, key.kind)

    def models(self, root: AgentSettings | None = None) -> set[str]:
        """The operator's, for an agent that extends `root`, or none."""
        return set[str]().union(*map(self._models_of, self._lenders(root)))

    def tools(self, root: AgentSettings | None) -> set[str]:
        """A shell, Python and MCP servers come only with the sandbox and the approval of their agent."""
        if root:
            return set(root.tools)
        return {
            entry
            for agent in self._lenders()
            for entry in agent.tools
            if entry != "shell" and ":" not in entry
        }

    def check_settings(self, prefix: str, written: Collection[str], *, extends: bool) -> None:
        """An unknown one is left for the schema to name."""
        for key in (key for key in written if key in self._known_settings):
            if key in _ENGINE and extends:
                raise NotGiven(f"{prefix}{key}: an agent keeps this from the one that it extends")
            if key not in (*_FREE, *_ENGINE, *_SAFEGUARDS, *self._plain_addon_settings):
                raise NotGiven(f"{prefix}{key}: only the operator can set this. Extend an agent that has it")

    def check_engine(self, prefix: str, written: Json) -> None:
        table = self._vocabulary.engines.get(str(written.get("engine")))
        if table and any(field.required and field.name not in _ENGINE for field in fields(table)):
            raise NotGiven(f"{prefix}engine: only the operator can run a program. Extend an agent that does")

    def check_safeguards(self, prefix: str, agent: AgentSettings, root: AgentSettings) -> None:
        for key, is_as_strict in _SAFEGUARDS.items():
            if not is_as_strict(getattr(agent, key), getattr(root, key)):
                raise NotGiven(
                    f"{prefix}{key}: it cannot be looser than in the operator's agent that it extends"
                )
        # The gate goes by effects. A refund relabelled, or a lookup called one, lets a false claim pass.
        own, given = _server_prefixes({*agent.tools} - {*root.tools}), _server_prefixes(root.tools)
        for tool in sorted(agent.effects.keys() - root.effects.keys()):
            if not tool.startswith(own) or tool.startswith(given):
                raise NotGiven(
                    f"{prefix}effects.{tool}: here it can only be declared for your own MCP servers' tools"
                )

    def _lenders(self, root: AgentSettings | None = None) -> list[AgentSettings]:
        """What is given only behind hooks, or an approval of each call, stays behind them."""
        unguarded = [
            agent for agent in self.agents.values() if not agent.hooks and agent.approval != "always"
        ]
        return [root, *unguarded] if root else unguarded

    def _models_of(self, agent: AgentSettings) -> set[str]:
        return {link for name in agent.model_references.values() for link in self._operators.chain_of(name)}

    @cached_property
    def _known_settings(self) -> set[str]:
        tables: list[type[Table]] = [
            AgentSettings,
            *self._vocabulary.engines.values(),
            *self._vocabulary.addons,
        ]
        return {key for table in tables for key in table.__struct_fields__}

    @cached_property
    def _plain_addon_settings(self) -> set[str]:
        every = (field for addon in self._vocabulary.addons for field in fields(addon))
        return {field.name for field in every if not _holds_a_path(field.type)}


def _server_prefixes(tools: Collection[str]) -> tuple[str, ...]:
    return tuple(f"{entry[4:]}__" for entry in tools if entry.startswith("mcp:"))


def _holds_a_path(kind: object) -> bool:
    return kind is Path or any(map(_holds_a_path, get_args(kind)))
