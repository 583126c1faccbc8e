"""The commands that a person types into a conversation, the same on every platform and in the terminal."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import AssistantMessage
from actors.session.core import events
from actors.session.core.mail import (
    ApprovalAnswer,
    Clear,
    Compact,
    Control,
    Mode,
    Outcome,
    Stop,
    Undo,
    Wake,
    control_key,
)
from actors.session.core.state import decode_state
from actors.session.log import END, SessionLog
from gateway.config.schema import AgentSettings
from gateway.ingress import Ingress
from gateway.runtime.controls import post_and_wait
from gateway.sessions import story
from gateway.sessions.command_syntax import LEAF_COMMANDS, ChatCommand, parse_command
from gateway.sessions.remarks import answer_with_remarks, is_silence
from gateway.submission import Submission
from persistence.actors import Post
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store

MAX_STORY_LINES = 40


class CommandResponse(Struct, frozen=True):
    reply: str | None = None
    """In Markdown. None if the session's own events will show the effect."""
    message: str | None = None
    """The id of the message that the command sent."""


async def run_command(
    store: Store, ingress: Ingress, session: Address, text: str, typed: Submission
) -> CommandResponse:
    """`typed` says who sent the command `text`, and how. With the same id again, it changes nothing more."""
    name, argument = parse_command(text) or ("help", "")
    request = CommandRequest(store, ingress, session, typed, argument)
    if not is_command(name):
        unknown = "" if name == "start" else f"There is no command /{name}, so nothing was sent.\n\n"
        return CommandResponse(unknown + await _help(request))
    if argument and name == "approve":
        return CommandResponse("Nothing was approved. Write /approve by itself.")
    try:
        if name in LEAF_COMMANDS:
            return await _run_once(LEAF_COMMANDS[name], request)
        result = await COMMANDS[name].run(request)
    except UnknownActor:
        result = "Nothing has been said here yet."
    except _Repeated:
        return CommandResponse()
    if isinstance(result, CommandResponse):
        return result
    ignored = argument and f"The text after /{name} was not sent to the agent."
    return CommandResponse("\n\n".join(filter(None, (result, ignored))) or None)


def is_command(name: str | None) -> bool:
    return name in COMMANDS or name in LEAF_COMMANDS


class _Repeated(Exception):
    pass


@dataclass(frozen=True)
class CommandRequest:
    store: Store
    ingress: Ingress
    session: Address
    typed: Submission
    argument: str

    @property
    def log(self) -> SessionLog:
        return SessionLog(self.store, self.session)

    async def agent(self) -> AgentSettings:
        name = self.typed.agent or self.ingress.default_agent(self.session.tenant)
        with suppress(UnknownActor):
            name = (await self.store.head(self.session)).agent
        return self.ingress.agent_settings(self.session.tenant, name)

    async def refuse_repeat(self) -> None:
        if await self.store.read_receipt(self.session, control_key(self.typed.id)) is not None:
            raise _Repeated

    async def send_argument(self, mode: Mode) -> str | None:
        if not self.argument:
            return None
        content = (self.argument, *self.typed.content[1:])  # The first part is the command.
        await self.ingress.post(self.session, replace(self.typed, content=content, mode=mode))
        return self.typed.id

    async def post(self, control: Control) -> Outcome:
        await self.refuse_repeat()
        return await post_and_wait(self.store, self.session, control, self.typed.id)


async def _run_once(command: ChatCommand, request: CommandRequest) -> CommandResponse:
    """A session that does not exist yet cannot keep the receipt."""
    with suppress(UnknownActor):
        await request.refuse_repeat()
    reply = await command.run(request)
    with suppress(UnknownActor):
        receipt = Post(msgspec.json.encode(Wake()), control_key(request.typed.id), control=True)
        await request.store.post(request.session, receipt)
    return CommandResponse(reply)


async def _send(mode: Mode, request: CommandRequest) -> CommandResponse | str:
    if not request.argument:
        return f"Write the message after the command: `/{mode} TEXT`."
    return CommandResponse(message=await request.send_argument(mode))


async def _stop(request: CommandRequest) -> str | None:
    head = await request.store.head(request.session)
    await request.post(Stop())
    return None if head.busy or head.pending else "Nothing was running."


async def _answer(approved: bool, request: CommandRequest) -> CommandResponse | str:
    request.ingress.require_approver()
    await request.refuse_repeat()
    if approvals := decode_state((await request.store.head(request.session)).state).approvals:
        reason = await request.send_argument("steer")  # First, so that the model reads it with the denial.
        answered = await request.ingress.answer(
            request.session, ApprovalAnswer(approvals[0], approved), request.typed.id
        )
        if answered or reason:
            return CommandResponse(message=reason)
    return "No call is waiting for approval."


async def _new(request: CommandRequest) -> CommandResponse:
    reply = None
    with suppress(_Repeated):
        with suppress(UnknownActor):
            await request.post(Clear())
        reply = "This is a new conversation. The agent no longer sees the old one."
    return CommandResponse(reply, await request.send_argument("queue"))


async def _undo(request: CommandRequest) -> str:
    await request.post(Undo())
    return "The last message is taken back, with its answer if it had one."


async def _compact(request: CommandRequest) -> str:
    if not request.ingress.summarises(
        request.session.tenant, (await request.store.head(request.session)).agent
    ):
        return "This agent manages its own context, so nothing will be summarised. /new starts afresh."
    await request.post(Compact())
    return "The conversation so far will be summarised before the model is next called."


async def _status(request: CommandRequest) -> str:
    head = await request.store.head(request.session)
    state = decode_state(head.state)
    if state.approvals:
        doing = "waits for /approve or /deny"
    elif state.turn and state.turn.is_at_work:
        running = ", ".join(call.name for call in state.turn.calls if call.started)
        doing = f"is at step {state.turn.step}, " + (f"running {running}" if running else "with the model")
    else:
        doing = "waits for a free node" if state.turn or head.pending else "is idle"
    paragraphs = [
        f"The agent `{head.agent}` {doing}, in the session `{head.name}`.",
        f"Waiting messages: {head.pending}. Background processes: {len(state.processes)}.",
    ]
    if state.approvals and (asked := await request.log.approval_request(state.approvals[0])):
        paragraphs.append(await trio.to_thread.run_sync(story.approval_question, msgspec.to_builtins(asked)))
    return "\n\n".join(paragraphs)


async def _why(request: CommandRequest) -> str:
    turn: list[story.Json] = []
    async with aclosing(request.log.before(END)) as newest_first:
        async for event in newest_first:
            if isinstance(event, events.TurnEnded):
                turn.clear()
            turn.append(msgspec.to_builtins(events.public(event)))
            if isinstance(event, events.TurnStarted):
                heading, *lines = await trio.to_thread.run_sync(list, story.tell(turn[::-1]))
                gap = ["..."] if len(lines) > MAX_STORY_LINES else []
                return story.code_block("\n".join([heading, *gap, *lines[-MAX_STORY_LINES:]]))
    return "There has been no turn yet."


async def _last(request: CommandRequest) -> str:
    async with aclosing(request.log.visible_before(END)) as newest_first:
        async for event in newest_first:
            if isinstance(event, events.TurnEnded) and not is_silence(event.text):
                answer = await answer_with_remarks(request.log, event)
                return "\n\n".join(filter(None, (answer, event.notice)))
            match event:  # A fork has the answers, but not their turns.
                case events.HistoryImported(AssistantMessage(text, calls=()), id=str()) if not is_silence(
                    text
                ):
                    return text
    return "There has been no answer yet."


async def _usage(request: CommandRequest) -> str:
    state = decode_state((await request.store.head(request.session)).state)
    counts = {"This session": state.usage}
    if state.turn:
        counts = {"This session": state.usage + state.turn.usage, "Its open turn": state.turn.usage}
    return "\n".join(f"{name}: {story.tokens(msgspec.to_builtins(usage))}." for name, usage in counts.items())


async def _help(request: CommandRequest) -> str:
    lines = [f"- /{name} {one.summary}" for table in (COMMANDS, LEAF_COMMANDS) for name, one in table.items()]
    return "\n".join(["Write at any time, even while the agent works.\n", *lines])


@dataclass(frozen=True)
class _Command:
    summary: str
    run: Callable[[CommandRequest], Awaitable[CommandResponse | str | None]]


COMMANDS = {
    "stop": _Command("ends the turn, and drops the messages that wait", _stop),
    "steer": _Command("TEXT adds to the running turn, without cutting it off", partial(_send, "steer")),
    "queue": _Command("TEXT waits for a turn of its own", partial(_send, "queue")),
    "approve": _Command("lets the tool call that waits run", partial(_answer, True)),
    "deny": _Command("refuses that call; any TEXT tells the agent why", partial(_answer, False)),
    "undo": _Command("takes back the last message and its answer", _undo),
    "new": _Command("stops all work, and starts a new conversation, with any TEXT", _new),
    "compact": _Command("has the conversation so far summarised", _compact),
    "status": _Command("says what the agent is doing", _status),
    "why": _Command("tells the latest turn's story", _why),
    "last": _Command("repeats the latest answer", _last),
    "usage": _Command("counts the tokens used", _usage),
    "help": _Command("lists these commands", _help),
}
