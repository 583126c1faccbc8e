"""Tries what the daemon depends on."""

import trio
from msgspec import Struct

from actors.models.demo import HOW_TO_ATTACH_A_MODEL
from actors.models.probe import ProbeFailed, probe
from actors.models.remote import RemoteModel
from actors.tools.sandbox import sandbox_problem
from gateway.channels.channel import ChannelError
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.health import read_health
from gateway.channels.open_channels import Channels
from gateway.config.build.agents import build_mcp_servers
from gateway.config.build.models import build_models
from gateway.config.build.store import open_store
from gateway.config.schema import AgentSettings, Config, Profile
from gateway.telemetry.logs import configure_logging
from persistence.formats import FORMAT_VERSION
from persistence.store import IncompatibleStore, StoreUnavailable


class Finding(Struct):
    subject: str
    ok: bool
    detail: str


async def examine(config: Config) -> list[Finding]:
    configure_logging("doctor")
    findings = [await _try_store(config)]
    findings += [await _try_model(config, model) for model in build_models(config).values()]
    findings += await _try_channels(config)
    if any(agent.sandbox == "bubblewrap" for agent in config.agents.values()):
        problem = sandbox_problem()
        findings.append(Finding("sandbox", not problem, problem or "bwrap works"))
    async with trio.open_nursery() as connections:
        for name, server in build_mcp_servers(config, connections).items():
            connection = await server.connect("default")
            detail = f"{len(connection.tools)} tools" if connection.client else connection.problem
            findings.append(Finding(f"mcp {name}", bool(connection.client), detail))
        connections.cancel_scope.cancel()
    if not config.models:
        findings.append(Finding("model demo", True, f"a scripted stand-in. {HOW_TO_ATTACH_A_MODEL}"))
    return findings


async def _try_store(config: Config) -> Finding:
    try:
        async with open_store(config.store_url, migrate=False) as store:
            await store.ping()
    except (StoreUnavailable, IncompatibleStore) as error:
        return Finding("store", False, str(error))
    works = "takes writes"
    if store.format < FORMAT_VERSION:
        works += f". It has format {store.format}, which 'turnkeeper serve' will migrate to {FORMAT_VERSION}"
    return Finding("store", True, ". Warning: ".join([works, *store.warnings]))


async def _try_channels(config: Config) -> list[Finding]:
    (channels := Channels()).configure(config.channels)
    findings = [await _try_channel(config, channel) for channel in channels.chats]
    channels.configure({})
    return findings


async def _try_channel(config: Config, channel: ChatChannel) -> Finding:
    """It does not listen itself, which would take messages away from a daemon."""
    subject = f"channel {channel.name}"
    try:
        works = f"the token is that of {await channel.platform.identify()}"
        async with open_store(config.store_url, migrate=False) as store:
            health = await read_health(store, channel.settings.tenant, channel.name)
    except (ChannelError, StoreUnavailable, IncompatibleStore) as error:
        return Finding(subject, False, str(error))
    if health.state == "stopped":
        return Finding(subject, True, f"{works}; no daemon is listening")
    heard = f"last heard at {health.heard_at:%Y-%m-%d %H:%M:%S} UTC" if health.heard_at else "never heard"
    state = f"{health.state} on node {health.node}" + (f" ({health.detail})" if health.detail else "")
    return Finding(subject, health.state == "connected", f"{works}; {state}, {heard}")


async def _try_model(config: Config, model: RemoteModel) -> Finding:
    users = [agent for agent in config.agents.values() if model.name in config.models_of(agent)]
    profiles = [config.all_profiles[agent.profile] for agent in users if agent.profile]
    owners: list[AgentSettings | Profile] = [*users, *profiles]
    effort = next(filter(None, (owner.effort for owner in owners)), None)
    try:
        detail = await probe(model, effort, needs_tools=any(agent.tools for agent in users))
    except ProbeFailed as failure:
        return Finding(f"model {model.name}", False, str(failure))
    finally:
        model.close()
    return Finding(f"model {model.name}", True, detail)
