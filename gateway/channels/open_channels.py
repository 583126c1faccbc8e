"""The channels of the configuration in force. One that a reload leaves as it was keeps its connections."""

from collections.abc import Mapping

from gateway.channels.chat import ChatChannel
from gateway.channels.discord.adapter import Discord
from gateway.channels.platform import Platform
from gateway.channels.slack.adapter import Slack
from gateway.channels.telegram.adapter import Telegram
from gateway.channels.webhook.adapter import Webhook
from gateway.config.channels import ChannelSettings

_PLATFORMS: Mapping[str, type[Platform]] = {"telegram": Telegram, "slack": Slack, "discord": Discord}


class Channels:
    def __init__(self) -> None:
        self._channels: dict[str, ChatChannel | Webhook] = {}

    @property
    def chats(self) -> list[ChatChannel]:
        return [channel for channel in self._channels.values() if isinstance(channel, ChatChannel)]

    def find(self, tenant: str, name: str) -> ChatChannel | Webhook | None:
        """A reload may have removed the channel, or given its name to another tenant."""
        channel = self._channels.get(name)
        return channel if channel and channel.settings.tenant == tenant else None

    def configure(self, wanted: Mapping[str, ChannelSettings]) -> None:
        """A token that was refused gets one more try."""
        old = self.chats
        kept = {
            chat.name: chat for chat in old if chat.settings == wanted.get(chat.name) and not chat.refusal
        }
        self._channels = {name: kept.get(name) or _build(name, settings) for name, settings in wanted.items()}
        for chat in old:
            if chat.name not in kept:
                chat.platform.wire.close()


def _build(name: str, settings: ChannelSettings) -> ChatChannel | Webhook:
    if settings.type == "webhook":
        return Webhook(settings)
    platform = _PLATFORMS[settings.type](settings.api_url, settings.token, settings.app_token)
    return ChatChannel(name, settings, platform)
