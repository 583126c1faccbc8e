"""Builds an agent and its tools from the configuration."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from actors.engines.common.agent import Agent, Policies
from actors.models.model import Model
from actors.tools.delegate import Delegate
from actors.tools.files import FILE_TOOLS
from actors.tools.python import PythonTool
from actors.tools.sandbox import Launcher, sandbox_problem
from actors.tools.send_file import SendFile
from actors.tools.shell import ProcessTool, Shell
from actors.tools.tool import Tool, ToolSource
from actors.tools.toolbox import ConfiguredTools
from gateway.config import schema
from gateway.config.build.imports import import_function
from gateway.config.build.policies import build_policies
from gateway.config.convert import ConfigError, did_you_mean
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.schema import Config
from gateway.config.spending import check_prices
from gateway.config.table import BadSetting
from gateway.config.timezones import zone_named

ToolMakers = Mapping[str, Callable[[], Tool[Any]]]
"""The tools that leaves offer, by name."""


def check_agents(config: Config, leaf_tools: ToolMakers) -> None:
    """Raises `ConfigError` for a tool or a hook that cannot be built, or a sandbox that does not work."""
    check_prices(config)
    for name, server in config.mcp.items():
        if server.oauth:
            from gateway.config.build.mcp import endpoint

            endpoint(config, name)
    for name, agent in config.agents.items():
        check_agent(config, name, leaf_tools)
        if agent.sandbox == "bubblewrap" and (problem := sandbox_problem()):
            raise ConfigError(f"agents.{name}.sandbox: {problem}")


def check_agent(config: Config, name: str, leaf_tools: ToolMakers) -> None:
    agent = config.agents[name]
    try:
        agent.equipment()
    except BadSetting as error:
        raise ConfigError(f"agents.{name}.{error}") from None
    _own_tools(config, name, leaf_tools)
    policies = build_policies(config, name, _launcher(agent), lambda _: ())
    if isinstance(agent, ExternalAgentSettings):
        _check_external(name, agent, policies, leaf_tools)


def _check_external(
    name: str, agent: ExternalAgentSettings, policies: Policies | None, leaf_tools: ToolMakers
) -> None:
    cannot = f"the engine {agent.engine!r} cannot honour"
    for boundary, hooks in policies.hooks.items() if policies else ():
        if hooks and (reason := agent.objection_to_hook(boundary)):
            raise ConfigError(f"agents.{name}.hooks: {cannot} @on_{boundary} of {hooks[0].name}: {reason}")
    from_addons = [tool.schema.name for equipment in agent.equipment() for tool in equipment.tools]
    for entry in (*agent.tools, *from_addons):
        if reason := agent.objection_to_tool(entry, is_from_leaf=entry in (*leaf_tools, *from_addons)):
            raise ConfigError(f"agents.{name}.tools: {cannot} {entry!r}: {reason}")


def build_agent(
    config: Config,
    name: str,
    models: Mapping[str, Model],
    servers: Mapping[str, ToolSource],
    leaf_tools: ToolMakers,
) -> Agent:
    agent = config.agents[name]

    def chain(first: str) -> list[Model]:
        return [models[link] for link in config.chain_of(first)]

    sources = [servers[entry[4:]] for entry in dict.fromkeys(agent.tools) if entry.startswith("mcp:")]
    own = _own_tools(config, name, leaf_tools)
    effects = {tool.schema.name: tool.effect for tool in own if tool.effect} | agent.effects
    tools = ConfiguredTools(own, sources, agent.verify, effects)
    policies = build_policies(config, name, _launcher(agent), chain)
    price = agent.price if isinstance(agent, ExternalAgentSettings) else None
    return Agent(
        models=chain(agent.main_model) if agent.main_model else (),
        policies=policies and replace(policies, tools=tools),
        system=agent.system,
        effort=agent.effort,
        max_steps=agent.max_steps,
        tools=tools,
        tool_timeout_s=agent.tool_timeout,
        approval=agent.approval,
        approval_timeout_s=agent.approval_timeout,
        workspace_root=config.workspace_of(agent),
        workspace_scope=agent.workspace_scope,
        timezone="UTC" if agent.timezone == "UTC" else zone_named(agent.timezone).key,
        briefers=[equipment.briefer for equipment in agent.equipment() if equipment.briefer],
        price=price.as_price() if price else None,
    )


def _launcher(agent: schema.AgentSettings) -> Launcher:
    return Launcher(agent.sandbox == "bubblewrap", agent.network, agent.env, agent.addon_mounts)


def _own_tools(config: Config, name: str, leaf_tools: ToolMakers) -> list[Tool[Any]]:
    agent, key = config.agents[name], f"agents.{name}.tools"
    built_in: dict[str, list[Tool[Any]]] = {
        "shell": [Shell(_launcher(agent), agent.verify), ProcessTool()],
        "files": [] if agent.brings_file_tools else list(FILE_TOOLS),
        "delegate": [Delegate()],
        **{entry: [make()] for entry, make in leaf_tools.items()},
        **{addon.tool_entry: [] for addon in agent.addons if addon.tool_entry},
        **{f"mcp:{server}": [] for server in config.mcp},
    }
    tools: dict[str, Tool[Any]] = {}
    for entry in dict.fromkeys(agent.tools):
        if entry not in built_in and (":" not in entry or entry.startswith("mcp:")):
            raise ConfigError(f"{key}: there is no tool {entry!r}{did_you_mean(entry, list(built_in))}")
        for tool in built_in[entry] if entry in built_in else [_python_tool(key, entry, config.folder)]:
            if tools.setdefault(tool.schema.name, tool) is not tool:
                raise ConfigError(f"{key}: two tools are named {tool.schema.name!r}")
    for tool in (tool for equipment in agent.equipment() for tool in equipment.tools):
        if tools.setdefault(tool.schema.name, tool) is not tool:
            raise ConfigError(f"{key}: two tools are named {tool.schema.name!r}")
    if "files" in agent.tools:  # An operator may have had a tool of that name before we did.
        tools.setdefault(SendFile.schema.name, SendFile())
    return list(tools.values())


def _python_tool(key: str, reference: str, folder: Path) -> PythonTool:
    function, name = import_function(key, reference, folder), reference.partition(":")[2]
    if not re.fullmatch(r"[A-Za-z0-9_]{1,64}", name):
        raise ConfigError(f"{key}: {reference}: a tool's name is 1 to 64 ASCII letters, digits and '_'")
    try:
        return PythonTool(name, function)
    except (TypeError, NameError) as error:
        raise ConfigError(f"{key}: {reference}: {error}") from None
