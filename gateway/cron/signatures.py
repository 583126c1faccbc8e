"""Checks a signed request, and reads the event in it. There is no I/O here."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from urllib.parse import unquote_plus

from actors.text import keep_ends
from gateway.config.standard_webhooks import signature
from gateway.cron.queue import MAX_INPUT_BYTES, Event
from gateway.cron.settings import Trigger

TOLERANCE_S = 300
MAX_ID_LENGTH = 200
_FORM_FIELD = b"payload="


class BadSignature(Exception):
    """Its message is for the operator. The sender may be anyone."""


class StaleSignature(Exception):
    """The signature is good, so its sender may be told."""


def read_event(trigger: Trigger, headers: Mapping[str, str], body: bytes, now: float) -> Event | None:
    """None for a request that only tests the connection."""
    if trigger.scheme == "github":
        return _from_github(trigger.key, headers, body)
    return _from_standard(trigger.key, headers, body, now)


def _from_standard(key: bytes, headers: Mapping[str, str], body: bytes, now: float) -> Event:
    event_id, timestamp = headers.get("webhook-id", ""), headers.get("webhook-timestamp", "")
    _require_signature(headers, "webhook-signature", signature(key, event_id, timestamp, body))
    if not 0 < len(event_id) <= MAX_ID_LENGTH:
        raise BadSignature(f"webhook-id must have 1 to {MAX_ID_LENGTH} characters")
    if not re.fullmatch(r"[0-9]{1,20}", timestamp) or abs(int(timestamp) - now) > TOLERANCE_S:
        raise StaleSignature(f"webhook-timestamp must be in seconds, and within {TOLERANCE_S} of {now:.0f}")
    return Event.arriving(event_id, keep_ends(body, MAX_INPUT_BYTES))


def _from_github(key: bytes, headers: Mapping[str, str], body: bytes) -> Event | None:
    _require_signature(headers, "x-hub-signature-256", "sha256=" + hmac.digest(key, body, "sha256").hex())
    if (kind := headers.get("x-github-event", "")[:MAX_ID_LENGTH]) == "ping":
        return None
    heading = f"X-GitHub-Event: {kind}\n\n" if kind else ""
    text = keep_ends(body.removeprefix(_FORM_FIELD), MAX_INPUT_BYTES - len(heading.encode()))
    # Only the body is signed, so a replay could come under any id.
    return Event.arriving(
        headers.get("x-github-delivery", "")[:MAX_ID_LENGTH] or None,
        heading + (unquote_plus(text) if body.startswith(_FORM_FIELD) else text),
        f"body:{hashlib.sha256(body).hexdigest()[:32]}",
    )


def _require_signature(headers: Mapping[str, str], name: str, expected: str) -> None:
    """A sender that is changing its secret gives several."""
    if not (given := headers.get(name, "").split()):
        raise BadSignature(f"there is no {name} header")
    if not any(hmac.compare_digest(one.encode(), expected.encode()) for one in given):
        raise BadSignature(f"{name} does not match the job's secret")
