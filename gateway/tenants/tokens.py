"""End users' tokens. One is signed and not stored, so any node checks it without a round trip."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode

import msgspec
from msgspec import Struct

PREFIX = "tku_"


class EndUser(Struct, frozen=True, omit_defaults=True):
    """What a token says."""

    tenant: str
    sender: str
    expires_at: float
    agents: tuple[str, ...] | None = None
    approve: bool = False
    tools: bool = False


def write_token(user: EndUser, secret: str) -> str:
    claims = urlsafe_b64encode(msgspec.json.encode(user)).decode().rstrip("=")
    return f"{PREFIX}{claims}.{hmac.digest(secret.encode(), claims.encode(), 'sha256').hex()}"


def claims_of(token: str) -> EndUser | None:
    """Not yet to be trusted."""
    claims = token.removeprefix(PREFIX).partition(".")[0]
    try:
        return msgspec.json.decode(urlsafe_b64decode(claims + "=="), type=EndUser)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def is_signed(token: str, user: EndUser, secret: str) -> bool:
    return hmac.compare_digest(token.encode(), write_token(user, secret).encode())
