"""The configuration of a daemon that is given no file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gateway.config.addon import Addon
from gateway.config.convert import ConfigError, convert_table
from gateway.config.durations import Duration
from gateway.config.models import ModelSettings
from gateway.config.schema import AgentSettings, Config, WatchdogSettings

DEMO_MODEL = "demo"
_DEFAULT_AGENT: dict[str, Any] = {"model": "main", "tools": ("shell", "files"), "approval": "always"}


def config_from_environment(addons: Sequence[type[Addon]] = ()) -> Config:
    def variable(name: str) -> str:
        return os.environ.get(name, "").strip()

    is_anthropics = variable("ANTHROPIC_API_KEY") and variable("TURNKEEPER_MODEL").startswith("claude")
    if variable("OPENAI_BASE_URL") or (variable("OPENAI_API_KEY") and not is_anthropics):
        vendor, model = "OPENAI", {"base_url": variable("OPENAI_BASE_URL") or "https://api.openai.com/v1"}
    elif variable("ANTHROPIC_API_KEY"):
        vendor, model = "ANTHROPIC", {"api": "anthropic", "base_url": "https://api.anthropic.com/v1"}
    elif variable("TURNKEEPER_MODEL"):
        raise ConfigError(
            "TURNKEEPER_MODEL is set, but none of OPENAI_BASE_URL, OPENAI_API_KEY and ANTHROPIC_API_KEY is"
        )
    else:
        # Short enough for a newcomer to see the watchdog fire.
        return Config(
            agents={"default": _agent({"model": DEMO_MODEL})},
            watchdogs=WatchdogSettings(liveness=Duration(10)),
        )
    if not (name := variable("TURNKEEPER_MODEL")):
        raise ConfigError(
            f"set TURNKEEPER_MODEL to the name of the model to use with the {vendor}_ variables,"
            " or unset those for the demo"
        )
    model |= {"model": name, "api_key": variable(f"{vendor}_API_KEY")}
    try:
        main = convert_table(model, ModelSettings, Path.cwd())
    except ConfigError as error:
        raise ConfigError(f"the {vendor}_ variables give a bad {error}") from None
    return Config(models={"main": main}, agents={"default": _quick_start_agent(addons)})


def _quick_start_agent(addons: Sequence[type[Addon]]) -> AgentSettings:
    tables = tuple(addon(**addon.quick_start) for addon in addons if addon.quick_start is not None)
    entries = (table.tool_entry for table in tables if table.tool_entry)
    return _agent({"tools": (*_DEFAULT_AGENT["tools"], *entries)}, tables)


def _agent(settings: dict[str, Any], addons: tuple[Addon, ...] = ()) -> AgentSettings:
    theirs = {key: value for addon in addons for key, value in (addon.quick_start or {}).items()}
    return AgentSettings(
        **_DEFAULT_AGENT | settings, _addons=addons, _written=_DEFAULT_AGENT | settings | theirs
    )
