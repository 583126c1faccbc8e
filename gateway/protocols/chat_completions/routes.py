"""The OpenAI-compatible routes."""

from actors.conversation import Json
from gateway.http.call import Call
from gateway.http.errors import ApiError, Refused
from gateway.http.routes import Routes
from gateway.protocols.chat_completions.reply import CompletionReply
from gateway.protocols.chat_completions.request import CompletionRequest
from gateway.protocols.errors import openai_type
from gateway.protocols.headers import named_session
from gateway.protocols.relay import Relay, admit, require_agent


def _word_error(error: ApiError) -> Refused:
    """OpenAI's shape, with our own codes."""
    problem = error.body.error
    worded = {"code": problem.code, "message": problem.message, "type": openai_type(error), "param": None}
    return Refused(error.status, {"error": worded}, error.headers)


routes = Routes(word_error=_word_error)


@routes.add("POST", "/v1/chat/completions", callers="user", on_unknown="ignore", admit=admit)
async def create_chat_completion(call: Call, body: CompletionRequest, relay: Relay) -> Json | None:
    """OpenAI's protocol; `model` names an agent.

    With `X-Session-Id`, the last user message or the last tool results go to that session. Without it, the
    messages are the whole conversation.
    """
    require_agent(call, body.model)
    tools, is_named = await call.offload(body.client_tools), named_session(call.headers) is not None
    request = await call.offload(lambda: body.as_request(tools, only_the_end=is_named))
    return await relay.serve(call, request, lambda placement: CompletionReply(placement, body, tools))


@routes.add("GET", "/v1/models", callers="user", on_unknown="ignore")
async def list_models(call: Call) -> Json:
    """The agents, as OpenAI lists models."""
    return {"object": "list", "data": [_as_model(name) for name in call.ingress.agents(call.tenant)]}


@routes.add("GET", "/v1/models/{agent}", callers="user", on_unknown="ignore")
async def get_model(call: Call) -> Json:
    """One agent, as OpenAI describes a model."""
    require_agent(call, call.path["agent"])
    return _as_model(call.path["agent"])


def _as_model(agent: str) -> Json:
    for_anthropic = {"type": "model", "display_name": agent, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": agent, "object": "model", "created": 0, "owned_by": "turnkeeper", **for_anthropic}
