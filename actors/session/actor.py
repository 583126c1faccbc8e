"""The task that drives a session's state machine while this node holds its lease."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import assert_never

import msgspec
import structlog
import trio

from actors.agent.agent import Agent
from actors.agent.history import History
from actors.agent.loop import run_turn
from actors.session.draft import Draft
from actors.session.endings import Error, Failure, Interrupt
from actors.session.events import Delta, Event, TurnEnded, TurnResumed, public
from actors.session.inputs import Activated, Decision, Draining, Effect, Input, Nudged, Situation
from actors.session.live import Notice
from actors.session.machine import decide
from actors.session.mailbox import Mailbox, patiently
from actors.session.running import RunningTurn
from actors.session.state import decode_state
from persistence.store import Grant, Hint, Outdated, Store

log = structlog.get_logger()


@dataclass(frozen=True)
class Node:
    """What an actor needs of the gateway around it."""

    name: str
    store: Store
    agents: Mapping[str, Agent]
    max_resumes: int
    watch: Callable[[RunningTurn], Awaitable[None]]


class SessionActor:
    def __init__(self, node: Node, grant: Grant, history: History, *, has_slot: bool) -> None:
        self._node = node
        self._address = grant.lease.address
        self._incarnation = grant.incarnation
        self._history = history
        self._has_slot = has_slot
        self._state = decode_state(grant.state)
        self._mailbox = Mailbox(node.store, grant)
        self._settings = self._mailbox.settings
        self._running: RunningTurn | None = None
        self._wakeup = trio.Event()
        self._repeat_draft = False
        self._draining = False
        self._released = False

    @property
    def mail_seen(self) -> int:
        return self._mailbox.seen

    def hint(self, hint: Hint) -> None:
        if hint == "mail":
            self._mailbox.stale = True
        else:
            self._repeat_draft = True
        self._wake()

    def hand_back(self) -> None:
        self._draining = True
        self._wake()

    async def run(self) -> None:
        """Returns once it has released the lease. Cancellation stops all work and writes nothing more."""
        try:
            async with trio.open_nursery() as self._tasks:
                while not await self._decide(Activated()):
                    await self._mailbox.refresh()
                while not self._released:
                    await self._serve_one()
        finally:
            if self._running:
                _log_interrupt(self._running.state.id, Interrupt("turn_lease_lost"))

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
        elif self._draining:
            await self._decide(Draining())
        else:
            self._wakeup = trio.Event()
            await self._wakeup.wait()

    async def _decide(self, happening: Input) -> bool:
        """Commits first and acts second. False if the mailbox has changed under the decision."""
        before = self._state
        decision = decide(before, happening, self._situation())
        if decision.state != before or decision.consumed or not decision.running:
            try:
                await self._mailbox.commit(decision, release=not decision.running)
            except Outdated:
                self._mailbox.stale = True
                return False
            self._state, self._released = decision.state, not decision.running
            self._history.extend(decision.events)
            self._publish(before.seq, events=[public(event) for event in decision.events])
            _log_milestones(decision.events)
        self._perform(decision)
        return True

    def _situation(self) -> Situation:
        draft = self._running and self._running.draft
        return Situation(
            now=datetime.now(UTC).isoformat(timespec="milliseconds"),
            node=self._node.name,
            fresh_id="t_" + secrets.token_hex(8),
            agent=self._mailbox.agent,
            max_resumes=self._node.max_resumes,
            has_slot=self._has_slot,
            mail=self._mailbox.letters,
            model_call=draft.snapshot() if draft else None,
        )

    def _perform(self, decision: Decision) -> None:
        turn = decision.state.turn
        if self._running and turn:
            self._running.state = turn
        for effect in decision.effects:
            running = self._running
            if effect is Effect.RUN:
                assert turn
                self._running = RunningTurn(self._address, self._settings, turn, self._wake)
                self._tasks.start_soon(self._run_turn, self._running)
            elif not running:
                continue
            elif effect is Effect.HALT:
                running.scope.cancel()
                self._running = None
            elif effect is Effect.OPEN_MODEL_CALL:
                running.draft = Draft(running.state, running.vitals, self._wake)
                running.user_waiting = trio.Event()
            elif effect is Effect.CLOSE_MODEL_CALL:
                running.draft = None
            elif effect is Effect.ASK_TOOLS_TO_YIELD:
                running.user_waiting.set()
            else:
                assert_never(effect)

    async def _run_turn(self, running: RunningTurn) -> None:
        structlog.contextvars.bind_contextvars(turn=running.state.id)
        with running.scope:
            async with trio.open_nursery() as watchdogs:
                watchdogs.start_soon(self._node.watch, running)
                await running.report(await self._work_until_failure(running))

    async def _work_until_failure(self, running: RunningTurn) -> Failure:
        if not (agent := self._node.agents.get(running.state.agent)):
            return Failure("internal_error", Error(f"the agent {running.state.agent!r} is not configured"))
        try:
            await patiently(lambda: self._history.catch_up(lambda: self._state.seq))
            return await run_turn(running, agent, self._history)
        except Exception as error:
            log.exception("turn.crashed")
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


def _log_milestones(events: Sequence[Event]) -> None:
    for event in events:
        match event:
            case TurnEnded(source=source) if source:
                _log_interrupt(event.turn, Interrupt(source), exit_reason=event.exit_reason)
            case TurnEnded(error=error) if error:
                log.warning("turn.ended", turn=event.turn, exit_reason=event.exit_reason, error=error.message)
            case TurnEnded():
                log.info("turn.ended", turn=event.turn, exit_reason=event.exit_reason)
            case TurnResumed():
                log.info("turn.resumed", turn=event.turn, source=event.source)


def _log_interrupt(turn: str, interrupt: Interrupt, **details: str) -> None:
    write = log.info if interrupt.by_user else log.warning
    write("turn.interrupted", turn=turn, source=interrupt.source, **details)
