"""The Anthropic-compatible routes."""

from actors.conversation import Json
from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.protocols.messages.errors import word_error
from gateway.protocols.messages.reply import MessageReply
from gateway.protocols.messages.request import MessagesRequest, Prompt
from gateway.protocols.relay import Relay, admit, require_agent

routes = Routes(word_error=word_error)


@routes.add("POST", "/v1/messages", callers="user", on_unknown="ignore", admit=admit)
async def create_message(call: Call, body: MessagesRequest, relay: Relay) -> Json | None:
    """Anthropic's protocol; `model` names an agent.

    With `X-Session-Id`, what follows the last reply goes to that session. Without it, the messages are the
    whole conversation.
    """
    require_agent(call, body.model)
    prompt = await call.offload(Prompt, body)
    request = await call.offload(prompt.as_request, call.headers)
    return await relay.serve(call, request, lambda placement: MessageReply(placement, body, prompt.tools))


@routes.add("POST", "/v1/messages/count_tokens", callers="user", on_unknown="ignore")
async def count_message_tokens(call: Call, body: MessagesRequest) -> Json:
    """An estimate of the request's size. No model is asked."""
    require_agent(call, body.model)
    return {"input_tokens": await call.offload(lambda: Prompt(body).estimate_tokens())}
