"""Reads the configuration from a file or, with no file, from the environment."""

import tomllib
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gateway.config.addon import Addon
from gateway.config.convert import ConfigError, convert_table, convert_value, did_you_mean, named_tables
from gateway.config.environment import config_from_environment
from gateway.config.external_agent import ExternalAgentSettings
from gateway.config.schema import BUILTIN, AgentSettings, Config
from gateway.config.table import DEFAULT_TENANT, Table

MAX_FILE_BYTES = 16 * 2**20
Engines = Mapping[str, type[ExternalAgentSettings]]
Addons = Sequence[type[Addon]]


@dataclass(frozen=True)
class Section:
    """A leaf's tables `[name.NAME]`, which it finds again with `config.tables(table)`."""

    name: str
    table: type[Table]
    check: Callable[[Config], None]
    """Raises `ConfigError` for what no table can see by itself."""
    convert: Callable[[dict[str, Any], Path, str], Table] | None = None
    """In place of `convert_table`, where what a table holds decides its class."""
    is_single: bool = False
    """It is one table `[name]` instead, and is found with `config.table(table)`."""

    def read(self, written: object, folder: Path) -> dict[str, Table]:
        if self.is_single:
            return {self.name: convert_table(written, self.table, folder, f"{self.name}.")}
        tables = {}
        for name, values in named_tables(written, self.name).items():
            prefix = f"{self.name}.{name}."
            if self.convert:
                tables[name] = self.convert(values, folder, prefix)
            else:
                tables[name] = convert_table(values, self.table, folder, prefix)
        return tables


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path}: the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: the file must be saved as UTF-8") from None


def read_config(
    path: Path | None, sections: Sequence[Section], engines: Engines, addons: Addons, text: str | None = None
) -> Config:
    """`text` is the file's, if that has been read already."""
    if path is None:
        return config_from_environment(addons)
    text = read_text(path) if text is None else text
    try:
        return _build(tomllib.loads(text), path.absolute().parent, sections, engines, addons)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _build(
    values: dict[str, Any], folder: Path, sections: Sequence[Section], engines: Engines, addons: Addons
) -> Config:
    config = convert_table(values, Config, folder, skip=["agents", *(section.name for section in sections)])
    agents = {
        name: read_agent(written, folder, f"agents.{name}.", engines, addons)
        for name, written in named_tables(values.get("agents", {}), "agents").items()
    }
    tables = {section.table: section.read(values.get(section.name, {}), folder) for section in sections}
    config = replace(config, agents=agents, _folder=folder, _sections=tables)
    _check_references(config)
    _check_tenants(config)
    if config.server.workers > 1 and config.store_settings.sqlite_path:
        raise ConfigError(
            "server.workers: more than one needs Redis as store.url, since SQLite serves one node"
        )
    for section in sections:
        section.check(config)
    if config.store.url and config.store.url.startswith("sqlite:///"):
        path = convert_value(config.store.url.removeprefix("sqlite:///"), Path, folder, "store.url")
        config = replace(config, store=replace(config.store, url=f"sqlite:///{path}"))
    return config


def read_agent(
    written: dict[str, Any], folder: Path, prefix: str, engines: Engines, addons: Addons
) -> AgentSettings:
    theirs = [key for addon in addons for key in addon.__struct_fields__]
    agent = convert_table(written, _agent_table(written, folder, prefix, engines), folder, prefix, theirs)
    tables = (
        convert_table(written, addon, folder, prefix, written.keys() - addon.__struct_fields__)
        for addon in addons
    )
    return replace(agent, _addons=tuple(tables), _written=written)


def _agent_table(written: dict[str, Any], folder: Path, prefix: str, engines: Engines) -> type[AgentSettings]:
    engine = str(convert_value(written.get("engine", BUILTIN), str, folder, f"{prefix}engine"))
    if engine == BUILTIN:
        return AgentSettings
    if engine not in engines:
        raise ConfigError(
            f"{prefix}engine: there is no {engine!r}{did_you_mean(engine, [BUILTIN, *engines])}"
        )
    for key in (key for key in engines[engine].refused_settings if key in written):
        raise ConfigError(f"{prefix}{key}: the engine {engine!r} cannot honour this setting")
    return engines[engine]


def _check_references(config: Config) -> None:
    if not config.agents:
        raise ConfigError(
            'agents: there is none. Add [agents.default], with model = "NAME" for a [models.NAME]'
        )
    references: list[tuple[str, str]] = []
    for name, agent in config.agents.items():
        references += [(f"agents.{name}.{key}", model) for key, model in agent.model_references.items()]
    for name, model in config.models.items():
        references += [(f"models.{name}.fallback", fallback) for fallback in model.fallback]
    for key, name in references:
        if name not in config.models:
            raise ConfigError(f"{key}: there is no [models.{name}]{did_you_mean(name, list(config.models))}")
    speech_models = config.speech_models
    for name in config.agents:
        check_agent_references(config, name, speech_models)


def check_agent_references(config: Config, name: str, speech_models: Set[str]) -> None:
    """The models that it names must exist."""
    agent = config.agents[name]
    if agent.profile is not None and agent.profile not in config.all_profiles:
        hint = did_you_mean(agent.profile, list(config.all_profiles))
        raise ConfigError(f"agents.{name}.profile: there is no {agent.profile!r}{hint}")
    for both in sorted(config.models_of(agent) & speech_models):
        raise ConfigError(
            f"agents.{name}: it would chat with {both!r}, which is a transcriber."
            " Give the speech model a [models.NAME] of its own"
        )


def _check_tenants(config: Config) -> None:
    owners = {config.server.admin_key: "server.admin_key"}
    for name, tenant in config.tenants.items():
        for agent in tenant.agents if name != DEFAULT_TENANT else ():
            if objection := config.objection_to(name, agent):
                raise ConfigError(f"tenants.{name}.agents: {objection}")
        for key in tenant.keys:
            if (owner := owners.setdefault(key, here := f"tenants.{name}.keys")) != here:
                raise ConfigError(f"{here}: one of them is also in {owner}")
