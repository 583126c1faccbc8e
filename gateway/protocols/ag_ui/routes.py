"""The route for `HttpAgent`. AG-UI has one kind of request, so its messages must say what is wanted."""

from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.protocols.ag_ui.reply import Run
from gateway.protocols.ag_ui.request import RunInput
from gateway.protocols.pages.chat import Chat, Plan
from gateway.protocols.pages.said import Said
from gateway.protocols.pages.stream import stream
from gateway.protocols.pages.tools import read_tools

routes = Routes()


@routes.add("POST", "/v1/ag-ui/{agent}", callers="user", on_unknown="ignore")
async def run_agent(call: Call, body: RunInput) -> None:
    """AG-UI. `threadId` is the session. A run with nothing new gets the thread, and joins what goes on."""
    chat = await Chat.open(call, body.thread_id)
    results = await call.offload(body.results)
    plan = chat.with_answers(await _plan(chat, body) or Plan([]), results, body.verdicts())
    run = await call.offload(Run, chat.log, body, plan)
    body.messages.clear()
    if plan.messages:
        return await stream(chat, plan, run)
    frames = await run.whole(chat.head.last_seq if chat.head else 0)
    await call.start_event_stream()
    return await call.write(frames, last=True)


async def _plan(chat: Chat, body: RunInput) -> Plan | None:
    spoken = [message for message in body.messages if message.is_spoken]
    newest_first = reversed(spoken)
    if not (message := next((one for one in newest_first if one.role == "user"), None)):
        return await chat.resume()
    is_last = message is spoken[-1]
    if not is_last and await chat.knows(message.id):
        return await chat.resume(last_call=next(reversed(spoken[-1].calls()), None))
    tools = await read_tools(
        chat.call, ((tool.name, tool.description, tool.parameters) for tool in body.tools)
    )
    said = Said(
        message.id, await chat.call.offload(message.parts), tools, body.context_text(), request=body.run_id
    )
    said = await chat.with_unsent(said, newest_first)
    return await chat.earlier_try(said) or await _place(chat, said)


async def _place(chat: Chat, said: Said) -> Plan:
    """A message that we have, with nothing after it, is to be answered again, or was edited."""
    old = await chat.find(said.id)
    # What is attached inline cannot be compared with what we store, so it is taken anew.
    if old and (said.has_files or old.files or old.item.images) and not chat.turn:
        return await chat.edit(said, said.id)
    return await chat.regenerate(said, old)
