"""Runs the tool calls of one step."""

import trio

from actors.agent.agent import Agent
from actors.agent.history import History
from actors.models.conversation import ToolCall
from actors.session.inputs import StartingTool, ToolReturned
from actors.session.running import RunningTurn
from actors.text import keep_ends
from actors.tools.tool import MAX_OUTPUT_BYTES, Result


async def run_open_calls(turn: RunningTurn, agent: Agent, history: History) -> None:
    open_ids = {call.id for call in turn.state.calls}
    for call in history.last_calls():
        if call.id in open_ids:
            await turn.report(StartingTool(call))
            with turn.vitals.excused():
                result = await _run(call, agent)
            output = keep_ends(result.output, MAX_OUTPUT_BYTES)
            await turn.report(ToolReturned(call.id, result.status, output, result.exit_code))


async def _run(call: ToolCall, agent: Agent) -> Result:
    if not (tool := agent.tools.get(call.name)):
        return Result(
            f"There is no tool named {call.name!r}. Tools: {', '.join(agent.tools) or 'none'}.", "error"
        )
    try:
        arguments = call.parse_arguments()
    except ValueError as error:
        return Result(f"The arguments must be a JSON object: {error}", "error")
    with trio.move_on_after(agent.tool_timeout_s):
        return await tool.run(arguments)
    return Result(f"Timed out after {agent.tool_timeout_s:g} s.", "error")
