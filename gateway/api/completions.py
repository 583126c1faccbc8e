"""The OpenAI-compatible routes."""

import secrets
from contextlib import suppress

from actors.models.conversation import Json
from actors.session.live import Follower, SessionGone, follow
from actors.session.mail import Stop
from actors.session.mailbox import patiently
from gateway.api.call import Call
from gateway.api.completion_reply import CompletionReply, error_frame
from gateway.api.completion_request import CompletionRequest
from gateway.api.errors import ApiError, explain
from gateway.api.routes import Routes
from persistence.store import UnknownActor

routes = Routes()


@routes.add("POST", "/v1/chat/completions")
async def create_chat_completion(call: Call, body: CompletionRequest) -> Json | None:
    """OpenAI's protocol; `model` names an agent.

    With `X-Session-Id`, the last user message goes to that session. Without it, the messages are the
    whole history of a short-lived session.
    """
    if body.model not in call.router.agents:
        known = ", ".join(call.router.agents)
        raise ApiError(404, "model_not_found", f"model: there is no agent {body.model!r}. Agents: {known}")
    name = call.headers.get("x-session-id")
    address = call.session_named("completion-" + secrets.token_hex(10) if name is None else name)
    submission = body.submission(whole_history=name is None)
    include_usage = bool(body.stream_options and body.stream_options.include_usage)
    reply = CompletionReply(submission.id, address.name, body.model, include_usage=include_usage)

    async with follow(call.store, address) as follower:
        follower.start_after(await call.router.post(address, submission))
        async with call.until_disconnect():
            if body.stream:
                await _stream(call, follower, reply)
            else:
                while not reply.ended:
                    reply.take(await patiently(follower.receive))
    if not reply.ended and name is None:
        # The caller has gone, and nobody else knows this session.
        with suppress(UnknownActor):
            await call.router.stop(address, Stop())
    return reply.whole() if reply.ended and not body.stream else None


async def _stream(call: Call, follower: Follower, reply: CompletionReply) -> None:
    await call.start_event_stream()
    try:
        while not reply.ended:
            frames = reply.frames(reply.take(await patiently(follower.receive)))
            await call.write(frames, last=reply.ended is not None)
    except (ApiError, SessionGone) as error:
        refusal = explain(error)
        assert refusal
        await call.write(error_frame(refusal), last=True)


@routes.add("GET", "/v1/models")
async def list_models(call: Call) -> Json:
    """The agents, as OpenAI lists models."""
    agents = [
        {"id": name, "object": "model", "created": 0, "owned_by": "turnkeeper"} for name in call.router.agents
    ]
    return {"object": "list", "data": agents}
