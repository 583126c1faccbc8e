"""What a session remembers of the requests that its client has made, and how such a session is found.

A client sends its whole history each time. A session's name begins with a digest of how its conversation
opens, so a listing finds the candidates, and the record of each one's latest request tells which it is.
The ids of the calls that we hand out hold the session's name too.
"""

import hashlib
import secrets
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from actors.conversation import AssistantMessage, Item
from actors.session.core.events import TurnEnded
from actors.session.core.mail import SESSION_NAME, decode_outcome, receipt_key
from actors.session.core.state import SessionState
from actors.session.history import History
from actors.session.log import SessionLog
from actors.session.view.fold import TurnFold
from actors.session.view.parts import EndingPart
from actors.session.view.reader import start_of_turn
from gateway.protocols.errors import final_error
from gateway.protocols.response import WholeResponse, until_last
from persistence.address import SESSION, Address
from persistence.errors import ObjectsUnavailable, UnknownActor
from persistence.store import Store

SESSION_PREFIX = "completion-"
MAX_CANDIDATES = 64
MAIL_ID_PREFIX = "request-"
_CALL_ID_PREFIX = "tk"
_CALL_ID_SUFFIX_LENGTH = 8
_LATEST = "request:latest"


class HeldRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is stored in the same step as the request's mail."""

    number: int
    digest: str
    """Of the whole conversation that the request had."""
    nonce: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    """Tells the request that took this number from another that raced for it."""
    at: float = msgspec.field(default_factory=time.time)
    fingerprint: str = ""
    """Of its bytes, if its client marks retries or gave an `Idempotency-Key`."""
    setup: str = ""
    system_text_length: int = 0
    """How much of the end of its setup's instructions is `Conversation.system_text`."""
    message: str
    """The id of its mail."""
    turn: str | None = None
    last_call: str | None = None
    """These two are set if it brought results."""

    def records(self) -> dict[str, bytes]:
        return dict.fromkeys((_LATEST, _record_of(self.number)), msgspec.json.encode(self))


class HeldSession:
    def __init__(self, store: Store, address: Address, latest: HeldRequest) -> None:
        self.address = address
        self.latest = latest
        self.log = SessionLog(store, address)
        self._store = store

    async def request(self, number: int) -> HeldRequest | None:
        stored = await self._store.read_record(self.address, _record_of(number))
        return msgspec.json.decode(stored, type=HeldRequest) if stored else None

    async def system_text_of(self, request: HeldRequest) -> str:
        if not request.system_text_length:
            return ""
        return (await self.log.caller_setup(request.setup)).instructions[-request.system_text_length :]

    async def turn_of(self, request: HeldRequest) -> str | None:
        """None while its message waits, or if that was dropped."""
        if request.turn:
            return request.turn
        receipt = await self._store.read_receipt(self.address, receipt_key(request.message))
        return decode_outcome(receipt or b"").turn

    async def ending_of(self, request: HeldRequest) -> TurnEnded | None:
        return await self.log.ending(turn) if (turn := await self.turn_of(request)) else None

    async def conversation_until(self, request: HeldRequest) -> tuple[Sequence[Item], Mapping[str, bytes]]:
        """As the model saw it once it had given the response to that request, with its images."""
        last = (await self.response_to(request)).last
        if not last:
            raise final_error(409, "busy", "previous_response_id: that response is not finished")
        event = last.turn if isinstance(last, EndingPart) else last.calls[-1]
        await (history := History(self.log)).catch_up(lambda: SessionState(event.seq, event.at))
        prompt = await history.prompt("", (), None, "")
        return prompt.items, prompt.images

    async def response_to(self, request: HeldRequest) -> WholeResponse:
        """As far as the log has it."""
        response = WholeResponse()
        if not (turn := await self.turn_of(request)):
            return response
        requested = request.last_call and await self.log.tool_request(request.last_call)
        seq = requested.seq if requested else await start_of_turn(self._store, self.address, turn)
        fold = TurnFold(turn=turn)
        while not response.last and (events := await self.log.after(seq)):
            response.take(until_last(fold.take(events))[0])
            seq = events[-1].seq
        return response


def opening_digest(*features: str) -> str:
    return hashlib.sha256(repr(features).encode()).hexdigest()[:12]


def new_session_name(opening: str) -> str:
    """The newest sorts first."""
    return f"{SESSION_PREFIX}{opening}{2**44 - time.time_ns() // 10**6:011x}{secrets.token_hex(3)}"


def call_id_prefix(session: str) -> str:
    return _CALL_ID_PREFIX + session.removeprefix(SESSION_PREFIX)


def response_id(session: str, number: int) -> str:
    return f"{session.removeprefix(SESSION_PREFIX)}-{number}"


async def find_response(store: Store, tenant: str, given: str) -> tuple[HeldSession, HeldRequest] | None:
    name, _, number = given.rpartition("-")
    if number.isascii() and number.isdigit() and len(number) < 10:
        session = await find_session(store, tenant, SESSION_PREFIX + name)
        if session and (request := await session.request(int(number))):
            return session, request
    return None


async def candidates(
    store: Store, tenant: str, items: Sequence[Item], opening: str
) -> AsyncGenerator[HeldSession, None]:
    """The session that handed out the last call, then the newest with that opening."""
    by_call = _session_of_last_call(items)
    if by_call and (session := await find_session(store, tenant, by_call)):
        yield session
    prefix = SESSION_PREFIX + opening
    for head in await store.heads(tenant, SESSION, prefix, MAX_CANDIDATES):
        if not head.name.startswith(prefix):
            return
        try:
            session = await find_session(store, tenant, head.name) if head.name != by_call else None
        except ObjectsUnavailable:
            continue  # It may be anyone's. The request has its whole history, so a new session serves it too.
        if session:
            yield session


async def is_still_worked_on(store: Store, address: Address, number: int) -> bool:
    """Whether the model is at work for that request. A turn that waits for the caller costs nothing."""
    session = await find_session(store, address.tenant, address.name)
    if not session or session.latest.number != number:
        return False
    return not (await session.response_to(session.latest)).last


def _session_of_last_call(items: Sequence[Item]) -> str | None:
    replies = (item for item in reversed(items) if isinstance(item, AssistantMessage) and item.calls)
    return session_of_call(reply.calls[-1].id) if (reply := next(replies, None)) else None


def session_of_call(call: str) -> str | None:
    if call.startswith(_CALL_ID_PREFIX):
        return SESSION_PREFIX + call[len(_CALL_ID_PREFIX) : -_CALL_ID_SUFFIX_LENGTH]
    return None


async def find_session(store: Store, tenant: str, name: str) -> HeldSession | None:
    with suppress(UnknownActor):
        if SESSION_NAME.fullmatch(name) and (
            stored := await store.read_record(Address(tenant, name), _LATEST)
        ):
            return HeldSession(store, Address(tenant, name), msgspec.json.decode(stored, type=HeldRequest))
    return None


def _record_of(number: int) -> str:
    return f"request:{number}"
