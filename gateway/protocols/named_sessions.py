"""Places a request that has `X-Session-Id`. Our history is the truth, so only its end is taken."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from actors.session.core.mail import CallerSetup
from actors.session.log import SessionLog
from actors.session.view.reader import view_after_results, view_message
from gateway.http.call import Call
from gateway.protocols.errors import final_error
from gateway.protocols.placement import (
    Placement,
    awaited_calls,
    require_all_results,
    results_mail,
    said_after,
    stored_setup,
)
from gateway.protocols.request import ClientRequest
from gateway.protocols.retries import Attempt, Retries, keyed_message
from gateway.submission import new_message_id
from persistence.address import Address
from persistence.errors import UnknownActor


async def place_in_named_session(
    call: Call, request: ClientRequest, attempt: Attempt | None, retries: Retries
) -> Placement:
    address, conversation = call.session_named(call.headers["x-session-id"]), request.conversation
    setup, records = stored_setup(request.setup if request.setup.tools else CallerSetup())
    if conversation.results and (placement := await _place_results(call, address, request, setup, records)):
        return placement
    if not (said := conversation.new_message):
        raise final_error(409, "call_closed", "the session does not wait for these results")
    message, is_repeat = await identify_message(call, address, attempt, retries)
    if attempt:
        records[attempt.record] = message.encode()
    submission = replace(request.submission(message, said), setup=setup, records=records)
    post = None if is_repeat else partial(call.ingress.post, address, submission)
    view = partial(view_message, call.store, address, message, post)
    return Placement(
        address=address, response_id=message, view=view, is_repeat=is_repeat, request_key=message
    )


async def identify_message(
    call: Call, address: Address, attempt: Attempt | None, retries: Retries
) -> tuple[str, bool]:
    """Its id, and whether an earlier try of this request has stored it."""
    if message := keyed_message(call.headers):
        return message, await is_keyed_repeat(call, address, message, attempt)
    if not attempt:
        return new_message_id(), False
    original = await retries.original(call.store, address, attempt)
    return original or attempt.new_message_id(), original is not None


async def is_keyed_repeat(call: Call, address: Address, message: str, attempt: Attempt | None) -> bool:
    known = None
    with suppress(UnknownActor):
        known = await call.ingress.receipt(address, message)
    if known and attempt and attempt.retries:
        return True
    if known and known.state != "pending":
        raise final_error(409, "repeated", f"this Idempotency-Key's message was already {known.state}")
    return False


async def _place_results(
    call: Call, address: Address, request: ClientRequest, setup: str, records: dict[str, bytes]
) -> Placement | None:
    """None if they are neither awaited nor a repeat, as when they only stand before a new message."""
    conversation = request.conversation
    mail_id, log = "results-" + min(conversation.results), SessionLog(call.store, address)
    try:
        is_repeat = await call.ingress.receipt(address, mail_id) is not None
    except UnknownActor:
        return None
    turn, awaited = await awaited_calls(call.store, address)
    if turn and not is_repeat and not conversation.results.keys().isdisjoint(awaited):
        require_all_results(conversation, awaited)
        mail = await results_mail(log, request, turn, mail_id, setup)
        post = partial(call.ingress.post_results, address, mail, mail_id, conversation.images, records)
        view = partial(view_after_results, call.store, address, turn, awaited[-1], post)
        return Placement(address=address, response_id=mail_id, view=view)
    requested = [found for one in conversation.results if (found := await log.tool_request(one))]
    says_more = conversation.said_from < len(conversation.items)
    if not (is_repeat and requested) or (
        says_more and not await call.ingress.receipt(address, said_after(mail_id))
    ):
        return None
    last = max(requested, key=lambda one: one.seq)
    view = partial(view_after_results, call.store, address, last.turn, last.call)
    return Placement(address=address, response_id=mail_id, view=view, is_repeat=True)
