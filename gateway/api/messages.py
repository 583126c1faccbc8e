"""Routes that send to a session, and take back what was sent."""

from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from actors.conversation import Json, text_of
from actors.session.bodies import STAND_IN_CHARACTERS
from actors.session.core.events import Origin
from actors.session.core.mail import Message, Mode, Outcome, Stop, decode_item
from gateway.http import json_body
from gateway.http.call import Call
from gateway.http.content import Parts, read_content
from gateway.http.errors import ApiError, bad_request, not_found
from gateway.http.metadata import checked_metadata
from gateway.http.routes import Routes
from gateway.http.schemas import read_schema
from gateway.http.shapes import Done, Label
from gateway.sessions.command_syntax import parse_command
from gateway.sessions.commands import CommandResponse, run_command
from gateway.sessions.editing import edit, regenerate
from gateway.sessions.withdrawal import withdraw
from gateway.submission import Submission, new_message_id
from persistence.errors import RateLimited, UnknownActor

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
    replaces: Label | None = None
    files: tuple[Label, ...] = ()


class Regeneration(Struct):
    id: Label | None = None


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


def _read_message(body: NewMessage) -> Submission:
    parts = body.text if body.content is None else body.content
    if (parts is None and not body.files) or (body.text is not None and body.content is not None):
        raise bad_request("text: give either text or content")
    images: dict[str, bytes] = {}
    field = "text" if body.content is None else "content"
    return Submission(
        id=body.id or new_message_id(),
        content=read_content(parts or "", field, images, may_be_empty=bool(body.files)),
        images=images,
        files=body.files,
        mode=body.mode,
        agent=body.agent,
        sender=body.sender,
        metadata=checked_metadata(body.metadata or {}),
        schema=None if body.schema is None else read_schema(body.schema, "schema"),
    )


async def _admit_message(call: Call) -> None:
    """Over the tenant's rate, only the repeat of an accepted message is worth decoding."""
    try:
        await call.ingress.check_rate(call.tenant)
    except RateLimited:
        given = await call.decode(lambda: json_body.peek(call.body, "id").get("id", b""))
        with suppress(msgspec.DecodeError, UnicodeDecodeError, UnknownActor):
            if await call.ingress.receipt(call.session, msgspec.json.decode(given, type=Label)):
                return
        raise


@routes.add(
    "POST",
    "/v1/sessions/{session}/messages",
    202,
    callers="user",
    on_unknown="warn",
    admit=_admit_message,
    opens_session=True,
)
async def post_message(call: Call, body: NewMessage) -> Accepted:
    """Answers once the message is durable. The same `id` again adds nothing."""
    submission = await call.offload(_read_message, body)
    if body.replaces:
        await edit(call.store, call.ingress, call.session, body.replaces, submission)
    else:
        await call.ingress.post(call.session, submission)
    return Accepted(submission.id)


@routes.add("POST", "/v1/sessions/{session}/regenerate", 202, callers="user")
async def regenerate_answer(call: Call, body: Regeneration) -> Accepted:
    """Hides the answer to the last user message, and answers that again. The same `id` again adds nothing."""
    accepted = Accepted(body.id or new_message_id())
    await regenerate(call.store, call.ingress, call.session, accepted.id)
    return accepted


@routes.add("POST", "/v1/sessions/{session}/commands", callers="user", on_unknown="warn")
async def post_command(call: Call, body: TypedCommand) -> CommandResponse:
    """Runs a chat command, such as `/status`. The same `id` again changes nothing more."""
    if not parse_command(body.text):
        raise bad_request("text: must be a command, such as /help")
    typed = Submission(
        id=body.id or new_message_id(), content=(body.text,), agent=body.agent, sender=body.sender
    )
    return await run_command(call.store, call.ingress, call.session, body.text, typed)


@routes.add("GET", "/v1/sessions/{session}/messages", callers="user", on_unknown="warn")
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


@routes.add("GET", "/v1/sessions/{session}/messages/{message:path}", callers="user", on_unknown="warn")
async def get_receipt(call: Call) -> Receipt:
    """What became of a message."""
    return _receipt(call, await call.ingress.receipt(call.session, call.path["message"]))


@routes.add("DELETE", "/v1/sessions/{session}/messages/{message:path}", callers="user", on_unknown="warn")
async def withdraw_message(call: Call) -> Receipt:
    """Withdraws a pending message."""
    receipt = _receipt(call, await withdraw(call.store, call.session, call.path["message"]))
    if receipt.state == "applied":
        raise ApiError(409, "already_applied", f"the message was already applied, in turn {receipt.turn}")
    return receipt


@routes.add("POST", "/v1/sessions/{session}/stop", 202, callers="user", on_unknown="warn")
async def stop_session(call: Call, body: StopRequest) -> Done:
    """Ends the open turn, and drops the messages accepted before this unless `keep_pending`."""
    await call.ingress.stop(call.session, Stop(body.keep_pending, body.turn))
    return Done()


@routes.add("POST", "/v1/sessions/{session}/undo", callers="user", on_unknown="warn")
async def undo_message(call: Call) -> Outcome:
    """Hides the last user message, and all after it, from the model. It is `pending` if no node is free."""
    return await call.ingress.undo(call.session)


def _receipt(call: Call, outcome: Outcome | None) -> Receipt:
    if not outcome:
        raise not_found("message")
    return Receipt(id=call.path["message"], **asdict(outcome))
