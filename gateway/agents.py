"""Builds runnable models and agents from the configuration."""

from collections.abc import Mapping

from actors.agent.agent import Agent
from actors.models.demo import DemoModel
from actors.models.model import Model
from actors.models.remote import RemoteModel
from gateway.config.load import DEMO_MODEL
from gateway.config.schema import Config


def build_models(config: Config) -> dict[str, RemoteModel]:
    return {
        name: RemoteModel(
            name,
            api=model.api,
            base_url=model.base_url,
            model=model.model,
            api_key=model.api_key,
            context_tokens=model.context_tokens,
            max_output_tokens=model.max_output_tokens,
            stall_timeout=model.stall_timeout,
            retries=model.retries,
            options=model.options,
            headers=model.headers,
        )
        for name, model in config.models.items()
    }


def build_agents(config: Config, models: Mapping[str, Model]) -> dict[str, Agent]:
    def chain(name: str) -> list[Model]:
        # A file always defines its models, so only the built-in configuration gets the demo.
        if not models and name == DEMO_MODEL:
            return [DemoModel()]
        return [models[link] for link in dict.fromkeys((name, *config.models[name].fallback))]

    return {
        name: Agent(
            models=chain(agent.model), system=agent.system, effort=agent.effort, max_steps=agent.max_steps
        )
        for name, agent in config.agents.items()
    }
