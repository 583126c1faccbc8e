"""Opens all that a version of the configuration runs with: models, MCP servers and engines."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import trio

from actors.engines.builtin.loop import BuiltinEngine
from actors.engines.common.versioned import Versioned
from actors.models.demo import DemoModel
from actors.models.model import Model
from actors.session.engine import Engine
from actors.session.metrics import name_models
from actors.session.node import Setup
from actors.session.running_turn import RunningTurn
from gateway.config.build.agents import ToolMakers, build_agent
from gateway.config.build.models import build_model
from gateway.config.environment import DEMO_MODEL
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.ownership import Key, Kind
from gateway.config.schema import Config

if TYPE_CHECKING:
    from actors.engines.external.engine import AgentClient
    from actors.tools.mcp.server import McpServer


@dataclass(frozen=True)
class OpenSetup(Setup):
    """With the parts that a tenant's version shares, so that their limits hold across all tenants."""

    models: Mapping[str, Model]
    servers: Mapping[str, "McpServer"]
    clients: Mapping[str, "AgentClient"]


@asynccontextmanager
async def open_setup(
    config: Config,
    leaf_tools: ToolMakers,
    watching: Callable[[RunningTurn], AbstractContextManager[None]],
    operators: OpenSetup | None = None,
) -> AsyncIterator[OpenSetup]:
    """With `operators`, `config` is a tenant's view, and only what is that tenant's own is opened.

    Leaving closes the connections, and ends the processes.
    """

    def to_open(kind: Kind, names: Iterable[str]) -> list[str]:
        return [name for name in names if not operators or Key(kind, name) in config.own.versions]

    async with AsyncExitStack() as stack:
        # A file always defines its models, so only the built-in configuration gets the demo.
        models = dict(operators.models if operators else {DEMO_MODEL: DemoModel()})
        for name in to_open("models", config.models):
            reach, witness = config.reach_of("models", name), config.own.witness_of("models", name)
            models[name] = model = build_model(name, config.models[name], reach, witness)
            stack.callback(model.close)
            await trio.lowlevel.checkpoint()  # A tenant may have dozens, and a hundred agents.
        if not operators:
            name_models((*models, *config.agents))  # An external agent stands for its models.

        connections = await stack.enter_async_context(trio.open_nursery())
        stack.callback(connections.cancel_scope.cancel)
        servers = dict(operators.servers if operators else {})
        for name in to_open("mcp", config.mcp):
            servers[name] = build_mcp_server(config, name, connections)

        engines = dict(operators.agents if operators else {})
        clients: dict[str, AgentClient] = {}
        for name in to_open("agents", config.agents):
            agent, settings = build_agent(config, name, models, servers, leaf_tools), config.agents[name]
            lineage = config.own.lineages.get(name)
            if not isinstance(settings, ExternalAgentSettings):
                engines[name] = BuiltinEngine(agent)
            else:
                from actors.engines.external.engine import ExternalEngine

                if operators and lineage and lineage.root:
                    clients[name] = operators.clients[lineage.root]
                else:
                    connecting = settings.connect(config.folder, config.reach_of("agents", name))
                    clients[name] = await stack.enter_async_context(connecting)
                engines[name] = ExternalEngine(agent, clients[name])
            if lineage:
                engines[name] = _versioned(engines[name], lineage.parts, config.own.versions)
            await trio.lowlevel.checkpoint()

        if not operators:  # The price list is slow to load. Neither the start nor the first turn should wait.
            connections.start_soon(_find_prices, models.values())
        usable = {name: engines[name] for name in config.agents}
        problems = {key.name: problem for key, problem in config.own.problems.items() if key.kind == "agents"}
        yield OpenSetup(usable, watching, problems, models, servers, clients)


def build_mcp_server(config: Config, name: str, connections: trio.Nursery) -> "McpServer":
    from actors.tools.mcp.server import McpServer  # The import takes about a second.
    from gateway.config.build.mcp import endpoint

    assume_destructive = config.mcp[name].assume_destructive
    return McpServer(
        endpoint(config, name, config.reach_of("mcp", name)),
        connections,
        assume_destructive=assume_destructive,
        witness=config.own.witness_of("mcp", name),
    )


async def _find_prices(models: Iterable[Model]) -> None:
    for model in models:
        await model.find_price()


def _versioned(engine: Engine, parts: tuple[Key, ...], versions: Mapping[Key, int]) -> Engine:
    return Versioned(engine, versions[parts[0]], {str(part): versions[part] for part in parts})
