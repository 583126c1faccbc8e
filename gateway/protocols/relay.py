"""Posts a request's message, follows its turn, and stops a turn that its only reader has left."""

from functools import partial
from typing import Protocol

from msgspec.structs import replace

from actors.session.core.mail import Stop
from actors.session.follower import SessionGone
from actors.session.view.fold import NeverApplied
from actors.session.view.parts import EndingPart, Part
from actors.session.view.reader import TurnView, view_message
from gateway.http.call import Call
from gateway.http.errors import ApiError, explain
from gateway.ingress import Submission
from gateway.protocols.errors import final_error
from gateway.protocols.identity import RequestIdentity, is_stateless, noting_refusal
from gateway.protocols.retries import announce_retry, is_retried


class StreamEncoder(Protocol):
    def frames(self, parts: list[Part]) -> bytes: ...

    def error_frame(self, error: ApiError) -> bytes:
        """Ends a stream whose turn cannot be followed to its ending."""


async def stream_answer(
    call: Call, identity: RequestIdentity, submission: Submission, encoder: StreamEncoder
) -> None:
    try:
        await _relay(call, identity, submission, encoder)
    except Exception as error:
        if not (call.responded and (refusal := explain(error))):
            raise
        await call.write(encoder.error_frame(refusal), last=True)


async def wait_for_ending(call: Call, identity: RequestIdentity, submission: Submission) -> EndingPart | None:
    """None if the client has hung up."""
    return await _relay(call, identity, submission, None)


async def _relay(
    call: Call, identity: RequestIdentity, submission: Submission, encoder: StreamEncoder | None
) -> EndingPart | None:
    post = None if identity.is_stored else partial(_post, call, identity, submission)
    try:
        with noting_refusal(identity.retries, identity.attempt), identity.retries.awaiting(identity.message):
            async with view_message(call.store, identity.address, identity.message, post) as view:
                await _follow(call, identity, view, encoder)
    except SessionGone:
        raise final_error(410, "gone", "the session was erased before its answer") from None
    except NeverApplied as dropped:
        raise final_error(409, "message_dropped", str(dropped)) from None
    if view.ending:
        return view.ending
    if is_stateless(call):
        await _abandon(call, identity)
    if call.hung_up:
        return None
    if not call.directory.is_valid(call.caller):
        raise final_error(401, "unauthorized", "the key was revoked, or its tenant erased")
    raise final_error(503, "gateway_shutdown", "the message was accepted, but this node shut down")


async def _post(call: Call, identity: RequestIdentity, submission: Submission) -> int:
    submission = replace(submission, id=identity.message)
    if identity.attempt and not is_stateless(call):
        submission = replace(submission, records={identity.attempt.record: identity.message.encode()})
    return await call.ingress.post(identity.address, submission)


async def _follow(
    call: Call, identity: RequestIdentity, view: TurnView, encoder: StreamEncoder | None
) -> None:
    """Returns before the ending if the client or the daemon goes away."""
    may_be_abandoned = identity.is_stored and is_stateless(call)
    async with call.until_disconnect() as tasks:
        if identity.is_stored:
            tasks.start_soon(announce_retry, call.store, identity.address)
        if encoder:
            await call.start_event_stream()
        ending = None
        while not ending:
            parts = await view.receive()
            ending = view.ending
            if may_be_abandoned and ending and ending.turn.source == "user_stop":
                raise final_error(409, "repeated", "an earlier try of this request was stopped")
            if encoder:
                await call.write(encoder.frames(parts), last=ending is not None)


async def _abandon(call: Call, identity: RequestIdentity) -> None:
    """Stops a turn that nobody else can read, unless the client comes back for it."""
    # An SDK does not retry once it has the headers.
    if identity.attempt and call.hung_up and not call.responded:
        with call.while_served():
            if await is_retried(call.store, identity.address, identity.attempt.next_try_within_s):
                return
    await call.ingress.stop(identity.address, Stop())
