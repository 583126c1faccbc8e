"""The OpenAI-compatible routes."""

import hashlib
from contextlib import suppress

from msgspec.structs import replace

from actors.models.conversation import Json
from actors.session.live import follow
from actors.session.mail import Stop
from gateway.api.call import Call
from gateway.api.completion_reply import CompletionReply, error_frame, final_error
from gateway.api.completion_request import CompletionRequest
from gateway.api.errors import ApiError, explain
from gateway.api.routes import Routes
from gateway.router import Submission
from persistence.patience import patiently
from persistence.store import Address, UnknownActor

routes = Routes()


@routes.add("POST", "/v1/chat/completions")
async def create_chat_completion(call: Call, body: CompletionRequest) -> Json | None:
    """OpenAI's protocol; `model` names an agent.

    With `X-Session-Id`, the last user message goes to that session. Without it, the messages are the
    whole history of a short-lived session.
    """
    _require_agent(call, body.model)
    name, key = call.headers.get("x-session-id"), call.headers.get("idempotency-key")
    submission = body.submission(whole_history=name is None)
    if key:
        submission = replace(submission, id="k_" + hashlib.blake2b(key.encode(), digest_size=12).hexdigest())
    address = call.session_named(f"completion-{submission.id}" if name is None else name)
    with suppress(UnknownActor):
        if key and (known := await call.router.receipt(address, submission.id)) and known.state != "pending":
            raise final_error(409, "repeated", f"this Idempotency-Key's message was already {known.state}")
    include_usage = bool(body.stream_options and body.stream_options.include_usage)
    reply = CompletionReply(submission.id, address.name, body.model, include_usage=include_usage)
    try:
        await _relay(call, address, submission, reply, stream=bool(body.stream))
        if not reply.ended:
            if name is None:  # Nobody else knows this session.
                await call.router.stop(address, Stop())
            if not call.directory.is_valid(call.caller):
                raise final_error(401, "unauthorized", "the key was revoked")
            raise final_error(503, "gateway_shutdown", "the message was accepted, but this node shut down")
    except Exception as error:
        if not (call.responded and (refusal := explain(error))):
            raise
        await call.write(error_frame(refusal), last=True)
    return None if body.stream else reply.whole()


async def _relay(
    call: Call, address: Address, new: Submission, reply: CompletionReply, *, stream: bool
) -> None:
    """Returns early if the client or the daemon goes away."""
    async with follow(call.store, address, must_exist=True) as follower:
        follower.start_after(await call.router.post(address, new))
        async with call.until_disconnect():
            if stream:
                await call.start_event_stream()
            while not reply.ended:
                delta = reply.take(await patiently(follower.receive))
                if stream:
                    await call.write(reply.frames(delta), last=reply.ended is not None)


@routes.add("GET", "/v1/models")
async def list_models(call: Call) -> Json:
    """The agents, as OpenAI lists models."""
    return {"object": "list", "data": [_as_model(name) for name in call.router.agents(call.tenant)]}


@routes.add("GET", "/v1/models/{agent}")
async def get_model(call: Call) -> Json:
    """One agent, as OpenAI describes a model."""
    _require_agent(call, call.path["agent"])
    return _as_model(call.path["agent"])


def _as_model(agent: str) -> Json:
    return {"id": agent, "object": "model", "created": 0, "owned_by": "turnkeeper"}


def _require_agent(call: Call, name: str) -> None:
    if name not in call.router.agents(call.tenant):
        known = ", ".join(call.router.agents(call.tenant))
        raise ApiError(404, "model_not_found", f"model: there is no agent {name!r}. Agents: {known}")
