"""The settings under `[mcp.NAME]`."""

from gateway.config.table import BadSetting, Table, require_headers, require_http_url


class Mcp(Table, frozen=True):
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise BadSetting("command", "give either command or url")
        if self.url:
            require_http_url("url", self.url)
        require_headers(self.headers)
