"""The channels in force: the operator's, which are always open, and tenants' own, opened as they are used.

One that a change leaves as it was keeps its connections.
"""

from collections.abc import Mapping
from typing import Any

from gateway.channels.channel import Channel, ChannelSettings
from gateway.channels.chat import ChatChannel
from gateway.channels.own_channels import OwnChannels


class Channels:
    def __init__(self, own: OwnChannels | None = None) -> None:
        self.own = own
        self._channels: dict[str, Channel[Any]] = {}

    @property
    def chats(self) -> list[ChatChannel]:
        """The operator's."""
        return [channel for channel in self._channels.values() if isinstance(channel, ChatChannel)]

    def is_operators(self, tenant: str, name: str) -> bool:
        """A reload may have removed the channel, or given its name to another tenant."""
        return name in self._channels and self._channels[name].settings.tenant == tenant

    def find(self, tenant: str, name: str) -> Channel[Any] | None:
        if self.is_operators(tenant, name):
            return self._channels[name]
        return self.own.find(tenant, name) if self.own else None

    async def refresh(self, tenant: str) -> None:
        """For an actor that works for long: another node may have changed the tenant's definitions."""
        if self.own:
            await self.own.refresh(tenant)

    def wanting_turn_endings(self, tenant: str) -> list[str]:
        operators = {
            name: one.settings for name, one in self._channels.items() if one.settings.tenant == tenant
        }
        every = self.own.settings(tenant) | operators if self.own else operators
        return [name for name, settings in every.items() if settings.wants_turn_endings]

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
