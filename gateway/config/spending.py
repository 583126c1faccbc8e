"""A spending limit can be kept only if every call has a price."""

from collections.abc import Iterable

from actors.models.price_list import list_price
from actors.session.tenant_limits import SPENDING_LIMITS
from gateway.config.convert import ConfigError
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.models import ModelSettings
from gateway.config.schema import Config, Limits
from gateway.config.table import DEFAULT_TENANT


def spending_limit(limits: Limits) -> str | None:
    """The name of one that is set."""
    return next((name for name in SPENDING_LIMITS if getattr(limits, name) is not None), None)


def has_price(model: ModelSettings) -> bool:
    return bool(model.price or list_price(model.base_url, model.model))


def objection_to_model(limits: Limits, model: ModelSettings) -> str | None:
    if (limit := spending_limit(limits)) and not has_price(model):
        return f"this setting is required, since the tenant has {limit} and no list price is known"
    return None


def objection_to_limits(config: Config, limits: Limits, agents: Iterable[str]) -> str | None:
    if not (limit := spending_limit(limits)):
        return None
    for name in agents:
        agent = config.agents[name]
        if isinstance(agent, ExternalAgentSettings) and not agent.price:
            return f"{limit}: the price of the agent {name!r} is not known. Set agents.{name}.price"
        models = config.models_of(agent).union(
            config.chain_of(agent.transcriber) if agent.transcriber else ()
        )
        for model in sorted(models):
            if not has_price(config.models[model]):
                return (
                    f"{limit}: the agent {name!r} may call the model {model!r}, whose price is not known."
                    f" Set models.{model}.price"
                )
    return None


def check_chat_price(name: str, model: ModelSettings) -> None:
    if model.price and not model.price.covers_chat:
        raise ConfigError(f"models.{name}.price: it is no transcriber, so it needs input and output")


def check_prices(config: Config) -> None:
    """Raises `ConfigError`."""
    for name, model in config.models.items():
        if name not in config.speech_models:
            check_chat_price(name, model)
    for name, tenant in config.tenants.items():
        agents = config.agents if name == DEFAULT_TENANT else tenant.agents
        if objection := objection_to_limits(config, tenant, agents):
            raise ConfigError(f"tenants.{name}.{objection}")
