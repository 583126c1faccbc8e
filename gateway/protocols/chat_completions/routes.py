"""The OpenAI-compatible routes."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from actors.conversation import Json
from actors.session.core.mail import Stop
from actors.session.core.state import decode_state
from actors.session.follower import SessionGone, follow
from actors.session.log import SessionLog
from gateway.http.call import Call
from gateway.http.errors import ApiError, explain
from gateway.http.routes import Routes
from gateway.ingress import NodeDraining, Submission, new_message_id
from gateway.protocols.chat_completions.reply import CompletionReply, error_frame, final_error
from gateway.protocols.chat_completions.request import CompletionRequest
from gateway.protocols.chat_completions.retries import STATELESS_PREFIX, Attempt, announce_retry, is_retried
from persistence.retry import retry_store
from persistence.store import Address, RateLimited, Refusal, UnknownActor

routes = Routes(foreign=True)


def _attempt(call: Call) -> Attempt | None:
    return Attempt.of(call.headers, call.caller.digest, call.body)


@contextmanager
def _noting_refusal(call: Call, attempt: Attempt | None) -> Iterator[None]:
    try:
        yield
    except (Refusal, NodeDraining):
        if attempt:
            call.retries.note_refusal(attempt)
        raise


async def _admit(call: Call) -> None:
    """Over the tenant's rate, only the repeat of an accepted request is worth decoding."""
    try:
        await call.ingress.check_rate(call.tenant)
    except RateLimited:
        async with call.decoding_budget.spend():
            attempt = _attempt(call)
        message, _ = await _identify(call, attempt)
        with suppress(UnknownActor):
            if await call.ingress.receipt(_address(call, message), message):
                return
        with _noting_refusal(call, attempt):
            raise


@routes.add("POST", "/v1/chat/completions", admit=_admit)
async def create_chat_completion(call: Call, body: CompletionRequest) -> Json | None:
    """OpenAI's protocol; `model` names an agent.

    With `X-Session-Id`, the last user message goes to that session. Without it, the messages are the
    whole history of a short-lived session.
    """
    _require_agent(call, body.model)
    name, attempt = call.headers.get("x-session-id"), _attempt(call)
    call.body = b""
    submission = body.submission(whole_history=name is None)
    message, is_retry = await _identify(call, attempt)
    submission = replace(submission, id=message)
    if attempt and name is not None:
        submission = replace(submission, records={attempt.record: message.encode()})
    address = _address(call, message)
    include_usage = bool(body.stream_options and body.stream_options.include_usage)
    reply = CompletionReply(message, address.name, body.model, include_usage=include_usage)
    try:
        with _noting_refusal(call, attempt), call.retries.awaiting(message):
            await _relay(call, address, None if is_retry else submission, reply, stream=bool(body.stream))
        if not reply.ended:
            if name is None:
                await _abandon(call, address, attempt)
            if call.hung_up:
                return None
            raise _early_end(call)
    except Exception as error:
        if not (call.responded and (refusal := explain(error))):
            raise
        await call.write(error_frame(refusal), last=True)
    return None if body.stream else reply.whole()


def _address(call: Call, message: str) -> Address:
    return call.session_named(call.headers.get("x-session-id", STATELESS_PREFIX + message))


async def _identify(call: Call, attempt: Attempt | None) -> tuple[str, bool]:
    """The message's id, and whether an earlier try of this request has stored it."""
    if key := call.headers.get("idempotency-key"):
        message, known = "k_" + hashlib.blake2b(key.encode(), digest_size=12).hexdigest(), None
        with suppress(UnknownActor):
            known = await call.ingress.receipt(_address(call, message), message)
        if known and attempt and attempt.retries:
            return message, True
        if known and known.state != "pending":
            raise final_error(409, "repeated", f"this Idempotency-Key's message was already {known.state}")
        return message, False
    if not attempt:
        return new_message_id(), False
    original = await call.retries.original(call.store, call.tenant, call.headers.get("x-session-id"), attempt)
    return original or attempt.new_message_id(), original is not None


async def _relay(
    call: Call, address: Address, new: Submission | None, reply: CompletionReply, *, stream: bool
) -> None:
    """Without `new`, the message is stored already. Returns early if the client or the daemon goes away."""
    after = 0 if new else await _start_of_turn(call, address, reply.message)
    try:
        async with follow(call.store, address, after, must_exist=True) as follower:
            if new:
                follower.start_after(await call.ingress.post(address, new))
            async with call.until_disconnect() as tasks:
                if not new:
                    tasks.start_soon(announce_retry, call.store, address)
                if stream:
                    await call.start_event_stream()
                while not reply.ended:
                    delta = reply.take(await retry_store(follower.receive))
                    if not new and reply.stopped and "x-session-id" not in call.headers:
                        raise final_error(409, "repeated", "an earlier try of this request was stopped")
                    if stream:
                        await call.write(reply.frames(delta), last=reply.ended is not None)
    except SessionGone:
        raise final_error(410, "gone", "the session was erased before its answer") from None


async def _start_of_turn(call: Call, address: Address, message: str) -> int:
    """A position in the log from which all of the message's turn follows."""
    head = await call.store.head(address)
    receipt = await call.ingress.receipt(address, message)
    if receipt and receipt.state == "dropped":
        raise final_error(409, "message_dropped", f"the message was dropped ({receipt.reason})")
    if receipt and receipt.turn:
        if (turn := decode_state(head.state).turn) and turn.id == receipt.turn:
            return turn.first_seq - 1
        if ended := await SessionLog(call.store, address).ending(receipt.turn):
            return ended.first_seq - 1
    return head.last_seq


async def _abandon(call: Call, address: Address, attempt: Attempt | None) -> None:
    """Stops a turn that nobody else can read, unless the client comes back for it."""
    if attempt and call.hung_up and not call.responded:  # An SDK does not retry once it has the headers.
        with call.while_served():
            if await is_retried(call.store, address, attempt.next_try_within_s):
                return
    await call.ingress.stop(address, Stop())


def _early_end(call: Call) -> ApiError:
    if not call.directory.is_valid(call.caller):
        return final_error(401, "unauthorized", "the key was revoked, or its tenant erased")
    return final_error(503, "gateway_shutdown", "the message was accepted, but this node shut down")


@routes.add("GET", "/v1/models")
async def list_models(call: Call) -> Json:
    """The agents, as OpenAI lists models."""
    return {"object": "list", "data": [_as_model(name) for name in call.ingress.agents(call.tenant)]}


@routes.add("GET", "/v1/models/{agent}")
async def get_model(call: Call) -> Json:
    """One agent, as OpenAI describes a model."""
    _require_agent(call, call.path["agent"])
    return _as_model(call.path["agent"])


def _as_model(agent: str) -> Json:
    return {"id": agent, "object": "model", "created": 0, "owned_by": "turnkeeper"}


def _require_agent(call: Call, name: str) -> None:
    if name not in call.ingress.agents(call.tenant):
        known = ", ".join(call.ingress.agents(call.tenant))
        raise ApiError(404, "model_not_found", f"model: there is no agent {name!r}. Agents: {known}")
