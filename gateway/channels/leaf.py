"""What channels add to the gateway."""

from gateway.channels.channel import ChannelSettings
from gateway.channels.commands import channels, deliveries
from gateway.channels.registry import check_channels, read_channel
from gateway.config.load import Section
from gateway.config.schema import Config
from gateway.leaf import Core, Finding, Leaf, Service
from gateway.sessions.command_syntax import ChatCommand


async def _only_in_chats(request: object) -> str:
    """In a chat, the reception obeys these itself."""
    return "This works only in a direct chat on Telegram, Slack or Discord."


async def _examine(config: Config) -> list[Finding]:
    from gateway.channels.doctor import examine

    return await examine(config)


def _attach(core: Core) -> Service:
    from gateway.channels.service import attach

    return attach(core)


LEAF = Leaf(
    sections=[Section("channels", ChannelSettings, check_channels, read_channel)],
    commands=[channels, deliveries],
    chat_commands={
        "link": ChatCommand("gives a code; with CODE, joins another direct chat of yours", _only_in_chats),
        "unlink": ChatCommand("parts the chats that /link has joined", _only_in_chats),
    },
    examine=_examine,
    attach=_attach,
)
