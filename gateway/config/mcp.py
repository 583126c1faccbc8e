"""The settings under `[mcp.NAME]`."""

from typing import Literal

from gateway.config.table import BadSetting, PositiveCount, Table, require_headers, require_http_url

DATA_FOLDER = "mcp-data"
"""In the state folder. It holds each `{data}`."""


class OAuth(Table, frozen=True):
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    scopes: tuple[str, ...] | None = None
    redirect_uri: str | None = None

    def __post_init__(self) -> None:
        for key in ("issuer", "redirect_uri"):
            if url := getattr(self, key):
                require_http_url(key, url)
        if self.grant == "client_credentials" and not self.client_secret:
            raise BadSetting("client_secret", "the grant client_credentials needs one")
        if self.client_secret and not self.client_id:
            raise BadSetting("client_id", "a client_secret needs one")
        if self.client_id and not self.issuer:
            raise BadSetting("issuer", "name the authorization server that gave out the client_id")


class McpSettings(Table, frozen=True):
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    oauth: OAuth | None = None
    assume_destructive: bool = False
    max_connections: PositiveCount = 64

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise BadSetting("command", "give either command or url")
        if self.url:
            require_http_url("url", self.url.replace("{tenant}", "tenant"))
        require_headers(self.headers)
        if self.oauth and not self.url:
            raise BadSetting("oauth", "only a server with a url can have it")
        if self.oauth and "authorization" in map(str.lower, self.headers):
            raise BadSetting("oauth", "give either this or an Authorization header")
