"""The task that drives a session's state machine while this node holds its lease."""

import itertools
import math
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import assert_never

import msgspec
import structlog
import trio
from msgspec.structs import replace

from actors.process import Processes
from actors.session.actions import with_actions
from actors.session.bodies import Mail, decide_on_whole_mail
from actors.session.core.decide import decide
from actors.session.core.endings import Error, Failure, Interrupt
from actors.session.core.events import Delta, Event, ProcessEnded, TurnEnded, public
from actors.session.core.inputs import (
    Activated,
    Concluded,
    Decision,
    DecisionContext,
    Draining,
    Effect,
    Input,
    Nudged,
)
from actors.session.core.state import Turn, decode_state
from actors.session.draft import Draft
from actors.session.ended_turn import EndedTurn
from actors.session.follower import Notice
from actors.session.history import History
from actors.session.log import PAGE_ENTRIES, SessionLog
from actors.session.mailbox import Mailbox
from actors.session.milestones import log_interrupt, log_milestones
from actors.session.node import Node, Setup
from actors.session.running_turn import RunningTurn
from actors.session.slot import Slot
from persistence.actors import Claim
from persistence.bus import Hint
from persistence.errors import ObjectsUnavailable, Outdated
from persistence.logs import MAX_PAGE_BYTES
from persistence.retry import retry_store


class SessionActor:
    def __init__(self, node: Node, claim: Claim, history: History, slot: Slot) -> None:
        self._node = node
        self._address = claim.lease.address
        self._incarnation = claim.incarnation
        self._history = history
        self._slot = slot
        self._state = decode_state(claim.state)
        history.check_against(self._state)
        self._setup: Setup | None = None
        self._borrowed = ExitStack()
        self._mailbox = Mailbox(node.store, claim)
        self._running: RunningTurn | None = None
        self._wakeup = trio.Event()
        self._awaiting_slot: trio.CancelScope | None = None
        self._fresh_ids = itertools.count(secrets.randbits(63))
        self._repeat_draft = False
        self._takes_turns = True
        self._leaving = False
        self._released = False
        self._wakes = False
        self.has_run = False

    @property
    def turn(self) -> Turn | None:
        return self._state.turn

    @property
    def _may_run(self) -> bool:
        """A draining node begins no turn, but goes on with one that waits for a delegate."""
        return self._takes_turns or bool(self.turn and self.turn.awaits_delegate)

    @property
    def mail_seen(self) -> int:
        return self._mailbox.seen

    @property
    def has_left_idle(self) -> bool:
        """Whether it has released the session with no time to wake, and has heard of no mail since."""
        return self._released and not self._wakes and not self._mailbox.stale

    def hint(self, hint: Hint) -> None:
        if hint == "mail":
            self._mailbox.stale = True
        else:
            self._repeat_draft = True
        self._wake()

    def begin_draining(self) -> None:
        self._takes_turns = False

    def hand_back(self) -> None:
        self._leaving = True
        self._wake()

    async def run(self) -> None:
        """Returns once it has released the lease. Cancellation stops all work and writes nothing more."""
        try:
            async with trio.open_nursery() as self._tasks:
                self._processes = Processes(self._tasks, self._wake)
                if self._mailbox.stale:
                    await self._mailbox.refresh()
                while not await self._decide(Activated()):
                    await self._mailbox.refresh()
                while not self._released:
                    await self._serve_one()
        finally:
            self._borrowed.close()
            del self._processes  # It refers back here, which would keep the mail and the history in memory.
            if self._running:
                log_interrupt(self._running.state.id, Interrupt("turn_lease_lost"))

    async def _serve_one(self) -> None:
        running = self._running
        self._publish_draft()
        # Mail goes first, so that a report never overtakes a stop that is already known.
        if self._mailbox.stale:
            await self._mailbox.refresh()
            self._publish_draft()
            await self._decide(Nudged())
        elif running and running.reports:
            report, recorded = running.reports[0]
            if await self._decide(report) and self._running is running:
                running.reports.popleft()
                recorded.set()
        elif ended := self._ended_process():
            await self._decide(ended)
        elif self._leaving:
            await self._decide(Draining())
        else:
            self._wakeup = trio.Event()
            await self._wakeup.wait()

    async def _decide(self, input: Input) -> bool:
        """Commits first and acts second. False if the mailbox has changed under the decision."""
        before, running = self._state, self._running
        try:
            decision = await decide_on_whole_mail(
                self._node.store, self._address, self._mailbox.items, partial(self._decision, input)
            )
            if (turn := decision.state.turn or before.turn) and not running:
                structlog.contextvars.bind_contextvars(turn=turn.id)  # The turn's tasks inherit it.
            if before.turn and any(isinstance(event, TurnEnded) for event in decision.events):
                decision = await self._list_actions(before.turn, decision)
            if (
                changes := decision.state != before
                or decision.consumed
                or decision.records
                or decision.releases
            ):
                await self._mailbox.commit(before, decision)
        except Outdated:
            self._mailbox.stale = True
            return False
        if changes:
            self._state, self._released = decision.state, decision.releases
            self._wakes = decision.wake_after_s is not None
            if decision.ended and self._node.turn_observers:
                self._tell_of_ending(decision.ended, decision.events)
            # Whoever lacks what is more than a page reads it from the log, a page at a time.
            fits_page = (
                decision.state.seq - before.seq <= PAGE_ENTRIES and decision.body_bytes <= MAX_PAGE_BYTES
            )
            if fits_page or running:
                self._history.extend(decision.events)
            if fits_page:
                self._publish(before.seq, events=[public(event) for event in decision.events])
            else:
                self._publish(decision.state.seq)
            log_milestones(decision.events)
            if turn and decision.spent:
                self._node.on_use(self._address.tenant, turn.payer)
            if running and decision.running:
                running.tell_observers(decision.events)
        for effect in decision.effects:
            self._perform(effect)
        await self._align_with(decision)
        return True

    async def _list_actions(self, ended: Turn, decision: Decision) -> Decision:
        if ended.effects is None:
            return decision
        log = SessionLog(self._node.store, self._address)
        try:
            record = await retry_store(lambda: log.between(ended.first_seq, self._state.seq))
        except ObjectsUnavailable:  # A stop must not wait for the archive.
            return decision
        return replace(decision, events=with_actions(record, decision.events, ended.effects))

    def _tell_of_ending(self, turn: Turn, last: Sequence[Event]) -> None:
        end = next(index for index, event in enumerate(last, 1) if isinstance(event, TurnEnded))
        ended = EndedTurn(self._address, turn, [*self._history.turn_events_at_hand, *last[:end]])
        for observe in self._node.turn_observers:
            observe(ended)

    def _decision(self, input: Input, mail: Mail) -> Decision:
        termination = self._running and self._running.termination
        return decide(self._state, termination or input, self._context(mail), self._node.notifiers)

    def _context(self, mail: Mail) -> DecisionContext:
        draft = self._running and self._running.draft
        return DecisionContext(
            now=datetime.now(UTC),
            node=self._node.name,
            tenant=self._address.tenant,
            session=self._address.name,
            parent=next(reversed(self._mailbox.settings.ancestors), None),
            fresh_id=f"{next(self._fresh_ids):016x}",
            agent=self._mailbox.agent,
            settings=self._mailbox.settings_digest,
            max_resumes=self._node.max_resumes,
            has_slot=self._slot.held and self._may_run,
            mail=mail,
            model_call=draft.snapshot() if draft else None,
        )

    def _perform(self, effect: Effect) -> None:
        running = self._running
        if effect is Effect.RUN:
            self.has_run = True
            log = SessionLog(self._node.store, self._address)
            tenant_limits = partial(self._node.tenant_limits, self._address.tenant)
            self._running = RunningTurn(
                self._address,
                self._state,
                log,
                self._history,
                self._mailbox.items,
                self._processes,
                tenant_limits,
                self._wake,
            )
            self._tasks.start_soon(self._run_turn, self._running)
        elif not running:
            pass
        elif effect is Effect.HALT:
            running.halt()
            self._running = None
        elif effect is Effect.OPEN_MODEL_CALL:
            assert self._state.turn
            running.draft = Draft(self._state.turn, running.clocks, self._wake)
            running.user_waiting = trio.Event()
        elif effect is Effect.CLOSE_MODEL_CALL:
            running.draft = None
        elif effect is Effect.ASK_TOOLS_TO_YIELD:
            running.user_waiting.set()
        else:
            assert_never(effect)

    async def _align_with(self, decision: Decision) -> None:
        """A process lives only while the state has a place for it, and a slot is held only for a turn."""
        if self._processes.by_id:
            background = {process.id for process in self._state.processes}
            calls = {call.id for call in self._state.turn.calls} if self._state.turn else set()
            self._processes.keep_only(lambda process: process.id in background or process.call in calls)
        if self._awaiting_slot:
            self._awaiting_slot.cancel()
        if self._running:
            self._running.session = self._state
        elif not self._released:
            self._setup = None
            self._borrowed.close()
            await self._slot.give_up()
            if decision.wake_after_s == 0 and not self._may_run:
                self.hand_back()  # Its processes must not keep a message from a node that would take it.
            elif decision.wake_after_s is not None:
                self._awaiting_slot = trio.CancelScope()
                self._tasks.start_soon(
                    self._await_slot, decision.wake_after_s, decision.deadline_after_s, self._awaiting_slot
                )

    async def _await_slot(self, delay_s: float, deadline_s: float | None, scope: trio.CancelScope) -> None:
        """For a session that its processes keep on this node, and that so cannot be claimed anew."""
        with scope:
            with trio.move_on_after(math.inf if deadline_s is None else deadline_s):
                await trio.sleep(delay_s)
                await self._slot.take()
            self.hint("mail")

    def _ended_process(self) -> ProcessEnded | None:
        for process in (self._processes.by_id[background.id] for background in self._state.processes):
            if process.done.is_set():
                return ProcessEnded(
                    process.id, process.ending, process.output.text(), process.exit_code, process.withheld
                )
        return None

    async def _run_turn(self, running: RunningTurn) -> None:
        with running.scope:
            await running.report(await self._work_until_failure(running))

    async def _setup_for(self, running: RunningTurn) -> Setup:
        if not self._setup:
            await running.read(partial(self._node.refresh_setup, self._address.tenant, running.state.agent))
            await trio.lowlevel.checkpoint_if_cancelled()  # Or the next turn would find it borrowed.
            self._setup = self._borrowed.enter_context(self._node.borrow_setup(self._address.tenant))
        return self._setup

    async def _work_until_failure(self, running: RunningTurn) -> Failure | Concluded:
        try:
            setup, name = await self._setup_for(running), running.state.agent
            if name not in running.tenant_limits().agents or not (engine := setup.agents.get(name)):
                problem = setup.problems.get(name, f"the agent {name!r} is not configured for this tenant")
                return Failure("internal_error", Error(problem))
            running.settings = await self._mailbox.settings_of(running.session)
            with setup.watching(running):
                await running.read(lambda: self._history.catch_up(lambda: self._state))
                return await engine.run(running)
        except ObjectsUnavailable as error:
            return Failure("internal_error", Error(str(error)))
        except Exception as error:
            structlog.get_logger().exception("turn.crashed")
            return Failure(
                "internal_error", Error(f"{type(error).__name__}; the daemon's log has the details")
            )

    def _publish_draft(self) -> None:
        from_start, self._repeat_draft = self._repeat_draft, False
        if (
            self._running
            and self._running.draft
            and (deltas := self._running.draft.deltas(from_start=from_start))
        ):
            self._publish(self._state.seq, deltas=deltas)

    def _publish(self, after: int, *, events: Sequence[Event] = (), deltas: Sequence[Delta] = ()) -> None:
        notice = Notice(self._incarnation, after, events, deltas)
        self._node.store.publish(self._address, msgspec.json.encode(notice))

    def _wake(self) -> None:
        self._wakeup.set()
