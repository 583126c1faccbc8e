"""Turns `[mcp.NAME]` into a way to reach that server. It imports the MCP SDK, so import it late."""

from mcp.client.oauth import RegisteredClient, ServerSettings, client_credentials

from actors.http.reach import Reach
from actors.tools.mcp.endpoint import Endpoint
from actors.tools.mcp.oauth import Login
from gateway.config.convert import ConfigError
from gateway.config.mcp import DATA_FOLDER, OAuth
from gateway.config.schema import Config

LOGINS_FOLDER = "mcp"


def endpoint(config: Config, name: str, reach: Reach | None = None) -> Endpoint:
    """With a `reach` it is a tenant's own. Raises `ConfigError` for OAuth settings that the SDK refuses."""
    server, login = config.mcp[name], None
    # Any other login would be read from the operator's folder.
    may_log_in = not reach or (server.oauth and server.oauth.grant == "client_credentials")
    if server.url and may_log_in and "authorization" not in map(str.lower, server.headers):
        try:
            settings = _oauth_settings(server.oauth) if server.oauth else None
        except ValueError as error:
            raise ConfigError(f"mcp.{name}.oauth: {error}") from None
        login = Login(name, server.url, settings, config.server.state_dir / LOGINS_FOLDER, reach)
    return Endpoint(
        name=name,
        command=server.command,
        env=server.env,
        folder=config.folder,
        url=server.url,
        headers=server.headers,
        login=login,
        reach=reach,
        max_connections=server.max_connections,
        data_root=None if reach else config.server.state_dir / DATA_FOLDER,
    )


def _oauth_settings(oauth: OAuth) -> ServerSettings:
    client = None
    if oauth.client_id and oauth.issuer:
        client = RegisteredClient(
            issuer=oauth.issuer, client_id=oauth.client_id, client_secret=oauth.client_secret
        )
    if oauth.grant == "client_credentials":
        return ServerSettings(client=client, grant=client_credentials, scopes=oauth.scopes or ())
    return ServerSettings(
        client=client,
        issuer=oauth.issuer,
        scopes=oauth.scopes,
        redirect_uri=oauth.redirect_uri,
        # With the issuer named, no other authorization server's answer can be taken for its own.
        allow_fixed_redirect_uri=bool(oauth.issuer),
    )
