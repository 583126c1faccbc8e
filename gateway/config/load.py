"""Reads the configuration from a file or, with no file, from the environment."""

import os
import tomllib
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gateway.config.convert import NAME, ConfigError, convert_table, convert_value, did_you_mean
from gateway.config.models import Model
from gateway.config.schema import Agent, Config, Watchdogs
from gateway.config.table import DEFAULT_TENANT, BadSetting
from gateway.cron.jobs import check_job
from gateway.durations import Duration

DEMO_MODEL = "demo"
MAX_FILE_BYTES = 16 * 2**20
_DEFAULT_AGENT = Agent(model="main", tools=("shell", "files"), approval="always")


def load_config(path: Path | None) -> Config:
    if path is None:
        return _from_environment()
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
        return _build(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.absolute().parent)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: the file must be saved as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _build(values: dict[str, Any], folder: Path) -> Config:
    config = replace(convert_table(values, Config, folder), _folder=folder)
    _check_references(config)
    _check_tenants(config)
    _check_channels_and_jobs(config)
    if config.store.url and config.store.url.startswith("sqlite:///"):
        path = convert_value(config.store.url.removeprefix("sqlite:///"), Path, folder, "store.url")
        config = replace(config, store=replace(config.store, url=f"sqlite:///{path}"))
    return config


def _check_references(config: Config) -> None:
    if not config.agents:
        raise ConfigError(
            'agents: there is none. Add [agents.default], with model = "NAME" for a [models.NAME]'
        )
    references = [(f"agents.{name}.model", agent.main_model) for name, agent in config.agents.items()]
    for name, agent in config.agents.items():
        if agent.profile is not None and agent.profile not in config.all_profiles:
            hint = did_you_mean(agent.profile, list(config.all_profiles))
            raise ConfigError(f"agents.{name}.profile: there is no {agent.profile!r}{hint}")
        for tier in ("capable", "efficient") if agent.routing else ():
            references.append((f"agents.{name}.routing.{tier}", getattr(agent.routing, tier)))
    for name, model in config.models.items():
        references += [(f"models.{name}.fallback", fallback) for fallback in model.fallback]
    for key, name in references:
        if name not in config.models:
            raise ConfigError(f"{key}: there is no [models.{name}]{did_you_mean(name, list(config.models))}")


def _check_tenants(config: Config) -> None:
    owners = {config.server.admin_key: "server.admin_key"}
    for name, tenant in config.tenants.items():
        for agent in tenant.agents if name != DEFAULT_TENANT else ():
            if objection := config.objection_to(name, agent):
                raise ConfigError(f"tenants.{name}.agents: {objection}")
        for key in tenant.keys:
            if (owner := owners.setdefault(key, here := f"tenants.{name}.keys")) != here:
                raise ConfigError(f"{here}: one of them is also in {owner}")


def _check_channels_and_jobs(config: Config) -> None:
    owners: dict[str, str] = {}
    for name, channel in config.channels.items():
        for token in filter(None, (channel.token, channel.app_token)):
            if (owner := owners.setdefault(token, name)) != name:
                raise ConfigError(
                    f"channels.{name}: it has a token of channels.{owner}. Each needs its own bot"
                )
        # The tenant may be one that the API has made, so only its name's form can be checked.
        if not NAME.fullmatch(channel.tenant):
            raise ConfigError(f"channels.{name}.tenant: {channel.tenant!r} is not a tenant's name")
        if channel.agent not in ("default", *config.agents):
            raise ConfigError(f"channels.{name}.agent: there is no agent {channel.agent!r}")
    for name, job in config.jobs.items():
        try:
            # A one-shot whose time has passed must not keep the daemon from starting again.
            check_job(config, job.tenant, job, now=None)
            if job.tenant not in (DEFAULT_TENANT, *config.tenants):
                raise BadSetting("tenant", f"there is no [tenants.{job.tenant}]")
            usable = config.agents if job.tenant == DEFAULT_TENANT else config.tenants[job.tenant].agents
            if job.agent is not None and job.agent not in usable:
                raise BadSetting("agent", f"the tenant has no agent {job.agent!r}")
        except BadSetting as error:
            raise ConfigError(f"jobs.{name}.{error}") from None


def _from_environment() -> Config:
    def variable(name: str) -> str:
        return os.environ.get(name, "").strip()

    is_anthropics = variable("ANTHROPIC_API_KEY") and variable("TURNKEEPER_MODEL").startswith("claude")
    if variable("OPENAI_BASE_URL") or (variable("OPENAI_API_KEY") and not is_anthropics):
        api, vendor, default_url = "openai", "OPENAI", "https://api.openai.com/v1"
        base_url = variable("OPENAI_BASE_URL") or default_url
    elif variable("ANTHROPIC_API_KEY"):
        api, vendor, base_url = "anthropic", "ANTHROPIC", "https://api.anthropic.com/v1"
    elif variable("TURNKEEPER_MODEL"):
        raise ConfigError(
            "TURNKEEPER_MODEL is set, but none of OPENAI_BASE_URL, OPENAI_API_KEY and ANTHROPIC_API_KEY is"
        )
    else:
        # Short enough for a newcomer to see the watchdog fire.
        return Config(
            agents={"default": replace(_DEFAULT_AGENT, model=DEMO_MODEL)},
            watchdogs=Watchdogs(liveness=Duration(10)),
        )
    if not (name := variable("TURNKEEPER_MODEL")):
        raise ConfigError(
            f"set TURNKEEPER_MODEL to the name of the model to use with the {vendor}_ variables,"
            " or unset those for the demo"
        )
    model = {"api": api, "base_url": base_url, "model": name, "api_key": variable(f"{vendor}_API_KEY")}
    try:
        main = convert_table(model, Model, Path.cwd())
    except ConfigError as error:
        raise ConfigError(f"the {vendor}_ variables give a bad {error}") from None
    return Config(models={"main": main}, agents={"default": _DEFAULT_AGENT})
