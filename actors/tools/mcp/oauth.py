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

CLIENT_NAME = "Turnkeeper"


class Login:
    """The operator's identity at one server. All tenants' connections use it, as they do `headers`."""

    def __init__(self, name: str, url: str, settings: ServerSettings | None, folder: Path) -> None:
        self._name = name
        self._url = url
        self._settings = settings
        self._folder = folder
        self.needs_a_person = not (settings and settings.grant)
        # What client credentials yield can be had again at any time, so it need not rest on a disk.
        self._store: OAuthStore = (
            FileOAuthStore(folder, encryption_key=None) if self.needs_a_person else InMemoryOAuthStore()
        )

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
        app = OAuthApp(
            CLIENT_NAME, store=self._store, authorization_handler=handler, server_settings=settings
        )
        return app.auth(self._url, user_id=self._name)
