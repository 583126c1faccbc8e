"""The settings that all chat platforms share."""

import re
from typing import ClassVar

from gateway.channels.channel import ChannelSettings
from gateway.config.table import BadSetting, require_http_url


class ChatSettings(ChannelSettings, frozen=True, kw_only=True):
    default_api_url: ClassVar[str]
    user_id_pattern: ClassVar[str] = r"-?\d+"

    token: str = ""
    api_url: str = ""
    allow: tuple[str | int, ...] = ()

    def __post_init__(self) -> None:
        self._require(*self.tokens)
        if self.api_url:
            require_http_url("api_url", self.api_url)
        for key, token in self.tokens.items():
            if not re.fullmatch(r"[A-Za-z0-9._:-]*", token):
                raise BadSetting(
                    key, "must be the token alone, with no space, line break or prefix such as 'Bot '"
                )
        for sender in map(str, self.allow):
            if sender != "*" and not re.fullmatch(self.user_id_pattern, sender):
                raise BadSetting("allow", f"{sender!r} is not a {self.type} user's id. A name will not do")

    @property
    def address(self) -> str:
        return self.api_url or self.default_api_url

    def implied_addresses(self) -> dict[str, str]:
        return {"api_url": self.address}

    @property
    def tokens(self) -> dict[str, str]:
        """By the name of the setting."""
        return {"token": self.token}

    def allows(self, sender: str) -> bool:
        return any(str(allowed) in (sender, "*") for allowed in self.allow)

    def objection_to_recipient(self, to: str | None) -> str | None:
        if re.fullmatch(r"[@-]?\w{1,64}(:[\d.]{1,32})?", to or "", re.ASCII):
            return None
        return "must be a chat's id, as in its session's name after the channel's"
