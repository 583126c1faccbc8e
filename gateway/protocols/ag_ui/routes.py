"""The route for `HttpAgent`. AG-UI has one kind of request, so its messages must say what is wanted."""

from functools import partial

from actors.conversation import text_of
from gateway.http.call import Call
from gateway.http.routes import Routes
from gateway.protocols.ag_ui.reply import Run
from gateway.protocols.ag_ui.request import Message, RunInput
from gateway.protocols.pages.attachments import read_message
from gateway.protocols.pages.chat import Chat, Plan, Said, digest_of
from gateway.protocols.pages.parts import UsersMessage
from gateway.protocols.pages.stream import stream

routes = Routes()


@routes.add("POST", "/v1/ag-ui/{agent}", callers="user", on_unknown="ignore")
async def run_agent(call: Call, body: RunInput) -> None:
    """AG-UI. `threadId` is the session. A run with nothing new gets the thread, and joins what goes on."""
    chat = await Chat.open(call, body.thread_id)
    plan = chat.with_answers(await _plan(chat, body) or Plan([]), body.results(), body.verdicts())
    run = Run(chat.log, body, plan)
    body.messages.clear()
    if plan.messages:
        return await stream(chat, plan, run)
    frames = await run.whole(chat.head.last_seq if chat.head else 0)
    await call.start_event_stream()
    return await call.write(frames, last=True)


async def _plan(chat: Chat, body: RunInput) -> Plan | None:
    spoken = [message for message in body.messages if message.is_spoken]
    if not (message := next((one for one in reversed(spoken) if one.role == "user"), None)):
        return await chat.resume()
    parts = message.parts()
    said = Said(
        message.id,
        digest_of(parts),
        partial(read_message, chat.call, parts),
        body.page_tools(),
        body.context_text(),
        request=body.run_id,
    )
    if message is spoken[-1]:
        return await chat.earlier_try(said) or await _place(chat, message, said)
    if await chat.has_accepted(said.id) or await chat.find(said.id):
        return await chat.resume(last_call=next(reversed(spoken[-1].calls()), None))
    return await chat.send(said)


async def _place(chat: Chat, message: Message, said: Said) -> Plan:
    """A message that we have, with nothing after it, is to be answered again, or was edited."""
    old = await chat.find(said.id)
    if ours := UsersMessage.of(old):
        # What is attached inline cannot be compared with what we store, so it is taken anew.
        has_files = ours.files or not all(isinstance(part, str) for part in (*ours.content, *message.parts()))
        if message.text != text_of(ours.content) or (has_files and not chat.turn):
            return await chat.edit(said, old)
    return await chat.regenerate(said, old)
