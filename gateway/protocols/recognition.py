"""Tells how a request that brings its whole history relates to the sessions that we hold. It writes nothing.

A session goes on only with a request that continues its latest one. A subagent, a request for a title or a
compacted history so gets a session of its own, and a miss costs storage but never gives a wrong prompt.
"""

import time
from contextlib import aclosing
from dataclasses import dataclass

from msgspec.structs import replace

from actors.conversation import AssistantMessage, Item
from actors.offload import offload
from actors.session.core.events import TurnEnded, TurnRolledBack
from actors.session.view.parts import EndingPart
from actors.text import without_spaces
from gateway.protocols import held
from gateway.protocols.conversation import importable
from gateway.protocols.held import HeldRequest, HeldSession
from gateway.protocols.placement import awaited_calls, require_all_results
from gateway.protocols.request import ClientRequest
from gateway.protocols.retries import Attempt, Retries
from gateway.protocols.steers import with_unseen_steers
from persistence.store import Store

TERMINATION_REPEATED_FOR_S = 60
MAX_SIDE_REQUESTS = 8
"""In a row. After more, the conversation goes on in a new session."""


@dataclass(frozen=True)
class Repeats:
    session: HeldSession
    earlier: HeldRequest


@dataclass(frozen=True)
class AddsMessage:
    session: HeldSession
    replaces_turn: str | None = None


@dataclass(frozen=True)
class BringsResults:
    session: HeldSession
    turn: str
    last_call: str
    changed_history: tuple[Item, ...] | None = None


@dataclass(frozen=True)
class ComesTooLate:
    """Its results are for a turn that was stopped meanwhile, and must not start that again."""

    session: HeldSession
    ended: TurnEnded


Relation = Repeats | AddsMessage | BringsResults | ComesTooLate


@dataclass(frozen=True, kw_only=True)
class Recogniser:
    store: Store
    request: ClientRequest
    digests: list[str]
    """Of each prefix of its conversation."""
    fingerprint: str
    retry: Attempt | None
    """Set if its client says that it has sent it before."""
    retries: Retries

    async def among_sessions(self, tenant: str, opening: str) -> Relation | None:
        conversation = self.request.conversation
        if not (conversation.said_from or self.retry or self.request.drives_turn):
            return None
        repeat = None
        async with aclosing(held.candidates(self.store, tenant, conversation.items, opening)) as candidates:
            async for session in candidates:
                if await self._repeats(session, session.latest):
                    repeat = Repeats(session, session.latest)
                    # Of identical requests, a retry is likelier that of one whose answer nobody waits for.
                    if not self.retries.is_awaited(session.latest.nonce):
                        break
                elif not repeat and (relation := await self._continues(session)):
                    return relation
        return repeat

    async def after_response(self, session: HeldSession, previous: HeldRequest) -> Relation | None:
        """For a request that names the response before it, and has only what is new."""
        conversation = self.request.conversation
        if previous.number < session.latest.number:
            following = await session.request(previous.number + 1)
            return (
                Repeats(session, following) if following and await self._repeats(session, following) else None
            )
        if conversation.said_from:
            return None  # It brings replies that are not ours.
        turn, awaited = await awaited_calls(self.store, session.address)
        if turn and awaited:
            require_all_results(conversation, awaited)
            return BringsResults(session, turn, awaited[-1])
        return await self._too_late(session) if conversation.results else AddsMessage(session)

    async def _repeats(self, session: HeldSession, earlier: HeldRequest) -> bool:
        """The same words may also be another run's, unless something in the request is its own."""
        if earlier.digest != self.digests[-1]:
            return False
        if self.request.conversation.results and earlier.number > 1:
            return True
        if self.request.client_session:
            setup = await session.log.caller_setup(earlier.setup)
            return replace(setup, call_id_prefix="") == self.request.setup
        if self.fingerprint and earlier.fingerprint == self.fingerprint:
            is_keyed = self.fingerprint.startswith("k_")
            if (is_keyed and earlier.number > 1) or (self.retry and earlier.at >= self.retry.first_try_since):
                return True
        if not self.request.drives_turn or time.time() - earlier.at > TERMINATION_REPEATED_FOR_S:
            return False
        ended = await session.ending_of(earlier)
        return bool(ended and ended.termination)

    async def _continues(self, session: HeldSession) -> Relation | None:
        latest = session.latest
        if self.request.conversation.results and (relation := await self._brings_results(session)):
            return relation
        if await self._follows(session, latest):
            return AddsMessage(session)
        return await self._follows_all_but_last_turn(session) if self.request.client_session else None

    async def _follows_all_but_last_turn(self, session: HeldSession) -> AddsMessage | None:
        """A side request, such as for a suggestion, is a turn that the client's next message leaves out."""
        latest = session.latest
        if latest.last_call or not (aside := await session.ending_of(latest)):
            return None
        for number in range(latest.number - 1, 0, -1)[:MAX_SIDE_REQUESTS]:
            if not (earlier := await session.request(number)):
                break
            if await self._follows(session, earlier):
                return AddsMessage(session, replaces_turn=aside.turn)
            if not await _was_taken_back(session, earlier):
                break
        return None

    async def _follows(self, session: HeldSession, earlier: HeldRequest) -> bool:
        """Whether this is that request, then the answer that it got, then new messages."""
        items, said_from = self.request.conversation.items, self.request.conversation.said_from
        if earlier.digest not in self.digests[max(0, said_from - 1) : -1]:
            return False
        echo = items[self.digests.index(earlier.digest)]
        response = await session.response_to(earlier)
        if said_from == len(items) or not isinstance(response.last, EndingPart):
            return False
        ended = response.last.turn
        heard = without_spaces(echo.text) if isinstance(echo, AssistantMessage) else ""
        heard = heard.removesuffix(without_spaces(ended.notice or ""))
        if ended.status == "interrupted":  # The client has only what came before it hung up.
            return without_spaces(response.streamed_text).startswith(heard)
        answers = without_spaces(response.text), without_spaces(response.streamed_text)
        if self.request.client_session and all(answers):
            return heard.endswith(answers)  # Before it may stand what a retry of the model replaced.
        return heard in answers

    async def _brings_results(self, session: HeldSession) -> Relation | None:
        conversation = self.request.conversation
        if session.latest.last_call in conversation.results:
            return None  # Another request has brought them.
        turn, awaited = await awaited_calls(self.store, session.address)
        if not turn or conversation.results.keys().isdisjoint(awaited):
            return await self._too_late(session)
        require_all_results(conversation, awaited)
        before_reply = conversation.said_from - 1
        if session.latest.digest == self.digests[before_reply]:
            return BringsResults(session, turn, awaited[-1])
        answered = conversation.items[: conversation.said_from]
        history = await with_unseen_steers(self.store, session.address.tenant, answered)
        return BringsResults(session, turn, awaited[-1], await offload(importable, history[:-1]))

    async def _too_late(self, session: HeldSession) -> ComesTooLate | None:
        conversation = self.request.conversation
        if conversation.said_from < len(conversation.items) and not self.request.adds_no_words:
            return None
        requested = await session.log.tool_request(next(iter(conversation.results)))
        ended = await session.log.ending(requested.turn) if requested else None
        return ComesTooLate(session, ended) if ended and ended.source not in (None, "caller_gone") else None


async def _was_taken_back(session: HeldSession, request: HeldRequest) -> bool:
    """The request after it would have done so, as the first thing after its turn."""
    if not (ended := await session.ending_of(request)):
        return False
    following = await session.log.after(ended.seq, 1)
    return any(isinstance(event, TurnRolledBack) and event.hidden_turn == ended.turn for event in following)
