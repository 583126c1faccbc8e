"""The route with which a backend makes a token for one of its users."""

import time
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.http.shapes import Label
from gateway.tenants.tokens import EndUser

DEFAULT_LIFETIME_S, LONGEST_LIFETIME_S = 3600, 86_400
MAX_AGENTS = 100

routes = Routes()


class NewToken(Struct):
    sender: Label
    expires_in: Annotated[float, Meta(gt=0, le=LONGEST_LIFETIME_S)] = DEFAULT_LIFETIME_S
    """In seconds."""
    agents: Annotated[tuple[Label, ...], Meta(max_length=MAX_AGENTS)] | None = None
    approve: bool = False
    tools: bool = False


class Token(Struct):
    token: str
    expires_at: datetime


@routes.add("POST", "/v1/tokens", 201, callers="tenant")
async def create_token(call: Call, body: NewToken) -> Token:
    """A bearer key for one end user, which sees only what is theirs."""
    for agent in body.agents or ():
        call.ingress.require_agent(call.tenant, agent)
    expires_at = round(time.time() + body.expires_in, 3)
    user = EndUser(call.tenant, body.sender, expires_at, body.agents, body.approve, body.tools)
    call.response_headers["cache-control"] = "no-store"
    return Token(call.directory.make_token(call.caller, user), datetime.fromtimestamp(expires_at, UTC))
