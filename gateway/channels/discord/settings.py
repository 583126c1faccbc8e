"""A channel with `type = "discord"`."""

from typing import Any, ClassVar

from actors.http.reach import Reach
from gateway.channels.channel import Channel
from gateway.channels.chat_settings import ChatSettings


class DiscordSettings(ChatSettings, frozen=True, kw_only=True):
    default_api_url: ClassVar[str] = "https://discord.com/api/v10"

    def open(self, name: str, reach: Reach | None = None) -> Channel[Any]:
        from gateway.channels.chat import ChatChannel
        from gateway.channels.discord.adapter import Discord

        return ChatChannel(name, self, Discord(self.address, self.token, reach))


SETTINGS = DiscordSettings
