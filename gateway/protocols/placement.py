"""Where a request goes: the mail that it becomes, and the part of a turn that answers it."""

import hashlib
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass

import msgspec

from actors.conversation import Json
from actors.session.core.events import MessageApplied, TurnStarted
from actors.session.core.mail import CallerSetup, CallResults, Message
from actors.session.core.state import decode_state
from actors.session.log import END, SessionLog, setup_record
from actors.session.view.reader import TurnView
from gateway.http.errors import bad_request
from gateway.protocols.conversation import Conversation, joined
from gateway.protocols.request import ClientRequest
from persistence.actors import Actors
from persistence.address import Address


class Overtaken(Exception):
    """Another request went on with that session first. Nothing of this one was stored."""


@dataclass(frozen=True, kw_only=True)
class Placement:
    address: Address
    response_id: str
    view: Callable[[], AbstractAsyncContextManager[TurnView]]
    """Entering it posts the request's mail, unless an earlier try of the request has."""
    is_repeat: bool = False
    request_key: str = ""
    """The same for all tries of one request."""
    is_still_worked_on: Callable[[], Awaitable[bool]] | None = None
    """For a session that only its client reads: whether its turn still works for this request."""


def stored_setup(setup: CallerSetup) -> tuple[str, dict[str, bytes]]:
    """Its digest, and the record to post with the first mail that names that."""
    if setup == CallerSetup():
        return "", {}
    encoded = msgspec.json.encode(setup)
    digest = hashlib.sha256(encoded).hexdigest()[:20]
    return digest, {setup_record(digest): encoded}


async def results_mail(
    log: SessionLog, request: ClientRequest, turn: str, mail_id: str, setup: str
) -> CallResults:
    conversation = request.conversation
    said = joined(conversation.items[conversation.said_from :])
    is_new = request.schema is not None and request.schema != await _schema_of_open_turn(log)
    schema = request.schema if is_new else None
    then = Message(said_after(mail_id), said, "steer", schema=schema) if said or is_new else None
    return CallResults(turn, tuple(conversation.results.values()), setup, then=then)


async def _schema_of_open_turn(log: SessionLog) -> Json | None:
    async with aclosing(log.before(END)) as newest_first:
        async for event in newest_first:
            if isinstance(event, TurnStarted):
                break
            if isinstance(event, MessageApplied) and event.schema is not None:
                return event.schema
    return None


async def awaited_calls(store: Actors, address: Address) -> tuple[str | None, list[str]]:
    """The open turn, and the calls that it waits for the caller to run."""
    turn = decode_state((await store.head(address)).state).turn
    return (turn.id, [call.id for call in turn.calls if call.by_caller]) if turn else (None, [])


def require_all_results(conversation: Conversation, awaited: list[str]) -> None:
    for call in conversation.results.keys() - awaited:
        raise bad_request(f"there is a result for {call[:100]!r}, which is no open call")
    for call in awaited - conversation.results.keys():
        raise bad_request(f"the tool call {call!r} needs a result")


def said_after(mail_id: str) -> str:
    return f"{mail_id}-then"
