"""A channel with `type = "slack"`."""

from typing import Any, ClassVar

from actors.http.reach import Reach
from gateway.channels.channel import Channel
from gateway.channels.chat_settings import ChatSettings


class SlackSettings(ChatSettings, frozen=True, kw_only=True):
    default_api_url: ClassVar[str] = "https://slack.com/api"
    user_id_pattern: ClassVar[str] = "[A-Z0-9]+"

    app_token: str = ""

    @property
    def tokens(self) -> dict[str, str]:
        return {"token": self.token, "app_token": self.app_token}

    def open(self, name: str, reach: Reach | None = None) -> Channel[Any]:
        from gateway.channels.chat import ChatChannel
        from gateway.channels.slack.adapter import Slack

        return ChatChannel(name, self, Slack(self.address, self.token, self.app_token, reach))


SETTINGS = SlackSettings
