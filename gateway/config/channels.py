"""The settings under `[channels.NAME]`."""

import base64
import re
from typing import Literal

from gateway.config.table import (
    DEFAULT_TENANT,
    BadSetting,
    Table,
    require_http_url,
)

_CHANNEL_SETTINGS = {
    "webhook": (("url", "secret"), ("turn_endings",)),
    "telegram": (("token",), ("api_url", "allow")),
    "discord": (("token",), ("api_url", "allow")),
    "slack": (("token", "app_token"), ("api_url", "allow")),
}
"""By type: those that are required, and the others that it may have."""


class ChannelSettings(Table, frozen=True, kw_only=True):
    type: Literal["webhook", "telegram", "slack", "discord"]
    tenant: str = DEFAULT_TENANT
    agent: str = "default"
    token: str = ""
    app_token: str = ""
    api_url: str = ""
    allow: tuple[str | int, ...] = ()
    url: str = ""
    secret: str = ""
    turn_endings: bool = False

    def __post_init__(self) -> None:
        required, optional = _CHANNEL_SETTINGS[self.type]
        for key in self.__struct_fields__:
            if key in required and not getattr(self, key):
                raise BadSetting(key, f"a {self.type} channel needs this setting")
            if key not in ("type", "tenant", "agent", *required, *optional) and getattr(self, key):
                raise BadSetting(key, f"a {self.type} channel has no such setting")
        for key in ("url", "api_url"):
            if getattr(self, key):
                require_http_url(key, getattr(self, key))
        for key in ("token", "app_token"):
            if not re.fullmatch(r"[A-Za-z0-9._:-]*", getattr(self, key)):
                raise BadSetting(
                    key, "must be the token alone, with no space, line break or prefix such as 'Bot '"
                )
        for sender in map(str, self.allow):
            if not re.fullmatch(r"\*|[A-Z0-9]+" if self.type == "slack" else r"\*|-?\d+", sender):
                raise BadSetting("allow", f"{sender!r} is not a {self.type} user's id. A name will not do")
        is_base64 = (
            re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]{2,}={0,2}", self.secret) and len(self._encoded_key) % 4 != 1
        )
        if self.secret and not is_base64:
            raise BadSetting("secret", "must be whsec_ and then a key in base64")

    def allows(self, sender: str) -> bool:
        return any(str(allowed) in (sender, "*") for allowed in self.allow)

    @property
    def key(self) -> bytes:
        return base64.b64decode(self._encoded_key + "==")

    @property
    def _encoded_key(self) -> str:
        return self.secret.removeprefix("whsec_").rstrip("=")
