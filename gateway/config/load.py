"""Reads the configuration from a file or, with no file, from the environment."""

import tomllib
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gateway.config.convert import NAME, ConfigError, convert_table, convert_value, did_you_mean
from gateway.config.environment import config_from_environment
from gateway.config.schema import Config
from gateway.config.table import DEFAULT_TENANT, BadSetting
from gateway.cron.jobs import check_job

MAX_FILE_BYTES = 16 * 2**20


def load_config(path: Path | None) -> Config:
    if path is None:
        return config_from_environment()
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
