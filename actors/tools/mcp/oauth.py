"""OAuth for a remote server. The SDK does the protocol: discovery, registration, PKCE and refresh."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import httpx2
from mcp.client.oauth import (
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthStore,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from actors.http.reach import Reach
from actors.http.transport import ConfinedTransport

CLIENT_NAME = "Turnkeeper"


class Login:
    """An identity at one address. All tenants' connections to that use it, as they do `headers`."""

    def __init__(
        self, name: str, url: str, settings: ServerSettings | None, folder: Path, reach: Reach | None = None
    ) -> None:
        self.command = f"turnkeeper mcp login {name}"
        self._reach = reach
        self._name = name
        self._url = url
        self._settings = settings
        self._folder = folder
        self.needs_a_person = not (settings and settings.grant)
        # What client credentials yield can be had again at any time, so it need not rest on a disk.
        self._store: OAuthStore = (
            FileOAuthStore(folder, encryption_key=None) if self.needs_a_person else InMemoryOAuthStore()
        )

    def at(self, url: str, tenant: str) -> "Login":
        """For a server that has an address for each tenant."""
        login = Login(self._name, url, self._settings, self._folder, self._reach)
        login.command += f" --tenant {tenant}"
        return login

    async def http_auth(self) -> httpx2.Auth | None:
        """None for a server that has neither settings for OAuth nor a login."""
        auth = self._auth()
        return auth if self._settings or (self._folder.exists() and await auth.get_tokens()) else None

    async def log_in(self, open_url: Callable[[str], Awaitable[object]] | None) -> None:
        """Raises `OAuthError`. Without `open_url`, it opens this machine's browser."""
        await self._auth(partial(authorize_in_browser, open_url=open_url)).authorize()

    async def log_out(self) -> None:
        await self._auth().delete_tokens()

    def _auth(self, handler: Callable[..., Awaitable[object]] | None = None) -> UserAuth:
        settings = {self._url: self._settings} if self._settings else None
        reach = self._reach
        app = OAuthApp(
            CLIENT_NAME,
            store=self._store,
            authorization_handler=handler,
            server_settings=settings,
            http_client_factory=(lambda: httpx2.AsyncClient(transport=ConfinedTransport(reach)))
            if reach
            else None,
        )
        return app.auth(self._url, user_id=self._name)
