"""Finds the words for a parcel, at the moment when it is to be sent."""

from contextlib import suppress

import msgspec

from actors.models.conversation import Json
from actors.session.log import SessionLog
from gateway.channels.channel import ChannelError, Outgoing
from gateway.channels.deliveries import Delivery
from gateway.plain_text import excerpt
from gateway.story import approval_question, code_block
from persistence.store import Address, Store, UnknownActor

_VERDICTS = {
    "approved": "Approved.",
    "denied": "Denied.",
    "expired": "Nobody approved this in time, so it did not run.",
    "closed": "The turn ended before this was answered, so it did not run.",
}


async def unpack(store: Store, tenant: str, to: str | None, delivery: Delivery) -> Outgoing:
    parcel, at = delivery.parcel, delivery.queued_at
    details: Json = {"tenant": tenant} | (
        {"job": parcel.run.job, "due": parcel.run.due or None} if parcel.run else {}
    )
    if not parcel.turn:
        return Outgoing(
            type="job.notice", at=at, to=to, answer=parcel.reply or "", notice=parcel.notice, details=details
        )
    log = SessionLog(store, Address(tenant, parcel.session or ""))
    with suppress(UnknownActor):
        if parcel.approval and (asked := await log.approval_request(parcel.approval)):
            if parcel.verdict:
                call = code_block(
                    excerpt(f"{asked.name} {msgspec.json.encode(asked.arguments).decode()}", 500)
                )
                return Outgoing(type="approval", at=at, to=to, answer=call, notice=_VERDICTS[parcel.verdict])
            question = approval_question(msgspec.to_builtins(asked))
            return Outgoing(type="approval", at=at, to=to, answer=question, approval=parcel.approval)
        if ended := await log.ending(parcel.turn):
            fields = {key: value for key, value in msgspec.to_builtins(ended).items() if key != "type"}
            return Outgoing(
                type="job.finished" if parcel.run else "turn.ended",
                at=ended.at,
                to=to,
                answer=ended.text,
                notice=ended.notice,
                details={**details, "session": parcel.session, **fields},
            )
    raise ChannelError("its session was erased", final=True)
