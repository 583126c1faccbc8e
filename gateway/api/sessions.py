"""Routes that send to a session, change it and describe it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from actors.conversation import MAX_JSON_DEPTH, Json, ToolSchema, is_too_deep, text_of
from actors.session.bodies import STAND_IN_CHARACTERS
from actors.session.core.events import Origin, ToolRequested
from actors.session.core.mail import (
    Message,
    Mode,
    Outcome,
    Stop,
    decode_item,
    decode_settings,
)
from actors.session.core.state import SessionState, decode_state
from actors.session.log import SessionLog
from gateway.http import json_body
from gateway.http.call import Call
from gateway.http.content import Parts, read_content
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.routes import Routes
from gateway.http.schemas import read_schema
from gateway.http.shapes import MAX_PAGE, Done, Label, NamesQuery
from gateway.http.tool_schemas import MAX_TOOLS, read_tool
from gateway.ingress import Submission, new_message_id
from gateway.sessions.command_syntax import parse_command
from gateway.sessions.commands import CommandResponse, run_command
from gateway.sessions.erasure import Eraser
from persistence.actors import SETTINGS, ActorSummary
from persistence.address import SESSION
from persistence.errors import RateLimited, UnknownActor

MAX_METADATA_BYTES = 64 * 2**10
MAX_TOOLS_BYTES = 2**20

routes = Routes()


class NewMessage(Struct, forbid_unknown_fields=True):
    text: str | None = None
    content: Parts | None = None
    id: Label | None = None
    mode: Mode | None = None
    agent: Label | None = None
    sender: Label | None = None
    metadata: Json | None = None
    schema: Json | None = None


class TypedCommand(Struct, forbid_unknown_fields=True):
    text: str
    id: Label | None = None
    agent: Label | None = None
    sender: Label | None = None


class Accepted(Struct):
    id: str


class Receipt(Outcome, frozen=True, kw_only=True):
    id: str


class PendingMessage(Struct):
    id: str
    text: str
    mode: Mode
    origin: Origin
    sender: str | None


class PendingMessages(Struct):
    messages: list[PendingMessage]


class StopRequest(Struct, forbid_unknown_fields=True):
    keep_pending: bool = False
    turn: Label | None = None


class DeclaredTool(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}$(?!\n)")]
    parameters: Json = {}
    description: str = ""


class SessionChanges(Struct, forbid_unknown_fields=True):
    tools: Annotated[list[DeclaredTool], Meta(max_length=MAX_TOOLS)] | None = None
    agent: Label | None = None
    instructions: str | None = None
    metadata: Json | None = None


class SessionSummary(Struct):
    id: str
    agent: str
    state: Literal["idle", "waiting", "running"]
    busy: bool
    turn: str | None
    pending: int
    approvals: list[str]
    processes: int
    last_seq: int
    created_at: datetime
    updated_at: datetime


class Session(SessionSummary):
    instructions: str
    metadata: Json
    tools: Sequence[ToolSchema]
    calls: list[ToolRequested]
    """Those that wait for the caller to run them."""


class SessionPage(Struct):
    sessions: list[SessionSummary]
    next: str | None


async def _admit_message(call: Call) -> None:
    """Over the tenant's rate, only the repeat of an accepted message is worth decoding."""
    try:
        await call.ingress.check_rate(call.tenant)
    except RateLimited:
        async with call.decoding_budget.spend():
            given = json_body.peek(call.body, "id").get("id", b"")
        with suppress(msgspec.DecodeError, UnicodeDecodeError, UnknownActor):
            if await call.ingress.receipt(call.session, msgspec.json.decode(given, type=Label)):
                return
        raise


@routes.add(
    "POST", "/v1/sessions/{session}/messages", 202, callers="tenant", on_unknown="warn", admit=_admit_message
)
async def post_message(call: Call, body: NewMessage) -> Accepted:
    """Answers once the message is durable. The same `id` again adds nothing."""
    parts = body.text if body.content is None else body.content
    if parts is None or (body.text is not None and body.content is not None):
        raise bad_request("text: give either text or content")
    images: dict[str, bytes] = {}
    submission = Submission(
        id=body.id or new_message_id(),
        content=read_content(parts, "text" if body.content is None else "content", images),
        images=images,
        mode=body.mode,
        agent=body.agent,
        sender=body.sender,
        metadata=_checked(body.metadata or {}),
        schema=None if body.schema is None else read_schema(body.schema, "schema"),
    )
    await call.ingress.post(call.session, submission)
    return Accepted(submission.id)


@routes.add("POST", "/v1/sessions/{session}/commands", callers="tenant", on_unknown="warn")
async def post_command(call: Call, body: TypedCommand) -> CommandResponse:
    """Runs a chat command, such as `/status`. The same `id` again changes nothing more."""
    if not parse_command(body.text):
        raise bad_request("text: must be a command, such as /help")
    typed = Submission(
        id=body.id or new_message_id(), content=(body.text,), agent=body.agent, sender=body.sender
    )
    return await run_command(call.store, call.ingress, call.session, body.text, typed)


@routes.add("GET", "/v1/sessions/{session}/messages", callers="tenant", on_unknown="warn")
async def list_pending_messages(call: Call) -> PendingMessages:
    """The messages that wait in the mailbox, oldest first, each with the start of its text."""
    items = [decode_item(mail.payload) for mail in await call.store.read_mail(call.session)]
    return PendingMessages(
        [
            PendingMessage(m.id, text_of(m.content)[:STAND_IN_CHARACTERS], m.mode, m.origin, m.sender)
            for m in items
            if isinstance(m, Message)
        ]
    )


@routes.add("GET", "/v1/sessions/{session}/messages/{message:path}", callers="tenant", on_unknown="warn")
async def get_receipt(call: Call) -> Receipt:
    """What became of a message."""
    return _receipt(call, await call.ingress.receipt(call.session, call.path["message"]))


@routes.add("DELETE", "/v1/sessions/{session}/messages/{message:path}", callers="tenant", on_unknown="warn")
async def withdraw_message(call: Call) -> Receipt:
    """Withdraws a pending message."""
    receipt = _receipt(call, await call.ingress.withdraw(call.session, call.path["message"]))
    if receipt.state == "applied":
        raise ApiError(409, "already_applied", f"the message was already applied, in turn {receipt.turn}")
    return receipt


@routes.add("POST", "/v1/sessions/{session}/stop", 202, callers="tenant", on_unknown="warn")
async def stop_session(call: Call, body: StopRequest) -> Done:
    """Ends the open turn, and drops the messages accepted before this unless `keep_pending`."""
    await call.ingress.stop(call.session, Stop(body.keep_pending, body.turn))
    return Done()


@routes.add("POST", "/v1/sessions/{session}/undo", callers="tenant", on_unknown="warn")
async def undo_message(call: Call) -> Outcome:
    """Hides the last user message, and all after it, from the model. It is `pending` if no node is free."""
    return await call.ingress.undo(call.session)


@routes.add("PUT", "/v1/sessions/{session}", callers="tenant", on_unknown="warn")
async def configure_session(call: Call, body: SessionChanges) -> Session:
    """Creates or changes a session, from its next turn on. What is left out stays as it is."""
    changes = {
        "instructions": body.instructions,
        "metadata": body.metadata and _checked(body.metadata),
        "tools": None if body.tools is None else _read_tools(body.tools),
    }
    await call.ingress.configure(
        call.session, body.agent, {key: value for key, value in changes.items() if value is not None}
    )
    return await get_session(call)


@routes.add("GET", "/v1/sessions/{session}", callers="tenant", on_unknown="warn")
async def get_session(call: Call) -> Session:
    """A session's state."""
    head = await call.store.head(call.session)
    settings = decode_settings(await call.store.read_record(call.session, SETTINGS))
    return Session(
        **asdict(_summary(head)),
        instructions=settings.instructions,
        metadata=settings.metadata,
        tools=settings.tools,
        calls=await _requested_calls(SessionLog(call.store, call.session), decode_state(head.state)),
    )


@routes.add("DELETE", "/v1/sessions/{session}", callers="tenant", on_unknown="warn")
async def erase_session(call: Call, eraser: Eraser) -> Done:
    """Stops a session and erases it for good."""
    await eraser.erase(call.session)
    return Done()


@routes.add("GET", "/v1/sessions", callers="tenant", on_unknown="warn")
async def list_sessions(call: Call, query: NamesQuery) -> SessionPage:
    """Sessions in order of name. Pass `next` as `after` for the following page."""
    limit = min(query.limit, MAX_PAGE)
    heads = await call.store.heads(call.tenant, SESSION, query.after, limit + 1)
    return SessionPage(
        [_summary(head) for head in heads[:limit]], heads[limit - 1].name if heads[limit:] else None
    )


def _read_tools(declared: list[DeclaredTool]) -> tuple[ToolSchema, ...]:
    tools: dict[str, ToolSchema] = {}
    for index, tool in enumerate(declared):
        if tool.name in tools:
            raise bad_request(f"tools[{index}]: two tools are named {tool.name!r}")
        tools[tool.name] = read_tool(tool.name, tool.description, tool.parameters, f"tools[{index}]")
    if len(msgspec.json.encode(tools)) > MAX_TOOLS_BYTES:
        raise bad_request(f"tools: at most {MAX_TOOLS_BYTES // 2**20} MiB in all")
    return tuple(tools.values())


async def _requested_calls(log: SessionLog, state: SessionState) -> list[ToolRequested]:
    waiting = (
        [call for call in state.turn.calls if call.by_caller and call.suspended_until] if state.turn else []
    )
    return [requested for call in waiting if (requested := await log.tool_request(call.id))]


def _receipt(call: Call, outcome: Outcome | None) -> Receipt:
    if not outcome:
        raise not_found("message")
    return Receipt(id=call.path["message"], **asdict(outcome))


def _summary(head: ActorSummary) -> SessionSummary:
    state = decode_state(head.state)
    turn = state.turn
    busy = head.busy or head.pending > 0
    return SessionSummary(
        id=head.name,
        agent=head.agent,
        state="running" if turn and turn.is_at_work else "waiting" if busy else "idle",
        busy=busy,
        turn=turn.id if turn else None,
        pending=head.pending,
        approvals=state.approvals,
        processes=len(state.processes),
        last_seq=head.last_seq,
        created_at=datetime.fromtimestamp(head.created_ms / 1000, UTC),
        updated_at=datetime.fromtimestamp(head.updated_ms / 1000, UTC),
    )


def _checked(metadata: Json) -> Json:
    if len(msgspec.json.encode(metadata)) > MAX_METADATA_BYTES or is_too_deep(metadata):
        raise bad_request(f"metadata: at most {MAX_METADATA_BYTES // 1024} KiB, nested {MAX_JSON_DEPTH} deep")
    return metadata
