"""The one list of the types of channel.

A type is a package of that name. Its `settings.py` has `SETTINGS`, a class that checks the type's
settings and opens its adapter, and the adapter states the platform's limits.
"""

from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import fields

from gateway.channels.channel import ChannelSettings
from gateway.channels.chat_settings import ChatSettings
from gateway.config.convert import NAME, ConfigError, convert_table, convert_value
from gateway.config.schema import Config

_PACKAGES = (
    "discord",
    "slack",
    "telegram",
    "webhook",
)

TYPES: dict[str, type[ChannelSettings]] = {
    name: import_module(f"gateway.channels.{name}.settings").SETTINGS for name in _PACKAGES
}


def read_channel(values: dict[str, Any], folder: Path, prefix: str) -> ChannelSettings:
    if "type" not in values:
        raise ConfigError(f"{prefix}type: this setting is required")
    name = str(convert_value(values["type"], Literal[_PACKAGES], folder, prefix + "type"))
    own = TYPES[name].__struct_fields__
    others = {
        field.name: field.type for one in TYPES.values() for field in fields(one) if field.name not in own
    }
    for key, kind in others.items():
        # Another type's setting may be there if it is empty, as a template would leave it.
        if key in values and convert_value(values[key], kind, folder, prefix + key):
            raise ConfigError(f"{prefix}{key}: a {name} channel has no such setting")
    return convert_table(values, TYPES[name], folder, prefix, skip=others)


def check_channels(config: Config) -> None:
    owners: dict[str, str] = {}
    for name, channel in config.tables(ChannelSettings).items():
        for token in channel.tokens.values() if isinstance(channel, ChatSettings) else ():
            if (owner := owners.setdefault(token, name)) != name:
                raise ConfigError(
                    f"channels.{name}: it has a token of channels.{owner}. Each needs its own bot"
                )
        # The tenant may be one that the API has made, so only its name's form can be checked.
        if not NAME.fullmatch(channel.tenant):
            raise ConfigError(f"channels.{name}.tenant: {channel.tenant!r} is not a tenant's name")
        if channel.agent not in ("default", *config.agents):
            raise ConfigError(f"channels.{name}.agent: there is no agent {channel.agent!r}")
