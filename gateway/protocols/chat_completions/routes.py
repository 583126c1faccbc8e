"""The OpenAI-compatible routes."""

from actors.conversation import Json
from gateway.http.call import Call
from gateway.http.errors import ApiError
from gateway.http.routes import Routes
from gateway.protocols.chat_completions.reply import CompletionReply
from gateway.protocols.chat_completions.request import CompletionRequest
from gateway.protocols.identity import admit, identify, is_stateless
from gateway.protocols.relay import stream_answer, wait_for_ending
from gateway.protocols.retries import Retries

routes = Routes()


@routes.add("POST", "/v1/chat/completions", callers="tenant", on_unknown="ignore", admit=admit)
async def create_chat_completion(call: Call, body: CompletionRequest, retries: Retries) -> Json | None:
    """OpenAI's protocol; `model` names an agent.

    With `X-Session-Id`, the last user message goes to that session. Without it, the messages are the
    whole history of a short-lived session.
    """
    _require_agent(call, body.model)
    submission = body.submission(whole_history=is_stateless(call))
    identity = await identify(call, retries)
    include_usage = bool(body.stream_options and body.stream_options.include_usage)
    reply = CompletionReply(identity.message, identity.address.name, body.model, include_usage=include_usage)
    if body.stream:
        await stream_answer(call, identity, submission, reply)
        return None
    ending = await wait_for_ending(call, identity, submission)
    return reply.whole(ending) if ending else None


@routes.add("GET", "/v1/models", callers="tenant", on_unknown="ignore")
async def list_models(call: Call) -> Json:
    """The agents, as OpenAI lists models."""
    return {"object": "list", "data": [_as_model(name) for name in call.ingress.agents(call.tenant)]}


@routes.add("GET", "/v1/models/{agent}", callers="tenant", on_unknown="ignore")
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
