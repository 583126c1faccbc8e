"""The channels of the configuration in force. One that a reload leaves as it was keeps its connections."""

from collections.abc import Mapping
from typing import Any

from gateway.channels.channel import Channel, ChannelSettings
from gateway.channels.chat import ChatChannel


class Channels:
    def __init__(self) -> None:
        self._channels: dict[str, Channel[Any]] = {}

    @property
    def chats(self) -> list[ChatChannel]:
        return [channel for channel in self._channels.values() if isinstance(channel, ChatChannel)]

    def find(self, tenant: str, name: str) -> Channel[Any] | None:
        """A reload may have removed the channel, or given its name to another tenant."""
        channel = self._channels.get(name)
        return channel if channel and channel.settings.tenant == tenant else None

    def wanting_turn_endings(self, tenant: str) -> list[str]:
        return [
            name
            for name, channel in self._channels.items()
            if channel.settings.wants_turn_endings and channel.settings.tenant == tenant
        ]

    def configure(self, wanted: Mapping[str, ChannelSettings]) -> None:
        """A token that was refused gets one more try."""
        old = self.chats
        kept = {
            chat.name: chat for chat in old if chat.settings == wanted.get(chat.name) and not chat.refusal
        }
        self._channels = {name: kept.get(name) or settings.open(name) for name, settings in wanted.items()}
        for chat in old:
            if chat.name not in kept:
                chat.platform.wire.close()
