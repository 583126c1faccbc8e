"""Runs the tool calls of one step: in the order asked, and together where that is safe."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import structlog
import trio

from actors.call_profile import CallProfile
from actors.conversation import ToolCall
from actors.engines.builtin.agent import Agent
from actors.engines.builtin.turn_hooks import TurnHooks
from actors.session.core.inputs import AskingApproval, StartingTool, ToolReturned
from actors.session.core.state import OpenCall
from actors.session.history import History
from actors.session.running_turn import RunningTurn
from actors.text import keep_ends
from actors.tools.arguments import repair_call
from actors.tools.delegate import Delegate
from actors.tools.tool import MAX_OUTPUT_BYTES, Invocation, Result, Tool, ToolError
from persistence.retry import retry_store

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

    def company(self) -> object:
        """Neighbours for which this is equal may run together."""
        return (
            "reads" if self.fact.read_only else "delegates" if isinstance(self.tool, Delegate) else id(self)
        )


async def run_open_calls(
    turn: RunningTurn, policies: TurnHooks, tools: Mapping[str, Tool[Any]], history: History
) -> None:
    agent = policies.agent
    stored = {call.id: call for call in turn.state.calls}
    plans = [
        _plan(call, stored[call.id], turn, agent, tools) for call in history.last_calls() if call.id in stored
    ]
    for _, together in groupby(plans, _Planned.company):
        group = list(together)
        for plan in group:
            if (
                plan.tool
                and not (plan.stored.approved or plan.stored.started)
                and agent.asks_before(plan.fact)
            ):
                # The turn leaves this node's hands until the answer comes, and is then run anew.
                timeout_s = agent.approval_timeout_s if turn.unattended_s is None else turn.unattended_s
                await turn.report(AskingApproval(plan.call, plan.fact, timeout_s))
        places = trio.Semaphore(MAX_CALLS_AT_ONCE)
        async with trio.open_nursery() as nursery:
            for plan in group:
                await places.acquire()
                await nursery.start(_carry_out, plan, turn, policies, places)
        with turn.clocks.paused():
            await turn.slot.take()


def _plan(
    call: ToolCall, stored: OpenCall, turn: RunningTurn, agent: Agent, tools: Mapping[str, Tool[Any]]
) -> _Planned:
    if not (tool := tools.get(call.name)):
        return _Planned(
            call,
            stored,
            refusal=f"There is no tool named {call.name!r}. Tools: {', '.join(tools) or 'none'}.",
        )
    call = repair_call(call, tool.schema.parameters)
    try:
        arguments = tool.read_arguments(call.parse_arguments())
        fact = stored.fact or tool.fact(arguments, agent.workspace(turn.address, turn.settings))
    except ValueError as error:
        return _Planned(call, stored, refusal=f"The arguments must be a JSON object: {error}")
    except ToolError as error:
        return _Planned(call, stored, refusal=str(error))
    return _Planned(call, stored, fact, tool, arguments)


async def _carry_out(
    plan: _Planned,
    turn: RunningTurn,
    policies: TurnHooks,
    places: trio.Semaphore,
    task_status: trio.TaskStatus[None],
) -> None:
    agent = policies.agent
    context = await retry_store(lambda: turn.context(plan.call.id))
    invocation = Invocation(context, agent.workspace(turn.address, turn.settings), agent.tool_timeout_s, turn)
    if not plan.stored.started:
        delegation = None
        try:
            delegation = plan.tool.delegation(plan.arguments, invocation) if plan.tool else None
        except ToolError as error:
            plan.tool, plan.refusal = None, str(error)
        await turn.report(StartingTool(plan.call, plan.fact, delegation))
    task_status.started()
    with turn.clocks.paused():
        await policies.before_tool(plan.call, plan.fact)
        result = await _run(plan, invocation)
    result = await policies.after_tool(plan.call, plan.fact, result)
    output = keep_ends(result.output, MAX_OUTPUT_BYTES) or "[No output.]"
    await turn.report(
        ToolReturned(
            plan.call.id,
            result.status,
            output,
            result.exit_code,
            result.process,
            result.usage,
            result.changed,
            plan.call.arguments,
        )
    )
    places.release()


async def _run(plan: _Planned, invocation: Invocation) -> Result:
    if not plan.tool:
        return Result(plan.refusal, "error")
    try:
        with trio.move_on_after(math.inf if plan.tool.keeps_own_time else invocation.timeout_s):
            return await plan.tool.run(plan.arguments, invocation)
    except ToolError as error:
        return Result(str(error), "error")
    except Exception as error:
        structlog.get_logger().exception("tool.crashed", tool=plan.call.name)
        return Result(f"The tool failed with {type(error).__name__}.", "error")
    return Result(f"The call timed out after {invocation.timeout_s:g} s. It may have run in part.", "error")
