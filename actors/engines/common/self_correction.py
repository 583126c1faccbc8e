"""Runs an agent's `self_correct` command, and gives its failure back to the model."""

import trio

from actors.conversation import ToolCall
from actors.engines.common.agent import Agent, Policies
from actors.engines.common.interception import Interceptor
from actors.process import Process
from actors.session.core.events import SelfCorrected
from actors.session.core.inputs import Noted
from actors.session.running_turn import RunningTurn
from actors.tools.analysis.profiles import shell_profile
from actors.tools.tool import Result

_OUTPUT_CHARACTERS = 8000


async def self_correct(turn: RunningTurn, agent: Agent, policies: Policies, hooks: Interceptor) -> None:
    """A redirect calls it off until after the next step, since the user should not wait for it."""
    command, launcher = policies.self_correct, policies.launcher
    assert command
    workspace = agent.workspace(turn.address, turn.settings)
    process = Process(command, "", agent.tool_timeout_s)

    async def run() -> None:
        await process.run(
            launcher.command_line(command, workspace), workspace, launcher.environment(workspace)
        )
        nursery.cancel_scope.cancel()

    with turn.clocks.paused():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(run)
            await turn.user_waiting.wait()
            nursery.cancel_scope.cancel()
    if not process.done.is_set():
        return
    output = process.output.text()[-_OUTPUT_CHARACTERS:]
    result = Result(output, "error" if process.exit_code != 0 else "ok", process.exit_code)
    output = (await hooks.tool_result(ToolCall("self_correct", "self_correct", "{}"), result)).output
    fact = shell_profile(command, str(workspace), policies.verifiers)
    checked = SelfCorrected(turn.state.id, fact, process.exit_code, output)
    complaint = f"The check `{command}` {process.ending} after your changes. Mend that.\n{output}"
    await turn.report(Noted(checked, complaint if process.exit_code != 0 else None))
