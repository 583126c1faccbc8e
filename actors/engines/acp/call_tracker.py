"""Keeps the log in step with the calls of one run, and decides which of them may go ahead."""

import math
from collections.abc import Collection

import trio

from actors.call_profile import CallProfile
from actors.conversation import Json, ToolCall
from actors.engines.acp.calls import TheirCall
from actors.engines.acp.wire import CallUpdate
from actors.engines.external.recorder import Recorder
from actors.offload import offload
from actors.tools.tool import Result

START_GRACE_S = 0.25
"""Some agents never say that a call runs. One that has not asked for permission by then is taken to."""


class CallTracker:
    def __init__(self, recorder: Recorder, approved: list[ToolCall], callers_tools: Collection[str]) -> None:
        self.lock = trio.Lock()
        """Held to record anything, since calls of our tools arrive beside the agent's output."""
        self.was_denied = False
        self._recorder = recorder
        self._callers_tools = callers_tools
        self._approved = [(call.name, call.legal_arguments()) for call in approved]
        """What a person allowed while no process was there to hear it. Each may pass once."""
        self._calls: dict[str, TheirCall] = {}
        self._start_at: dict[TheirCall, float] = {}
        self._updated = trio.lowlevel.ParkingLot()

    @property
    def next_start(self) -> float:
        return min(self._start_at.values(), default=math.inf)

    async def start_overdue(self) -> None:
        for call in [call for call, at in self._start_at.items() if at <= trio.current_time()]:
            await self._record(call)
            await self._start(call)

    async def note(self, update: CallUpdate, *, is_announcement: bool = False) -> TheirCall:
        """Some models give every call the same id, so one that is announced again is a new call."""
        if (call := self._calls.get(update.tool_call_id)) and not (is_announcement and call.is_finished):
            call.update(update)
        else:
            self._calls[update.tool_call_id] = call = TheirCall.announced(update)
            await self._recorder.begin_call(update.tool_call_id, call.name)
        self._updated.unpark_all()
        return call

    async def claim(self, tool: str, given: Json) -> TheirCall:
        """Waits for the agent to announce this call of a tool that we lend it."""
        while not (calls := [call for call in self._calls.values() if self._may_claim(call, tool)]):
            await self._updated.park()
        call = next((call for call in calls if call.known.raw_input == given), calls[0])
        call.is_claimed = True
        return call

    def _may_claim(self, call: TheirCall, tool: str) -> bool:
        """The caller may have a tool with the name of one of the agent's own."""
        is_free = call.name == tool and not (call.is_finished or call.is_claimed)
        return is_free and (call.is_lent or tool not in self._callers_tools)

    def is_for_caller(self, call: TheirCall) -> bool:
        """Then it is recorded only as the caller is asked, and no person is."""
        return call.is_lent and call.name in self._callers_tools

    async def ask_caller(self, call: TheirCall) -> None:
        await self._record(call)
        call.is_started = True
        await self._recorder.ask_caller(call.whole(), await self._recorder.profile(call.whole()))

    async def advance(self, call: TheirCall) -> None:
        status = call.known.status or "pending"
        if call.is_finished or (self.is_for_caller(call) and status in ("pending", "in_progress")):
            return
        if status == "pending":
            if call.has_arguments:
                await self._record(call)
            if (call.has_arguments or call.is_only_described) and not (call.is_started or call.is_judged):
                self._start_at.setdefault(call, trio.current_time() + START_GRACE_S)
            return
        recorded = await self._record(call)
        if not ((stored := self._recorder.open_call(recorded.id)) and stored.approval):
            await self._start(call)
        if status != "in_progress":
            await self.finish(call, call.result())

    async def finish(self, call: TheirCall, result: Result) -> None:
        await self._recorder.finish_call(call.whole().id, result)
        call.is_finished, call.known = True, CallUpdate(call.known.tool_call_id)

    async def judge(self, call: TheirCall) -> None:
        """Shows it to the hooks as it now is, and asks a person if the agent's `approval` says so."""
        recorder = self._recorder
        recorded, whole = await self._record(call), call.whole()
        call.is_judged = True
        self._start_at.pop(call, None)
        profile, stored = await self._profile(call), recorder.open_call(recorded.id)
        if (same := (whole.name, whole.legal_arguments())) in self._approved:
            self._approved.remove(same)
        elif stored and not stored.approval and recorder.agent.asks_before(profile):
            await recorder.ask(whole, profile, suspends=False)

    async def await_verdict(self, call: TheirCall) -> bool:
        """One that may go ahead is on record as started before anyone hears so."""
        judged = call.whole()
        if approved := bool(await self._recorder.await_mail(judged.id)):
            call.allowed = judged.legal_arguments()
            await self._start(call)
        self.was_denied |= not approved
        return approved

    async def _record(self, call: TheirCall) -> ToolCall:
        """The hooks see it again whenever its arguments have changed."""
        if not call.recorded:
            call.recorded = await self._recorder.record_call(call.whole())
        elif call.whole() != call.checked:
            await self._recorder.check_call(call.whole())
        call.checked = call.whole()
        return call.recorded

    async def _start(self, call: TheirCall) -> None:
        self._start_at.pop(call, None)
        if not call.is_started:
            call.is_started = True
            await self._recorder.start_call(call.whole(), await self._profile(call))

    async def _profile(self, call: TheirCall) -> CallProfile:
        turn, agent = self._recorder.turn, self._recorder.agent
        workspace = agent.workspace(turn.address, turn.settings)
        return await offload(call.profile, agent.tools.verifiers, workspace, when=call.whole().is_long)
