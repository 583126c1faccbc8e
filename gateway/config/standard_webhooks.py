"""The keys and signatures of Standard Webhooks, which channels send and triggers receive."""

import base64
import hmac
import re

from gateway.config.table import BadSetting


def key_in(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    if not re.fullmatch(r"[A-Za-z0-9+/]{2,}", encoded) or len(encoded) % 4 == 1:
        raise BadSetting("secret", "must be whsec_ and then a key in base64")
    return base64.b64decode(encoded + "==")


def signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode("latin-1") + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()
