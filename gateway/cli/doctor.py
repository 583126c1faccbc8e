"""Tries what the daemon depends on."""

import trio

from actors.engines.external.errors import RunFailed
from actors.files.reading import DOCUMENTS
from actors.models.demo import HOW_TO_ATTACH_A_MODEL
from actors.models.probe import ProbeFailed, probe
from actors.models.remote import RemoteModel
from actors.tools.sandbox import sandbox_problem
from gateway.config.build.agents import check_agent
from gateway.config.build.models import build_model
from gateway.config.build.setup import build_mcp_server
from gateway.config.build.store import open_store
from gateway.config.convert import ConfigError
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.policies import Profile
from gateway.config.schema import AgentSettings, Config
from gateway.leaf import Finding
from gateway.telemetry.logs import configure_logging
from gateway.wiring import LEAVES, TOOLS
from persistence.errors import IncompatibleStore, StoreUnavailable
from persistence.formats import FORMAT_VERSION
from persistence.objects.bucket import Bucket


async def examine(config: Config) -> list[Finding]:
    configure_logging("doctor")
    findings = [await _try_store(config)]
    if objects := config.store_settings.objects:
        findings.append(await _try_objects(objects))
    chat_models = [
        build_model(*named) for named in config.models.items() if named[0] not in config.speech_models
    ]
    findings += [await _try_model(config, model) for model in chat_models]
    for name, agent in config.agents.items():
        findings += await _try_agent(config, name, agent)
    for leaf in LEAVES:
        findings += await leaf.examine(config) if leaf.examine else []
    if any(agent.sandbox == "bubblewrap" for agent in config.agents.values()):
        problem = sandbox_problem()
        findings.append(Finding("sandbox", not problem, problem or "bwrap works"))
    async with trio.open_nursery() as connections:
        for name in config.mcp:
            connection = await build_mcp_server(config, name, connections).connect("default")
            detail = f"{len(connection.tools)} tools" if connection.client else connection.problem
            findings.append(Finding(f"mcp {name}", bool(connection.client), detail))
        connections.cancel_scope.cancel()
    if not config.models and any(agent.main_model for agent in config.agents.values()):
        findings.append(Finding("model demo", True, f"a scripted stand-in. {HOW_TO_ATTACH_A_MODEL}"))
    for extra in (DOCUMENTS, *(extra for leaf in LEAVES for extra in leaf.extras)):
        if not extra.is_installed:  # What is configured and needs it has failed above.
            findings.append(Finding(f"extra {extra.name}", True, f"not installed: {extra.how_to_install}"))
    return findings


async def _try_store(config: Config) -> Finding:
    try:
        async with open_store(config.store_settings, migrate=False) as store:
            await store.ping()
    except (StoreUnavailable, IncompatibleStore) as error:
        return Finding("store", False, str(error))
    works = "takes writes"
    if store.format < FORMAT_VERSION:
        works += f". It has format {store.format}, which 'turnkeeper serve' will migrate to {FORMAT_VERSION}"
    return Finding("store", True, ". Warning: ".join([works, *store.warnings]))


async def _try_objects(url: str) -> Finding:
    try:
        await Bucket(url).probe()
    except StoreUnavailable as error:
        return Finding("objects", False, str(error))
    return Finding("objects", True, f"{url} writes, reads, lists and deletes")


async def _try_agent(config: Config, name: str, agent: AgentSettings) -> list[Finding]:
    try:
        check_agent(config, name, TOOLS)
    except ConfigError as error:
        return [Finding(f"agent {name}", False, str(error))]
    return [await _try_engine(config, name, agent)] if isinstance(agent, ExternalAgentSettings) else []


async def _try_engine(config: Config, name: str, agent: ExternalAgentSettings) -> Finding:
    async with agent.connect(config.folder) as client:
        try:
            return Finding(f"agent {name}", True, await client.probe())
        except RunFailed as failure:
            status = f"status {failure.status}: " if failure.status else ""
            return Finding(f"agent {name}", False, client.redactor.hide_secrets(f"{status}{failure}"))


async def _try_model(config: Config, model: RemoteModel) -> Finding:
    users = [agent for agent in config.agents.values() if model.name in config.answering_models_of(agent)]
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
