"""What channels add to the gateway."""

from gateway.channels.channel import ChannelSettings
from gateway.channels.commands import channels, deliveries
from gateway.channels.registry import check_channels, read_channel
from gateway.config.load import Section
from gateway.config.schema import Config
from gateway.leaf import Core, Finding, Leaf, Service


async def _examine(config: Config) -> list[Finding]:
    from gateway.channels.doctor import examine

    return await examine(config)


def _attach(core: Core) -> Service:
    from gateway.channels.service import attach

    return attach(core)


LEAF = Leaf(
    sections=[Section("channels", ChannelSettings, check_channels, read_channel)],
    commands=[channels, deliveries],
    examine=_examine,
    attach=_attach,
)
