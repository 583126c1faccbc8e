"""Mail that ends a suspended call's wait: an approval's answer, or the result of the caller's own tool."""

import hashlib
from datetime import UTC, datetime

import msgspec

from actors.session.core.mail import (
    ApprovalAnswer,
    CallResult,
    CallResults,
    control_key,
)
from actors.session.core.state import decode_state
from gateway.runtime.controls import post_and_wait
from persistence.actors import Post
from persistence.address import Address
from persistence.store import Store

_encode = msgspec.json.encode


async def answer_approval(
    store: Store, address: Address, answer: ApprovalAnswer, answer_id: str | None
) -> bool:
    """False if the approval is not pending. A delegate's is passed down to it."""
    turn = decode_state((await store.head(address)).state).turn
    for call in turn.calls if turn else ():
        if (
            call.approval
            and call.approval.id == answer.approval
            and call.approval.expires_at > datetime.now(UTC)
        ):
            if call.child:
                if answer_id:  # This session drops it, but will know the id if that comes again.
                    await store.post(address, Post(_encode(answer), control_key(answer_id), control=True))
                return await answer_approval(store, Address(address.tenant, call.child), answer, answer_id)
            return (await post_and_wait(store, address, answer, answer_id)).state != "dropped"
    return False


async def answer_call(store: Store, address: Address, result: CallResult) -> bool:
    """False if the call is not open, or has another result. The same result again adds nothing."""
    name, digest = f"result:{result.call}", hashlib.sha256(_encode(result)).digest()
    turn = decode_state((await store.head(address)).state).turn
    if turn and any(call.id == result.call and call.awaits_caller(datetime.now(UTC)) for call in turn.calls):
        mail = _encode(CallResults(turn.id, (result,)))
        await store.post(address, Post(mail, control_key(name), control=True, records={name: digest}))
    return await store.read_record(address, name) == digest
