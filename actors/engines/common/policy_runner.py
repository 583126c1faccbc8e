"""Connects an agent's policies to one turn.

The policies keep no state of their own in the store. They are told the turn's events: those in the
log when this node takes the turn up, and then each as it is committed. So a takeover changes nothing.
"""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Self

import msgspec
import trio
from msgspec.structs import replace

from actors.call_profile import MAX_PATHS, CallProfile, FinishedCall, is_outside
from actors.conversation import AssistantMessage, Reply, ToolCall
from actors.engines.common.agent import Agent, Policies
from actors.engines.common.call_record import CallRecord, earlier_events
from actors.engines.common.checker_call import CheckerCall
from actors.engines.common.interception import Interceptor
from actors.engines.common.scoring import calls_in, score
from actors.engines.common.self_correction import self_correct
from actors.engines.common.turn_hooks import TurnHooks
from actors.models.model import Model
from actors.policies.completion import checker, gate
from actors.policies.completion.claim_filter import ClaimFilter
from actors.policies.intercept import FinishedTurn
from actors.policies.posture import NUDGE, Posture
from actors.policies.routing import TierRouter
from actors.prompt import Prompt
from actors.session.core import events
from actors.session.core.endings import Answer, Failure, TurnEvaluation
from actors.session.core.inputs import Concluded, Counted, Noted, Responded, Settled
from actors.session.core.policy_records import Completion, Tier
from actors.session.draft import Draft
from actors.session.running_turn import RunningTurn
from actors.tools.analysis.changes import Stamps, changed_between, stamp_files
from actors.tools.tool import Result, RunBy

_RAN_OUT = ("max_steps", "budget_exhausted", "repeated_tool_failure", "invalid_output")
_WORDED_BY_THE_GATE = ("max_steps", "provider_error", "context_overflow")


class PolicyRunner(TurnHooks):
    def __init__(self, agent: Agent, policies: Policies, turn: RunningTurn) -> None:
        super().__init__(agent)
        self._policies = policies
        self._turn = turn
        self._hooks = Interceptor(turn, policies)
        self._posture = Posture(policies.own_stance, policies.stance, policies.triggers)
        self._gate = gate.Gate(policies.verifiers, agent.tools.effects) if policies.has_gate else None
        self._checker = policies.checker and CheckerCall(policies.checker, turn, self._hooks)
        routing = policies.routing
        self._router = TierRouter(routing.start, routing.threshold) if routing else None
        self._record = CallRecord()
        self._files_before: dict[str, Stamps | None] = {}
        self._run_by_caller: set[str] = set()
        self._removed = 0
        self._claims: ClaimFilter | None = None
        """The filter of a reply that is not on record yet."""
        self._tier: Tier | None = None
        self._counters: Counter[str] = Counter()
        self._unchecked_changes = False
        turn.withholds_output = self._hooks.watch("tool_result")

    @classmethod
    async def take_up(cls, agent: Agent, policies: Policies, turn: RunningTurn) -> Self:
        runner = cls(agent, policies, turn)
        if runner._gate:
            await runner._recall_earlier_turns(runner._gate)
        await turn.observe(runner._observe)
        if runner._checker:
            await turn.observe(runner._checker.observe)
        await runner._report_counters()
        return runner

    @property
    def max_steps(self) -> int:
        return self._posture.stance.max_steps

    @property
    def effort(self) -> str | None:
        return self._posture.stance.effort

    async def after_tools(self) -> None:
        if self._policies.self_correct and self._unchecked_changes and self._posture.may_correct:
            await self_correct(self._turn, self.agent, self._policies, self._hooks)
        self._posture.stepped(self._turn.state.replies)
        if trigger := self._posture.due:
            await self._turn.report(Noted(events.PostureEscalated(self._turn.state.id, trigger)))
            await self._report_counters()

    async def choose_models(self) -> Sequence[Model]:
        if not (self._router and self._policies.routing):
            return self.agent.models
        route = self._router.choose(self._turn.state.step)
        await self._turn.report(
            Noted(events.RouteDecided(self._turn.state.id, route.tier, route.reason, route.signals))
        )
        await self._report_counters()
        return self._policies.routing.tiers[route.tier]

    async def before_call(self, prompt: Prompt, draft: Draft) -> Prompt:
        if self._gate:
            self._gate.offer(tool.name for tool in prompt.tools)
        self.prepare_draft(draft)
        return await self._hooks.request(prompt)

    def prepare_draft(self, draft: Draft) -> None:
        if self._hooks.watch("response"):
            draft.withheld = True
        elif self._active_gate:
            draft.filter_text(self._new_filter)

    async def review_call(self, call: ToolCall) -> ToolCall:
        return await self._hooks.tool_call(call)

    async def after_reply(self, reply: Reply, draft: Draft) -> Responded:
        message = await self.review(reply.message)
        if draft.withheld and self._active_gate:
            draft.filter_text(self._new_filter)
        message = message.with_text(await draft.release(message.text))
        reply = replace(reply, message=message)
        responded = Responded(reply) if message.calls else await self.on_answer(reply)
        return replace(responded, removed=self._removed_from_draft)

    async def review(self, message: AssistantMessage) -> AssistantMessage:
        return await self._hooks.response(message)

    async def on_answer(self, reply: Reply) -> Responded:
        if self._posture.should_nudge(reply.message.text):
            return Responded(reply, nudge=NUDGE)
        if self._posture.stance.completion_checker:
            return Responded(reply, held=True)
        return Responded(reply, await self._judge(Answer(reply.message.text, reply.finish), "answered"))

    async def settle(self, answer: Answer) -> Settled:
        if not self._checker:
            return Settled(answer, await self._judge(answer, "answered"))
        verdict = await self._checker.verdict_on(answer.text)
        has_step_left = self._posture.allows_more_than(self._turn.state.replies)
        if verdict and verdict.has_faults and has_step_left and await self._checker.may_send_back():
            return Settled(answer, nudge=checker.complaint(verdict))
        by_rules = self._decide("answered")
        return Settled(answer, await self._evaluate(answer, checker.overruled(by_rules, verdict)))

    async def before_tool(self, call: ToolCall, fact: CallProfile, run_by: RunBy) -> None:
        if self._watches_files(call, fact, run_by):
            stamps = await self._stamp_files(fact)
            if (
                run_by == "delegate"
            ):  # Its result may come to another node. Not msgspec: a name may be no UTF-8.
                await self._turn.remember(f"files-before {call.id}", json.dumps(stamps).encode())
            else:
                self._files_before[call.id] = stamps

    async def after_tool(self, call: ToolCall, fact: CallProfile, run_by: RunBy, result: Result) -> Result:
        before = await self._take_files_before(call) if self._watches_files(call, fact, run_by) else None
        if before is not None and (after := await self._stamp_files(fact)) is not None:
            changed = changed_between(before, after, fact.paths, failed=result.status == "error")
            result = replace(result, changed=tuple(changed[:MAX_PATHS]))
        return await self._hooks.tool_result(call, result)

    async def on_failure(self, failure: Failure) -> Concluded:
        how: gate.Ending = "out_of_steps" if failure.reason in _RAN_OUT else "provider_failed"
        return Concluded(failure, await self._judge(failure, how))

    async def _report_counters(self) -> None:
        if self._counters != self._turn.state.counters:
            await self._turn.report(Counted(dict(self._counters)))

    def _watches_files(self, call: ToolCall, fact: CallProfile, run_by: RunBy) -> bool:
        """The caller works on files that we cannot see."""
        is_wanted = bool(self._gate or self._policies.self_correct) and run_by != "caller"
        return is_wanted and _effect_is_uncertain(call, fact)

    async def _take_files_before(self, call: ToolCall) -> Stamps | None:
        if call.id in self._files_before:
            return self._files_before.pop(call.id)
        if not (stored := await self._turn.recall(name := f"files-before {call.id}")):
            return None
        await self._turn.remember(name, b"")
        stamps: Stamps | None = msgspec.convert(json.loads(stored), Stamps | None)
        return stamps

    async def _stamp_files(self, fact: CallProfile) -> Stamps | None:
        workspace = self.agent.workspace(self._turn.address, self._turn.settings)
        named = [path for path in fact.paths if not is_outside(path)]
        # Many programs keep their state in hidden folders, which is no change to the work.
        look = partial(stamp_files, workspace, named, hidden_folders=fact.changes_files)
        with self._turn.clocks.paused():
            return await trio.to_thread.run_sync(look)

    @property
    def _active_gate(self) -> gate.Gate | None:
        return self._gate if self._posture.stance.completion_gate else None

    async def _recall_earlier_turns(self, told: gate.Gate) -> None:
        for event in await self._turn.read(partial(earlier_events, self._turn)):
            if finished := self._record.take(event):
                told.witness(finished)
                await trio.lowlevel.checkpoint()
        self._record = CallRecord()
        told.begin_turn()

    def _new_filter(self) -> ClaimFilter:
        assert self._gate
        self._claims = self._gate.filter()
        return self._claims

    @property
    def _removed_from_draft(self) -> int:
        return len(self._claims.removed) if self._claims else 0

    def _decide(self, how: gate.Ending) -> Completion | None:
        if not self._active_gate:
            return None
        return replace(self._active_gate.decide(how), removed=self._removed + self._removed_from_draft)

    async def _judge(self, ending: Answer | Failure, how: gate.Ending) -> TurnEvaluation:
        completion = self._decide(how)
        if completion and isinstance(ending, Failure) and ending.reason not in _WORDED_BY_THE_GATE:
            completion = replace(completion, missing=(ending.notice, *completion.missing[1:]))
        return await self._evaluate(ending, completion)

    async def _evaluate(self, ending: Answer | Failure, completion: Completion | None) -> TurnEvaluation:
        evaluation = TurnEvaluation(completion)
        if not self._policies.scorers:
            return evaluation
        turn = self._turn
        context = await turn.context()
        calls = tuple(calls_in(await turn.events(), context))
        status, reason, text = (
            ("completed", "answered", ending.text)
            if isinstance(ending, Answer)
            else ("failed", ending.reason, "")
        )
        with turn.clocks.paused():
            finished = FinishedTurn(context, status, reason, evaluation.headed(text), calls)
            return replace(evaluation, scores=await score(self._policies, finished))

    def _observe(self, event: events.Event) -> None:
        if (finished := self._record.take(event)) and self._gate:
            self._gate.witness(finished)
        match event:
            case events.MessageApplied(origin="user" | "job") if self._gate:
                self._gate.hear(event.text)
            case events.MessageApplied(origin="policy") if event.text == NUDGE:
                self._posture.nudged()
            case events.ModelResponded():
                self._removed, self._claims = self._removed + event.removed, None
            case events.ToolRequested():
                self._run_by_caller.add(event.call)
            case events.ToolFinished() if finished:
                self._take_result(event.call, finished)
            case events.SelfCorrected():
                self._take_correction(event)
            case events.HistoryCompacted() if self._router:
                self._router.compacted()
            case events.PostureEscalated():
                self._posture.escalated()
                self._counters["posture_escalations"] += 1
            case events.RouteDecided(tier=tier):
                if self._tier not in (None, tier):
                    self._counters["tier_switches"] += 1
                self._tier = tier

    def _take_result(self, call: str, finished: FinishedCall) -> None:
        self._posture.witness(finished)
        if self._router:
            self._router.witness(finished)
        is_ours = call not in self._run_by_caller
        self._unchecked_changes |= (
            is_ours
            and finished.fact.changes_files
            and (finished.status == "ok" or finished.exit_code is not None)
        )

    def _take_correction(self, check: events.SelfCorrected) -> None:
        self._unchecked_changes = False
        if check.exit_code != 0:
            self._posture.correction_failed()


def _effect_is_uncertain(call: ToolCall, fact: CallProfile) -> bool:
    """A file tool does what it says. What tests alone leave behind is no work of the agent's."""
    if fact.kind == "verify":
        return fact.changes_files or fact.does_more
    return not fact.read_only if fact.kind == "other" else fact.changes_files and call.name == "shell"
