"""Tries each chat channel's token, and says whether a daemon listens."""

from gateway.channels.channel import ChannelError, ChannelSettings
from gateway.channels.chat import ChatChannel
from gateway.channels.inbound.health import read_health
from gateway.channels.open_channels import Channels
from gateway.config.build.store import open_store
from gateway.config.schema import Config
from gateway.leaf import Finding
from persistence.errors import IncompatibleStore, StoreUnavailable


async def examine(config: Config) -> list[Finding]:
    (channels := Channels()).configure(config.tables(ChannelSettings))
    findings = [await _try_channel(config, channel) for channel in channels.chats]
    channels.configure({})
    return findings


async def _try_channel(config: Config, channel: ChatChannel) -> Finding:
    """It does not listen itself, which would take messages away from a daemon."""
    subject = f"channel {channel.name}"
    try:
        works = f"the token is that of {await channel.platform.identify()}"
        async with open_store(config.store_settings, migrate=False) as store:
            health = await read_health(store, channel.settings.tenant, channel.name)
    except (ChannelError, StoreUnavailable, IncompatibleStore) as error:
        return Finding(subject, False, str(error))
    if health.state == "stopped":
        return Finding(subject, True, f"{works}; no daemon is listening")
    heard = f"last heard at {health.heard_at:%Y-%m-%d %H:%M:%S} UTC" if health.heard_at else "never heard"
    state = f"{health.state} on node {health.node}" + (f" ({health.detail})" if health.detail else "")
    return Finding(subject, health.state == "connected", f"{works}; {state}, {heard}")
