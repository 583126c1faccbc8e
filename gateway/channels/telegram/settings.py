"""A channel with `type = "telegram"`."""

from typing import Any, ClassVar

from actors.http.reach import Reach
from gateway.channels.channel import Channel
from gateway.channels.chat_settings import ChatSettings


class TelegramSettings(ChatSettings, frozen=True, kw_only=True):
    default_api_url: ClassVar[str] = "https://api.telegram.org"

    def open(self, name: str, reach: Reach | None = None) -> Channel[Any]:
        from gateway.channels.chat import ChatChannel
        from gateway.channels.telegram.adapter import Telegram

        return ChatChannel(name, self, Telegram(self.address, self.token, reach))


SETTINGS = TelegramSettings
