"""A channel with `type = "webhook"`."""

from typing import Any

from actors.http.reach import Reach
from gateway.channels.channel import Channel, ChannelSettings
from gateway.config.standard_webhooks import key_in
from gateway.config.table import require_http_url


class WebhookSettings(ChannelSettings, frozen=True, kw_only=True):
    url: str = ""
    secret: str = ""
    turn_endings: bool = False
    sent_files: bool = False

    def __post_init__(self) -> None:
        self._require("url", "secret")
        require_http_url("url", self.url)
        key_in(self.secret)

    @property
    def wants_turn_endings(self) -> bool:
        return self.turn_endings

    @property
    def wants_files(self) -> bool:
        return self.sent_files

    def open(self, name: str, reach: Reach | None = None) -> Channel[Any]:
        from gateway.channels.webhook.adapter import Webhook

        return Webhook(self, self.url, key_in(self.secret), reach)


SETTINGS = WebhookSettings
