"""The route of OpenAI's Responses protocol."""

from actors.conversation import Json
from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.protocols.relay import Relay, admit, require_agent
from gateway.protocols.responses.errors import word_error
from gateway.protocols.responses.reply import ResponsesReply
from gateway.protocols.responses.request import ResponsesRequest

routes = Routes(word_error=word_error)


@routes.add("POST", "/v1/responses", callers="user", on_unknown="ignore", admit=admit)
async def create_response(call: Call, body: ResponsesRequest, relay: Relay) -> Json | None:
    """OpenAI's Responses protocol; `model` names an agent.

    The input is the whole conversation, unless it follows `previous_response_id` or `X-Session-Id`.
    """
    require_agent(call, body.model)
    request, tools = await call.offload(body.read, call.headers)
    return await relay.serve(call, request, lambda placement: ResponsesReply(placement, body, tools))
