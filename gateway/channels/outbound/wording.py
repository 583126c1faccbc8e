"""Finds the words for a parcel, at the moment when it is to be sent."""

from contextlib import suppress

import msgspec
from msgspec.structs import replace

from actors.conversation import Json
from actors.session.core.events import ModelResponded
from actors.session.log import SessionLog
from gateway.channels.channel import ChannelError, Outgoing
from gateway.channels.outbound.deliveries import Delivery
from gateway.sessions.plain_text import excerpt
from gateway.sessions.remarks import all_that_was_said
from gateway.sessions.story import approval_question, code_block
from persistence.store import Address, Store, UnknownActor

ERASED = "its session was erased"
_VERDICTS = {
    "approved": "Approved.",
    "denied": "Denied.",
    "expired": "Nobody approved this in time, so it did not run.",
    "closed": "The turn ended before this was answered, so it did not run.",
}


async def unpack(
    store: Store, tenant: str, to: str | None, delivery: Delivery, *, for_chat: bool
) -> Outgoing:
    parcel, at = delivery.parcel, delivery.queued_at
    details: Json = {"tenant": tenant} | (
        {"job": parcel.run.job, "due": parcel.run.due or None} if parcel.run else {}
    )
    own_words = Outgoing(
        type="job.notice", at=at, to=to, answer=parcel.reply or "", notice=parcel.notice, details=details
    )
    if not parcel.session:
        return own_words
    log = SessionLog(store, session := Address(tenant, parcel.session))
    if parcel.approval:
        return await _unpack_approval(log, parcel.approval, parcel.verdict, own_words)
    with suppress(UnknownActor):
        if not parcel.turn:
            await store.head(session)
            return own_words
        if parcel.remark:
            match await log.after(parcel.remark - 1, 1):
                case [ModelResponded(turn=parcel.turn, text=text)]:
                    return replace(own_words, answer=text, details={"turn": parcel.turn})
        elif ended := await log.ending(parcel.turn):
            fields = {key: value for key, value in msgspec.to_builtins(ended).items() if key != "type"}
            with_remarks = parcel.with_remarks and for_chat
            return Outgoing(
                type="job.finished" if parcel.run else "turn.ended",
                at=ended.at,
                to=to,
                answer=await all_that_was_said(log, ended) if with_remarks else ended.text,
                notice=ended.notice,
                details={**details, "session": parcel.session, **fields},
            )
    raise ChannelError(ERASED, final=True)


async def _unpack_approval(log: SessionLog, approval: str, verdict: str | None, empty: Outgoing) -> Outgoing:
    asked = None
    with suppress(UnknownActor):
        asked = await log.approval_request(approval)
    if verdict:  # Its buttons must go, even if the session has.
        call = asked and excerpt(f"{asked.name} {msgspec.json.encode(asked.arguments).decode()}", 500)
        return replace(empty, answer=code_block(call) if call else "", notice=_VERDICTS[verdict])
    if not asked:
        raise ChannelError(ERASED, final=True)
    return replace(empty, answer=approval_question(msgspec.to_builtins(asked)), approval=approval)
