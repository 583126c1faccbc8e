"""The routes for `useChat`."""

from gateway.http.call import Call
from gateway.http.errors import bad_request
from gateway.http.routes import Routes
from gateway.protocols.ai_sdk.reply import MessageStream
from gateway.protocols.ai_sdk.request import ChatRequest, UiMessage
from gateway.protocols.pages.chat import Chat, Plan, gone
from gateway.protocols.pages.parts import message_of
from gateway.protocols.pages.said import Said
from gateway.protocols.pages.stream import stream
from gateway.protocols.pages.tools import read_tools

_HEADERS = {"x-vercel-ai-ui-message-stream": "v1"}

routes = Routes()


@routes.add("POST", "/v1/ai-sdk/{agent}", callers="user", on_unknown="ignore")
async def send_to_chat(call: Call, body: ChatRequest) -> None:
    """The AI SDK's UI message stream. `id` is the session, and only what is new in `messages` is taken."""
    chat = await Chat.open(call, body.id)
    plan, known_calls = await _plan(chat, body)
    plan = chat.with_answers(plan, await call.offload(body.results), body.verdicts())
    body.messages.clear()
    call.response_headers |= _HEADERS
    await stream(chat, plan, MessageStream(chat.log, known_calls))


@routes.add("GET", "/v1/ai-sdk/{agent}/{id}/stream", callers="user", on_unknown="ignore")
async def resume_chat(call: Call) -> None:
    """The open reply from its start, and those to the messages that wait. 204 if there are none."""
    chat = await Chat.open(call, call.path["id"])
    if not (plan := await chat.resume()):
        return await call.respond_empty()
    call.response_headers |= _HEADERS
    return await stream(chat, plan, MessageStream(chat.log))


async def _plan(chat: Chat, body: ChatRequest) -> tuple[Plan, list[str]]:
    """Also gives the calls that the page has of the reply."""
    if not (messages := [message for message in body.messages if message.role != "system"]):
        raise bad_request("messages: there is no user's message")
    # The user may answer a call after having sent another message.
    place = next((index for index, message in enumerate(messages) if message.id == body.message_id), -1)
    if (subject := messages[place]).role == "assistant":
        return await _go_on(chat, subject), subject.calls()
    request = chat.call.headers.get("idempotency-key")
    declared = ((name, tool.description, tool.parameters) for name, tool in body.tools.items())
    said = Said(subject.id, subject.content(), await read_tools(chat.call, declared), request=request)
    said = await chat.with_unsent(said, reversed(messages[:place]))
    return await chat.earlier_try(said) or await _place(chat, body, said), []


async def _place(chat: Chat, body: ChatRequest, said: Said) -> Plan:
    if body.trigger == "regenerate-message":
        # With no `messageId`, it is also how a page tries again after any error.
        if not (old := await chat.find(said.id)) and body.message_id not in (None, said.id):
            raise gone(said.id)
        return await chat.regenerate(said, old)
    # With no argument, `sendMessage` names the page's last message, which may be the first of a new chat.
    if body.message_id and (chat.head or body.message_id != said.id):
        return await chat.edit(said, body.message_id)
    return await chat.send(said)


async def _go_on(chat: Chat, reply: UiMessage) -> Plan:
    """The page adds what follows to the message that it has."""
    steps = [index for index, part in enumerate(reply.parts) if part.type == "step-start"]
    if not any(part.tool_call_id for part in reply.parts[max(steps, default=0) :]):
        raise bad_request("messages: nothing is new. End in a user's message, a tool's output or an approval")
    if not await chat.has_accepted(message := message_of(reply.id)):
        raise gone(reply.id)
    return Plan([message], last_call=reply.calls()[-1])
