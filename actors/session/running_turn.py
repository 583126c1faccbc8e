"""The line between a turn's task and its actor. The task reports, and never writes."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import trio

from actors.context import Context
from actors.process import Processes
from actors.session.core.endings import Termination
from actors.session.core.events import Event, MessageApplied
from actors.session.core.inputs import CallingModel, Report
from actors.session.core.mail import Settings
from actors.session.core.state import SessionState, Turn
from actors.session.draft import Draft
from actors.session.log import SessionLog
from actors.session.slot import Slot
from actors.session.tenant_limits import TenantLimits
from actors.session.watchdog_clocks import WatchdogClocks
from persistence.store import Address


@dataclass(eq=False)
class RunningTurn:
    """One stretch of a turn on this node. An interrupt or a redirect cancels it and drops it whole."""

    address: Address
    session: SessionState
    log: SessionLog
    processes: Processes
    slot: Slot
    tenant_limits: Callable[[], TenantLimits]
    wake_actor: Callable[[], None]
    settings: Settings = field(default_factory=Settings)
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    clocks: WatchdogClocks = field(default_factory=WatchdogClocks)
    draft: Draft | None = None
    user_waiting: trio.Event = field(default_factory=trio.Event)
    """Set when a redirect arrives while this step's tools run."""
    observer: Callable[[Event], None] | None = None
    """Is told each event as it is committed."""
    termination: Termination | None = None
    withholds_output: bool = False
    """Whether a background process's output must pass the hooks before anyone sees it."""
    reports: deque[tuple[Report, trio.Event]] = field(default_factory=deque)

    @property
    def state(self) -> Turn:
        assert self.session.turn
        return self.session.turn

    @property
    def unattended_s(self) -> float | None:
        """None if a person may be there. For a scheduled run, how long its approvals wait."""
        return self.state.run.approval_timeout_s if self.state.run else self.settings.unattended_s

    async def context(self, call_id: str | None = None) -> Context:
        message = await self.log.at(self.state.latest_message, MessageApplied)
        return context_of(self.address, self.settings, message, call_id)

    async def terminate(self, termination: Termination) -> None:
        """From this moment no other ending can get ahead of it, and the first of several wins."""
        self.termination = self.termination or termination
        await self.report(termination)

    async def report(self, report: Report) -> None:
        """Returns once the report is on record. If it ends the turn, the caller is cancelled instead."""
        self.reports.append((report, recorded := trio.Event()))
        self.wake_actor()
        await recorded.wait()

    async def open_model_call(self) -> Draft:
        """The boundary at which steers enter the history."""
        await self.report(CallingModel())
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
