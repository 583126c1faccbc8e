"""Places a request that names no session of ours: in the one that holds its conversation, or in a new one."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from actors.conversation import Content, Item, UserMessage
from actors.session.core.mail import Settings
from actors.session.view.reader import view_after_results, view_message, view_turn
from gateway.http.call import Call
from gateway.http.errors import ApiError
from gateway.protocols import held
from gateway.protocols.conversation import importable, joined, prefix_digests
from gateway.protocols.held import HeldRequest, HeldSession
from gateway.protocols.named_sessions import is_keyed_repeat
from gateway.protocols.placement import Overtaken, Placement, results_mail, stored_setup
from gateway.protocols.recognition import (
    AddsMessage,
    BringsResults,
    ComesTooLate,
    Recogniser,
    Relation,
    Repeats,
)
from gateway.protocols.request import ClientRequest
from gateway.protocols.retries import Attempt, Retries, keyed_message
from gateway.protocols.steers import with_unseen_steers
from gateway.submission import new_message_id
from gateway.tenants.directory import digest_of
from persistence.address import Address

_Post = Callable[[], Awaitable[int]]


async def place_by_history(
    call: Call, request: ClientRequest, attempt: Attempt | None, retries: Retries
) -> Placement:
    previous = (
        await _previous_response(call, request.previous_response) if request.previous_response else None
    )
    system_text = request.conversation.system_text
    if previous and (inherited := await previous[0].system_text_of(previous[1])):
        request, system_text = _with_system_text(request, inherited)
    conversation = request.conversation
    seed = (previous[1].nonce, *map(repr, conversation.results.values())) if previous else ()
    digests = await call.offload(
        prefix_digests, conversation.items, repr((request.agent, request.client_session, *seed))
    )
    fingerprint = attempt.fingerprint if attempt else keyed_message(call.headers) or ""
    # A client that names its conversation may change its system prompt on the way.
    instructions = "" if request.client_session else request.setup.instructions
    opening = await call.offload(held.opening_digest, digests[:2][-1], call.caller.identity, instructions)
    recogniser = Recogniser(
        store=call.store,
        # Under a shared name, the same words may be another conversation's.
        request=replace(request, client_session="") if request.shares_client_session else request,
        digests=digests,
        fingerprint=fingerprint,
        retry=attempt if attempt and retries.may_repeat_something(attempt) else None,
        retries=retries,
    )
    placer = _Placer(call, request, digests[-1], fingerprint, len(system_text))
    if previous:
        relation = await recogniser.after_response(*previous)
    else:
        relation = await recogniser.among_sessions(call.tenant, opening)
    if relation:
        return await placer.in_held_session(relation)
    if previous:
        items = conversation.after(*await previous[0].conversation_until(previous[1])) + conversation.items
    else:
        items = await with_unseen_steers(call.store, call.tenant, conversation.items)
    return await placer.in_new_session(opening, tuple(items), attempt)


async def _previous_response(call: Call, response_id: str) -> tuple[HeldSession, HeldRequest]:
    if found := await held.find_response(call.store, call.tenant, response_id):
        return found
    raise ApiError(400, "previous_response_not_found", "previous_response_id: there is no such response")


def _with_system_text(request: ClientRequest, inherited: str) -> tuple[ClientRequest, str]:
    """Also gives all the system text that it then has. Many clients repeat theirs with each request."""
    own = request.conversation.system_text
    others = f"\n\n{inherited}\n\n".replace(f"\n\n{own}\n\n", "\n\n")
    system_text = (others + own).strip()
    instructions = request.setup.instructions.removesuffix(own).rstrip()
    setup = replace(request.setup, instructions="\n\n".join(filter(None, (instructions, system_text))))
    return replace(request, setup=setup), system_text


class _Placer:
    def __init__(
        self, call: Call, request: ClientRequest, digest: str, fingerprint: str, system_text_length: int
    ) -> None:
        self._call = call
        self._request = request
        self._digest = digest
        self._fingerprint = fingerprint
        self._system_text_length = system_text_length

    async def in_new_session(
        self, opening: str, items: tuple[Item, ...], attempt: Attempt | None
    ) -> Placement:
        call, keyed = self._call, keyed_message(self._call.headers)
        if keyed and call.user:  # Or one user could take the place of another's request.
            keyed += "_" + digest_of(call.caller.identity)[:16]
        address = Address(
            call.tenant, held.SESSION_PREFIX + keyed if keyed else held.new_session_name(opening)
        )
        record, setup_records = self._record(address, 1, keyed or new_message_id())
        if keyed and await is_keyed_repeat(call, address, keyed, attempt):
            return self._placement(address, record, None)
        said = items[-1].content if isinstance(items[-1], UserMessage) else ()
        submission = replace(
            self._request.submission(record.message, said),
            prelude=await call.offload(importable, items[:-1] if said else items),
            setup=record.setup,
            settings=Settings(short_lived=True),
            ephemeral=True,
            records=setup_records | record.records(),
        )
        return self._placement(address, record, partial(call.ingress.post, address, submission))

    async def in_held_session(self, relation: Relation) -> Placement:
        conversation = self._request.conversation
        match relation:
            case Repeats(session, earlier):
                if await self._deserves_another_try(session, earlier):
                    return self._add_message(session, (), None)
                return self._placement(session.address, earlier, None)
            case AddsMessage(session, replaces_turn):
                said = joined(conversation.items[conversation.said_from :])
                return self._add_message(session, said, replaces_turn)
            case BringsResults():
                return await self._add_results(relation)
            case ComesTooLate(session, ended):
                return Placement(
                    address=session.address,
                    response_id=held.response_id(session.address.name, session.latest.number),
                    view=partial(view_turn, self._call.store, session.address, ended.turn, ended.seq - 1),
                )

    async def _deserves_another_try(self, session: HeldSession, earlier: HeldRequest) -> bool:
        if not (self._request.drives_turn and earlier == session.latest):
            return False
        ended = await session.ending_of(earlier)
        return bool(ended and (ended.exit_reason == "provider_error" or ended.source == "caller_gone"))

    def _add_message(self, session: HeldSession, said: Content, replaces_turn: str | None) -> Placement:
        record, setup_records = self._next_record(session)
        submission = replace(
            self._request.submission(record.message, said),
            mode="queue",
            setup=record.setup,
            replaces_turn=replaces_turn,
            records=setup_records | record.records(),
        )
        post = partial(self._call.ingress.post, session.address, submission)
        return self._placement(session.address, record, partial(_post_in_order, session, record, post))

    async def _add_results(self, found: BringsResults) -> Placement:
        session, conversation = found.session, self._request.conversation
        record, setup_records = self._next_record(session)
        record = replace(record, turn=found.turn, last_call=found.last_call)
        mail = await results_mail(session.log, self._request, found.turn, record.message, record.setup)
        post = partial(
            self._call.ingress.post_results,
            session.address,
            replace(mail, history=found.changed_history),
            record.message,
            conversation.images if found.changed_history else conversation.latest_images(),
            setup_records | record.records(),
        )
        return self._placement(session.address, record, partial(_post_in_order, session, record, post))

    def _next_record(self, session: HeldSession) -> tuple[HeldRequest, dict[str, bytes]]:
        number = session.latest.number + 1
        record, setup_records = self._record(session.address, number, f"{held.MAIL_ID_PREFIX}{number}")
        return record, {} if record.setup == session.latest.setup else setup_records

    def _record(self, address: Address, number: int, mail_id: str) -> tuple[HeldRequest, dict[str, bytes]]:
        setup = self._request.setup
        if self._request.drives_turn:
            setup = replace(setup, call_id_prefix=held.call_id_prefix(address.name))
        digest, records = stored_setup(setup)
        record = HeldRequest(
            number=number,
            digest=self._digest,
            fingerprint=self._fingerprint,
            setup=digest,
            system_text_length=self._system_text_length,
            message=mail_id,
        )
        return record, records

    def _placement(self, address: Address, record: HeldRequest, post: _Post | None) -> Placement:
        store = self._call.store
        if record.turn and record.last_call:
            view = partial(view_after_results, store, address, record.turn, record.last_call, post)
        else:
            view = partial(view_message, store, address, record.message, post)
        return Placement(
            address=address,
            response_id=held.response_id(address.name, record.number),
            view=view,
            is_repeat=post is None,
            request_key=record.nonce,
            is_still_worked_on=partial(held.is_still_worked_on, store, address, record.number),
        )


async def _post_in_order(session: HeldSession, record: HeldRequest, post: _Post) -> int:
    """Two requests that race have the same mail id, so the store takes only the first."""
    log_length = await post()
    if await session.request(record.number) != record:
        raise Overtaken
    return log_length
