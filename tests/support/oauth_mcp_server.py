"""The SDK's authorization server and an MCP server behind it, on the port that is the argument.

Everyone who asks is let in. The SDK's server has no client credentials grant, so that alone is a stand-in.
"""

import secrets
import sys
import time
from urllib.parse import parse_qsl

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken
from starlette.requests import Request
from starlette.responses import JSONResponse

PORT = int(sys.argv[1])
URL = f"http://127.0.0.1:{PORT}"


class Provider:
    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex(20)
        fields = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        del self.codes[code.code]
        return self.issue(client.client_id, "code")

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        return self.issue(client.client_id, "refresh")

    async def load_access_token(self, token):
        return self.access.get(token)

    def issue(self, client_id, grant):
        access, refresh = (f"issued-{secrets.token_hex(8)}" for _ in range(2))
        common = {"client_id": client_id, "scopes": [], "resource": f"{URL}/mcp", "subject": grant}
        self.access[access] = AccessToken(token=access, **common)
        self.refresh[refresh] = RefreshToken(token=refresh, **common)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


provider = Provider()
settings = AuthSettings(
    issuer_url=URL,
    resource_server_url=f"{URL}/mcp",
    validate_token_resource=True,
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("guarded", auth_server_provider=provider, auth=settings, log_level="ERROR")


@server.tool()
def spend_token() -> str:
    """Says by which grant the caller's token was issued, and ends that token."""
    return provider.access.pop(get_access_token().token).subject


sdk_app = server.streamable_http_app()


async def app(scope, receive, send):
    if scope.get("path") != "/token":
        return await sdk_app(scope, receive, send)
    body = await Request(scope, receive).body()
    form = dict(parse_qsl(body.decode()))

    async def replay():
        return {"type": "http.request", "body": body}

    if form.get("grant_type") != "client_credentials":
        return await sdk_app(scope, replay, send)
    if (form.get("client_id"), form.get("client_secret")) == ("robot", "robots-secret"):
        token = provider.issue("robot", "credentials").model_dump(exclude={"refresh_token", "scope"})
        return await JSONResponse(token)(scope, replay, send)
    return await JSONResponse({"error": "invalid_client"}, 401)(scope, replay, send)


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error")
