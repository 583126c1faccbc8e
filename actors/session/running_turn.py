"""The line between a turn's task and its actor. The task reports, and never writes."""

import copy
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import trio

from actors.context import Context
from actors.offload import TimeSlice
from actors.process import Processes
from actors.session.core.audience import Audience
from actors.session.core.endings import Termination
from actors.session.core.events import Event, MessageApplied
from actors.session.core.inputs import CallingModel, Remembering, Report
from actors.session.core.mail import CallerSetup, CallResult, CallResults, MailboxItem, Settings
from actors.session.core.state import SessionState, Turn
from actors.session.draft import Draft
from actors.session.history import History
from actors.session.log import SessionLog, engine_record
from actors.session.tenant_limits import TenantLimits, budget_refusal
from actors.session.watchdog_clocks import WatchdogClocks
from persistence.address import Address
from persistence.retry import retry_store

T = TypeVar("T")


@dataclass(eq=False)
class RunningTurn:
    """One stretch of a turn on this node. An interrupt or a redirect cancels it and drops it whole."""

    address: Address
    session: SessionState
    log: SessionLog
    history: History
    mail: Mapping[int, MailboxItem]
    """What is unread. Only the actor changes it."""
    processes: Processes
    tenant_limits: Callable[[], TenantLimits]
    wake_actor: Callable[[], None]
    settings: Settings = field(default_factory=Settings)
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    clocks: WatchdogClocks = field(default_factory=WatchdogClocks)
    draft: Draft | None = None
    user_waiting: trio.Event = field(default_factory=trio.Event)
    """Set when a redirect arrives while this step's tools run."""
    termination: Termination | None = None
    withholds_output: bool = False
    """Whether a background process's output must pass the hooks before anyone sees it."""
    files_in_workspace: set[str] = field(default_factory=set)
    """The ids of those that this stretch has seen to."""
    reports: deque[tuple[Report, trio.Event]] = field(default_factory=deque)
    changed: trio.lowlevel.ParkingLot = field(default_factory=trio.lowlevel.ParkingLot)
    """For a task that waits for mail to change `state`."""
    _observers: list[Callable[[Event], None]] = field(default_factory=list)

    @property
    def state(self) -> Turn:
        assert self.session.turn
        return self.session.turn

    @property
    def unattended_s(self) -> float | None:
        """None if a person may be there. For a scheduled run, how long its approvals wait."""
        return self.state.run.approval_timeout_s if self.state.run else self.settings.unattended_s

    @property
    def audience(self) -> Audience:
        return self.session.audience.with_waiting(self.mail.values())

    async def context(self, call_id: str | None = None) -> Context:
        message = (await self.events())[self.state.latest_message - self.state.first_seq]
        assert isinstance(message, MessageApplied)
        return context_of(self.address, self.settings, message, call_id)

    async def read(self, call: Callable[[], Awaitable[T]]) -> T:
        """Waits out an outage of the store, which is no silence of the model."""
        with self.clocks.backing_off():
            return await retry_store(call)

    async def budget_refusal(self) -> str | None:
        if not self.tenant_limits().budgets:
            return None
        store, tenant = self.log.store, self.address.tenant
        return await self.read(lambda: budget_refusal(store, tenant, self.tenant_limits(), self.state.payer))

    async def events(self) -> Sequence[Event]:
        return await self.read(lambda: self.history.turn_events(self.state.first_seq))

    async def observe(self, observer: Callable[[Event], None]) -> None:
        """Tells it the turn's events so far, and from then on each as it is committed."""
        first_seq, told, time_slice = self.state.first_seq, 0, TimeSlice()
        while first_seq + told <= self.history.seq:
            for event in (await self.events())[told:]:
                observer(event)
                told += 1
                await time_slice.checkpoint()  # A policy can take long over one tool's output.
        self._observers.append(observer)

    async def caller_setup(self) -> CallerSetup:
        return await self.read(lambda: self.history.caller_setup(self.state.setup))

    def result_of(self, call: str) -> CallResult | None:
        """The first that the caller has posted."""
        posted = (item.results for item in self.mail.values() if isinstance(item, CallResults))
        return next((result for results in posted for result in results if result.call == call), None)

    def halt(self) -> None:
        self.scope.cancel()
        self._observers.clear()  # They refer back here, which would keep the turn until a collection.

    def tell_observers(self, events: Sequence[Event]) -> None:
        for observer in self._observers:
            for event in events:
                observer(event)
        self.changed.unpark_all()

    async def remember(self, name: str, value: bytes) -> None:
        await self.report(Remembering(engine_record(name), value))

    async def recall(self, name: str) -> bytes | None:
        return await self.read(lambda: self.log.store.read_record(self.address, engine_record(name)))

    async def terminate(self, termination: Termination) -> None:
        """From this moment no other ending can get ahead of it, and the first of several wins."""
        self.termination = self.termination or termination
        await self.report(termination)

    async def report(self, report: Report) -> None:
        """Returns once the report is on record. If it ends the turn, the caller is cancelled instead."""
        with self.clocks.backing_off():
            await self.submit(report).wait()

    def submit(self, report: Report) -> trio.Event:
        """A report that nobody has to wait for. The event is set once it is on record."""
        self.reports.append((report, recorded := trio.Event()))
        self.wake_actor()
        return recorded

    async def open_model_call(self, *, reads_steers: bool = True, notice: str | None = None) -> Draft:
        """The boundary at which steers enter the history."""
        await self.report(CallingModel(reads_steers, notice))
        assert self.draft
        return self.draft


def context_of(
    address: Address, settings: Settings, message: MessageApplied, call_id: str | None = None
) -> Context:
    return Context(
        tenant=address.tenant,
        session=address.name,
        turn=message.turn,
        call_id=call_id,
        sender=message.sender,
        metadata=copy.deepcopy(settings.metadata) | message.metadata,
    )
