"""Which message a request stands for: a new one, or one that an earlier try of it has stored."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from gateway.http.call import Call
from gateway.ingress import NodeDraining, new_message_id
from gateway.protocols.errors import final_error
from gateway.protocols.retries import STATELESS_PREFIX, Attempt, Retries
from persistence.store import Address, RateLimited, Refusal, UnknownActor


class RequestIdentity(Struct, frozen=True):
    address: Address
    message: str
    is_stored: bool
    """By an earlier try of this request."""
    attempt: Attempt | None
    retries: Retries


def is_stateless(call: Call) -> bool:
    """Such a request brings its whole history, and gets a short-lived session of its own."""
    return "x-session-id" not in call.headers


async def identify(call: Call, retries: Retries) -> RequestIdentity:
    """Lets go of the raw body, which is needed for nothing else while the turn runs."""
    attempt, call.body = _attempt(call), b""
    return await _identify(call, retries, attempt)


async def admit(call: Call, retries: Retries) -> None:
    """Over the tenant's rate, only the repeat of an accepted request is worth decoding."""
    try:
        await call.ingress.check_rate(call.tenant)
    except RateLimited:
        async with call.decoding_budget.spend():
            attempt = _attempt(call)
        identity = await _identify(call, retries, attempt)
        with suppress(UnknownActor):
            if await call.ingress.receipt(identity.address, identity.message):
                return
        with noting_refusal(retries, attempt):
            raise


@contextmanager
def noting_refusal(retries: Retries, attempt: Attempt | None) -> Iterator[None]:
    try:
        yield
    except (Refusal, NodeDraining):
        if attempt:
            retries.note_refusal(attempt)
        raise


def _attempt(call: Call) -> Attempt | None:
    return Attempt.of(call.headers, call.caller.digest, call.body)


async def _identify(call: Call, retries: Retries, attempt: Attempt | None) -> RequestIdentity:
    if key := call.headers.get("idempotency-key"):
        message = "k_" + hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
        is_stored = await _retries_keyed_message(call, message, attempt)
    elif attempt:
        session = call.headers.get("x-session-id")
        original = await retries.original(call.store, call.tenant, session, attempt)
        message, is_stored = original or attempt.new_message_id(), original is not None
    else:
        message, is_stored = new_message_id(), False
    return RequestIdentity(_address(call, message), message, is_stored, attempt, retries)


async def _retries_keyed_message(call: Call, message: str, attempt: Attempt | None) -> bool:
    known = None
    with suppress(UnknownActor):
        known = await call.ingress.receipt(_address(call, message), message)
    if known and attempt and attempt.retries:
        return True
    if known and known.state != "pending":
        raise final_error(409, "repeated", f"this Idempotency-Key's message was already {known.state}")
    return False


def _address(call: Call, message: str) -> Address:
    return call.session_named(call.headers.get("x-session-id", STATELESS_PREFIX + message))
