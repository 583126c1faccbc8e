"""Runs the tool calls of one step: in the order asked, and together where that is safe."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import structlog
import trio

from actors.call_profile import CallProfile
from actors.conversation import ToolCall, ToolSchema
from actors.engines.common.agent import Agent
from actors.engines.common.attachments import put_in_workspace
from actors.engines.common.turn_hooks import TurnHooks
from actors.offload import offload
from actors.session.core.inputs import (
    AskingApproval,
    StartingTool,
    SuspendingTurn,
    ToolReturned,
)
from actors.session.core.state import OpenCall
from actors.session.running_turn import RunningTurn
from actors.text import keep_ends
from actors.tools.arguments import repair_call
from actors.tools.caller import CallerTool
from actors.tools.delegate import Delegate
from actors.tools.tool import MAX_OUTPUT_BYTES, Invocation, NoResultYet, Result, RunBy, Tool, ToolError

MAX_CALLS_AT_ONCE = 8
_NEVER_RUNS = CallProfile("other", "low", read_only=True)


@dataclass
class _Planned:
    call: ToolCall
    stored: OpenCall
    fact: CallProfile = _NEVER_RUNS
    tool: Tool[Any] | None = None
    arguments: Any = None
    refusal: str = ""

    @property
    def run_by(self) -> RunBy:
        return self.tool.run_by if self.tool else "gateway"

    def company(self) -> object:
        """Neighbours for which this is equal may run together."""
        return self.run_by if self.run_by != "gateway" else "reads" if self.fact.read_only else id(self)


async def run_open_calls(turn: RunningTurn, hooks: TurnHooks, tools: Mapping[str, Tool[Any]]) -> None:
    """A report that suspends the turn cancels this. It is run anew once a wait is over."""
    agent = hooks.agent
    if turn.state.calls:  # They may have waited for an approval on another node.
        await put_in_workspace(turn, agent)
    stored = {call.id: call for call in turn.state.calls}
    plans = [
        await offload(_plan, call, stored[call.id], turn, agent, tools, when=call.is_long)
        for call in turn.history.last_calls()
        if call.id in stored
    ]
    # The caller's go last, so that it gets them all at once, when nothing else is left to do.
    plans.sort(key=lambda plan: plan.run_by == "caller")
    for _, together in groupby(plans, _Planned.company):
        group = list(together)
        for plan in group:
            is_cleared = plan.stored.approved or plan.stored.started or plan.run_by == "caller"
            if plan.tool and not is_cleared and agent.asks_before(plan.fact):
                await turn.report(AskingApproval(plan.call, plan.fact, agent.approval_wait_s(turn)))
        places = trio.Semaphore(MAX_CALLS_AT_ONCE)
        async with trio.open_nursery() as nursery:
            for plan in group:
                if plan.stored.suspended_until:
                    continue
                if plan.run_by != "gateway":
                    await _carry_out_elsewhere(plan, turn, hooks)
                else:
                    await places.acquire()
                    await nursery.start(_carry_out_here, plan, turn, hooks, places)
        unfinished = {call.id for call in turn.state.calls}
        if any(plan.call.id in unfinished for plan in group):
            await turn.report(SuspendingTurn())


def _plan(
    call: ToolCall, stored: OpenCall, turn: RunningTurn, agent: Agent, tools: Mapping[str, Tool[Any]]
) -> _Planned:
    # The caller may have ceased to offer a tool since it was asked to run it.
    tool = (
        CallerTool(ToolSchema(call.name, "", {}), agent.tools.verifiers)
        if stored.by_caller
        else tools.get(call.name)
    )
    if stored.child:  # Its answer is collected even if a reload has taken the tool away.
        tool = Delegate()
    if not tool:
        return _Planned(
            call,
            stored,
            refusal=f"There is no tool named {call.name!r}. Tools: {', '.join(tools) or 'none'}.",
        )
    call = repair_call(call, tool.schema.parameters)
    try:
        arguments = tool.read_arguments(call.parse_arguments())
        fact = stored.fact or tool.profile(arguments, agent.workspace(turn.address, turn.settings))
    except ValueError as error:
        return _Planned(call, stored, refusal=f"The arguments must be a JSON object: {error}")
    except ToolError as error:
        return _Planned(call, stored, refusal=str(error))
    return _Planned(call, stored, fact, tool, arguments)


async def _carry_out_here(
    plan: _Planned,
    turn: RunningTurn,
    hooks: TurnHooks,
    places: trio.Semaphore,
    task_status: trio.TaskStatus[None],
) -> None:
    invocation = await _start(plan, turn, hooks)
    task_status.started()
    await _finish(plan, invocation, hooks)
    places.release()


async def _carry_out_elsewhere(plan: _Planned, turn: RunningTurn, hooks: TurnHooks) -> None:
    at_work = sum(call.started for call in turn.state.calls)
    if plan.run_by == "delegate" and not plan.stored.started and at_work >= MAX_CALLS_AT_ONCE:
        return
    invocation = await _start(plan, turn, hooks)
    with suppress(NoResultYet):
        await _finish(plan, invocation, hooks)


async def _start(plan: _Planned, turn: RunningTurn, hooks: TurnHooks) -> Invocation:
    agent = hooks.agent
    context = await turn.context(plan.call.id)
    invocation = Invocation(
        context,
        agent.workspace(turn.address, turn.settings),
        agent.tool_timeout_s,
        turn,
        agent.timezone_in(turn),
    )
    if not plan.stored.started:
        delegation = None
        try:
            delegation = plan.tool.delegation(plan.arguments, invocation) if plan.tool else None
        except ToolError as error:
            plan.tool, plan.refusal = None, str(error)
        await hooks.before_tool(plan.call, plan.fact, plan.run_by)
        caller_timeout_s = agent.tool_timeout_s if plan.run_by == "caller" else None
        await turn.report(StartingTool(plan.call, plan.fact, delegation, caller_timeout_s))
    return invocation


async def _finish(plan: _Planned, invocation: Invocation, hooks: TurnHooks) -> None:
    turn = invocation.turn
    with turn.clocks.paused():
        if plan.tool:
            result = await run_tool(plan.tool, plan.arguments, invocation)
        else:
            result = Result(plan.refusal, "error")
    result = await hooks.after_tool(plan.call, plan.fact, plan.run_by, result)
    output = keep_ends(result.output, MAX_OUTPUT_BYTES) or ("[No text.]" if result.images else "[No output.]")
    await turn.report(
        ToolReturned(
            plan.call.id,
            result.status,
            output,
            result.exit_code,
            result.process,
            result.usage,
            result.changed,
            result.images,
        )
    )


async def run_tool(tool: Tool[Any], arguments: Any, invocation: Invocation) -> Result:
    """A failure or a timeout is a result too."""
    try:
        with trio.move_on_after(math.inf if tool.keeps_own_time else invocation.timeout_s):
            return await tool.run(arguments, invocation)
    except NoResultYet:
        raise
    except ToolError as error:
        return Result(str(error), "error")
    except Exception as error:
        structlog.get_logger().exception("tool.crashed", tool=tool.schema.name)
        return Result(f"The tool failed with {type(error).__name__}.", "error")
    return Result(f"The call timed out after {invocation.timeout_s:g} s. It may have run in part.", "error")
