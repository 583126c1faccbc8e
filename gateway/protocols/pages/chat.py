"""A page's session: what a request adds to it, if anything, and which replies answer the request."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

from msgspec.structs import replace

from actors.session.core import events
from actors.session.core.mail import ApprovalAnswer, CallerSetup, CallResult
from actors.session.core.state import Turn, decode_state
from actors.session.log import SessionLog
from actors.session.transcript import Entry, users_message
from gateway.http.call import Call
from gateway.http.errors import ApiError
from gateway.ingress import UnusableAgent
from gateway.protocols.pages.attachments import read_message
from gateway.protocols.pages.parts import Called, UsersMessage, message_of
from gateway.protocols.pages.said import PagesMessage, Said
from gateway.protocols.pages.transcript import newest_turns, pending_messages
from gateway.protocols.placement import stored_setup
from gateway.sessions.editing import NoSuchMessage, said_again
from gateway.submission import Submission
from persistence.actors import ActorSummary
from persistence.address import Address
from persistence.errors import ActorBusy, OtherAgent, UnknownActor

MAX_UNSENT_MESSAGES = 8


@dataclass
class Plan:
    """What a stream does once it listens to the session, so that it misses no live output."""

    messages: Sequence[str]
    """It follows the replies to these."""
    after: int | None = None
    """Where in the log they begin, if that is known."""
    submission: Submission | None = None
    results: Sequence[CallResult] = ()
    approvals: Sequence[ApprovalAnswer] = ()
    last_call: str | None = None
    """The page has the reply as far as this."""


@dataclass
class Chat:
    call: Call
    address: Address
    agent: str
    head: ActorSummary | None
    """None for a new session. Nothing is then read, since another person may begin it meanwhile."""
    log: SessionLog = field(init=False)

    def __post_init__(self) -> None:
        self.log = SessionLog(self.call.store, self.address)

    @classmethod
    async def open(cls, call: Call, name: str) -> Self:
        address, agent, head = call.session_named(name), call.path["agent"], None
        try:
            call.ingress.require_agent(call.tenant, agent)
        except UnusableAgent as error:
            if error.exists:
                raise
            raise ApiError(404, "not_found", str(error)) from None
        with suppress(UnknownActor):
            head = await call.store.head(address)
        await call.require_own_or_new(address)
        if head and head.agent != agent:
            raise OtherAgent(head.agent)
        return cls(call, address, agent, head)

    @property
    def turn(self) -> Turn | None:
        return decode_state(self.head.state).turn if self.head else None

    async def has_accepted(self, message: str) -> bool:
        return bool(self.head and await self.call.ingress.receipt(self.address, message))

    async def find(self, message: str) -> Entry | None:
        """A user's message in the transcript. Only a fork has some without a receipt."""
        if not self.head:
            return None
        is_fork = any(isinstance(first, events.HistoryImported) for first in await self.log.after(0, 1))
        return await users_message(self.log, message) if is_fork or await self.has_accepted(message) else None

    async def knows(self, message: str) -> bool:
        return await self.has_accepted(message) or await self.find(message) is not None

    async def with_unsent(self, said: Said, earlier: Iterable[PagesMessage]) -> Said:
        """Joins the user's messages just before it that never arrived. `earlier` is newest first.

        Their files are left out: one that was refused would have every later message refused too.
        """
        for message in islice(earlier, MAX_UNSENT_MESSAGES):
            if message.role != "user" or await self.knows(message.id):
                break
            said = dataclasses.replace(said, parts=[message.text, *said.parts])
        return said

    async def earlier_try(self, said: Said) -> Plan | None:
        if self.head and said.request:
            message = await self.call.store.read_record(self.address, _request_record(said))
            return Plan([message.decode()]) if message else None
        return None

    async def send(self, said: Said) -> Plan:
        if await self.has_accepted(said.id):
            return Plan([said.id])
        return self._post(said, replace(await read_message(self.call, said.parts), id=said.id))

    async def edit(self, said: Said, replaces: str) -> Plan:
        """It may have another id than the message that it replaces."""
        is_renamed = said.id != replaces
        if is_renamed and await self.has_accepted(said.id):
            return Plan([said.id])
        if not ((old := await self.find(replaces)) and self.head):
            raise gone(replaces)
        name = f"edit-{said.digest}-"
        if (receipt := _receipt_of(old)).startswith(name) and await self._is_last(old):
            return Plan([receipt])
        receipt = said.id if is_renamed else f"{name}{self.head.last_seq}"
        if repeat := await self._unless_idle(receipt):
            return repeat
        new = await read_message(self.call, said.parts)
        return self._post(said, replace(new, id=receipt, replaces_from=old.event.seq))

    async def regenerate(self, said: Said, old: Entry | None) -> Plan:
        """If the page has changed the message in its own list, this is an edit.

        While the message is being answered, a page that asks again has only lost its stream.
        """
        if not self.head:
            return await self.send(said)
        if not old:
            outcome = await self.call.ingress.receipt(self.address, said.id)
            if not (outcome and outcome.state == "applied"):
                return await self.send(said)
            if not (old := await self.find(said.id)):  # It may have been applied just now.
                raise gone(said.id)
        if (ours := UsersMessage.of(old)) and said.rewords(ours):
            return await self.edit(said, said.id)
        is_at_work = self.turn and old.event.seq > self.turn.first_seq
        if (is_at_work or old.event.seq > self.head.last_seq) and await self._is_last(old):
            return Plan([_receipt_of(old)])
        receipt = f"again-{self.head.last_seq}"
        return await self._unless_idle(receipt) or self._post(said, said_again(old, receipt))

    async def resume(self, last_call: str | None = None) -> Plan | None:
        """The open reply, and those to the messages that wait. `last_call` counts if it is the former's."""
        if not (self.head and (self.head.busy or self.head.pending)):
            return None
        messages = [message.id for message in await pending_messages(self.call.store, self.address)]
        plan, head = Plan(messages, self.head.last_seq), await self.call.store.head(self.address)
        if head.busy:
            async with aclosing(newest_turns(self.log, head.last_seq + 1)) as turns:
                for reply in (await anext(turns, []))[-1:]:
                    plan = Plan([message_of(reply.reply), *messages], min(self.head.last_seq, reply.seq - 1))
                    if any(isinstance(part, Called) and part.call == last_call for part in reply.parts):
                        return Plan(plan.messages[:1], plan.after, last_call=last_call)
        return plan if plan.messages else None

    def with_answers(self, plan: Plan, results: Iterable[CallResult], verdicts: Mapping[str, bool]) -> Plan:
        """Of all the results and approvals in a page's history, those that the turn waits for."""
        calls = self.turn.calls if self.turn else ()
        awaited = {call.id for call in calls if call.by_caller}
        plan.results = [result for result in results if result.call in awaited]
        asked = [call.approval.id for call in calls if call.approval]
        plan.approvals = [ApprovalAnswer(one, verdicts[one]) for one in asked if one in verdicts]
        return plan

    async def _is_last(self, entry: Entry) -> bool:
        last = await users_message(self.log)
        return last is not None and last.event.seq == entry.event.seq

    async def _unless_idle(self, receipt: str) -> Plan | None:
        """A receipt is named for the log's length, so that all tries of one change agree on it."""
        if await self.has_accepted(receipt):
            return Plan([receipt])
        if self.head and (self.head.busy or self.head.pending):
            raise ActorBusy
        return None

    def _post(self, said: Said, submission: Submission) -> Plan:
        self.call.ingress.require_declarable(self.call.tenant, self.agent, said.tools)
        setup, records = stored_setup(CallerSetup(tools=tuple(said.tools)))
        if said.request:
            records[_request_record(said)] = submission.id.encode()
        whole = replace(
            submission,
            agent=self.agent,
            known_as=said.id,
            context=said.context or submission.context,
            setup=setup,
            records={**submission.records, **records},
        )
        return Plan([whole.id], submission=whole)


def gone(message: str) -> NoSuchMessage:
    return NoSuchMessage(f"the conversation has no message {message!r}, or no longer. Load it again")


def _request_record(said: Said) -> str:
    return f"page-request:{said.digest}"


def _receipt_of(entry: Entry) -> str:
    return entry.event.message if isinstance(entry.event, events.MessageApplied) else entry.id
