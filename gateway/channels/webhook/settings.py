"""A channel with `type = "webhook"`."""

import base64
import re
from typing import Any

from actors.http.reach import Reach
from gateway.channels.channel import Channel, ChannelSettings
from gateway.config.table import BadSetting, require_http_url


class WebhookSettings(ChannelSettings, frozen=True, kw_only=True):
    url: str = ""
    secret: str = ""
    turn_endings: bool = False
    sent_files: bool = False

    def __post_init__(self) -> None:
        self._require("url", "secret")
        require_http_url("url", self.url)
        if (
            not re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]{2,}={0,2}", self.secret)
            or len(self._encoded_key) % 4 == 1
        ):
            raise BadSetting("secret", "must be whsec_ and then a key in base64")

    @property
    def wants_turn_endings(self) -> bool:
        return self.turn_endings

    @property
    def wants_files(self) -> bool:
        return self.sent_files

    def open(self, name: str, reach: Reach | None = None) -> Channel[Any]:
        from gateway.channels.webhook.adapter import Webhook

        return Webhook(self, self.url, base64.b64decode(self._encoded_key + "=="), reach)

    @property
    def _encoded_key(self) -> str:
        return self.secret.removeprefix("whsec_").rstrip("=")


SETTINGS = WebhookSettings
