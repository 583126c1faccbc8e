"""The settings under `[server]`."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, field

from gateway.config.durations import Duration
from gateway.config.state_folder import default_state_dir
from gateway.config.table import BadSetting, PositiveCount, Table, is_host, require_header_value

_ORIGIN = r"\*|(?!http:.*:80$|https:.*:443$)[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?"


class ServerSettings(Table, frozen=True):
    listen: str = "127.0.0.1:8750"
    node: str | None = None
    state_dir: Path = field(default_factory=default_state_dir)
    admin_key: str | None = None
    secret_key: str | tuple[str, ...] = ()
    drain: Duration = Duration(30)
    max_running_turns: PositiveCount = 2000
    workers: Annotated[int, Meta(ge=1, le=256)] = 1
    origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for origin in self.origins:
            if not re.fullmatch(_ORIGIN, origin):
                raise BadSetting(
                    "origins",
                    f'{origin!r} must be as a browser sends it, such as "https://app.example.com":'
                    " in lower case, with no path, last slash, wildcard or default port",
                )
        if not re.fullmatch(r".+:\d{1,5}", self.listen) or self.port > 65535 or not is_host(self.host):
            raise BadSetting("listen", 'must be HOST:PORT, such as "127.0.0.1:8750"')
        if self.admin_key is not None:
            require_header_value("admin_key", self.admin_key)
        if not all(map(str.strip, self.secret_keys)):
            raise BadSetting("secret_key", "must not be empty")

    @property
    def secret_keys(self) -> tuple[str, ...]:
        """Newest first."""
        return (self.secret_key,) if isinstance(self.secret_key, str) else self.secret_key

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])
