"""The line between a turn's task and its actor. The task reports, and never writes."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import trio

from actors.session.draft import Draft
from actors.session.inputs import CallingModel, Report
from actors.session.mail import Settings
from actors.session.state import Turn
from actors.session.vitals import Vitals
from persistence.store import Address


@dataclass(eq=False)
class RunningTurn:
    """One stretch of a turn on this node. An interrupt or a redirect cancels it and drops it whole."""

    address: Address
    settings: Settings
    state: Turn
    wake_actor: Callable[[], None]
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    vitals: Vitals = field(default_factory=Vitals)
    draft: Draft | None = None
    user_waiting: trio.Event = field(default_factory=trio.Event)
    """Set when a redirect arrives while this step's tools run."""
    reports: deque[tuple[Report, trio.Event]] = field(default_factory=deque)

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
