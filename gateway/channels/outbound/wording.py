"""Finds the words for a delivery, at the moment when it is to be sent."""

from contextlib import suppress

import msgspec
import trio
from msgspec.structs import replace

from actors.conversation import Json
from actors.session.core.events import Event, FileSent, ModelResponded
from actors.session.log import SessionLog
from gateway.channels.channel import ChannelError, Outgoing
from gateway.channels.outbound.deliveries import Delivery
from gateway.sessions.plain_text import excerpt
from gateway.sessions.remarks import answer_with_remarks
from gateway.sessions.story import approval_question, code_block
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store

ERASED = "its session was erased"
_RESOLUTIONS = {
    "approved": "Approved.",
    "denied": "Denied.",
    "expired": "Nobody approved this in time, so it did not run.",
    "closed": "The turn ended before this was answered, so it did not run.",
}


async def unpack(
    store: Store, tenant: str, to: str | None, delivery: Delivery, *, for_chat: bool
) -> Outgoing:
    request, at = delivery.request, delivery.queued_at
    details: Json = {"tenant": tenant} | (
        {"job": request.run.job, "due": request.run.due or None} if request.run else {}
    )
    notice = "\n\n".join(filter(None, (request.echo, request.notice))) or None
    own_words = Outgoing(
        type="job.notice", at=at, to=to, answer=request.reply or "", notice=notice, details=details
    )
    if not request.session:
        return own_words
    log = SessionLog(store, session := Address(tenant, request.session))
    if request.approval:
        return await _unpack_approval(log, request.approval, request.resolution, own_words)
    with suppress(UnknownActor):
        if not request.turn:
            await store.head(session)
            return own_words
        if request.file:
            match await log.after(request.file - 1, 1):
                case [FileSent(turn=request.turn) as sent]:
                    details = {**details, "session": request.session, **_fields(sent)}
                    return Outgoing(
                        type="file.sent", at=sent.at, to=to, file=sent.attachment, details=details
                    )
        elif request.remark:
            match await log.after(request.remark - 1, 1):
                case [ModelResponded(turn=request.turn, text=text)]:
                    return replace(own_words, answer=text, details={"turn": request.turn})
        elif ended := await log.ending(request.turn):
            with_remarks = request.with_remarks and for_chat
            return Outgoing(
                type="job.finished" if request.run else "turn.ended",
                at=ended.at,
                to=to,
                answer=await answer_with_remarks(log, ended) if with_remarks else ended.text,
                notice=ended.notice,
                details={**details, "session": request.session, **_fields(ended)},
            )
    raise ChannelError(ERASED, final=True)


def _fields(event: Event) -> Json:
    return {key: value for key, value in msgspec.to_builtins(event).items() if key != "type"}


async def _unpack_approval(
    log: SessionLog, approval: str, resolution: str | None, empty: Outgoing
) -> Outgoing:
    asked = None
    with suppress(UnknownActor):
        asked = await log.approval_request(approval)
    if resolution:  # Its buttons must go, even if the session has.
        call = asked and excerpt(f"{asked.name} {msgspec.json.encode(asked.arguments).decode()}", 500)
        return replace(empty, answer=code_block(call) if call else "", notice=_RESOLUTIONS[resolution])
    if not asked:
        raise ChannelError(ERASED, final=True)
    question = await trio.to_thread.run_sync(approval_question, msgspec.to_builtins(asked))
    return replace(empty, answer=question, approval=approval)
