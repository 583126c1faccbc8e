"""Runs our tools for the agent, under the same hooks and approvals as a call that asks for permission."""

import secrets
from collections.abc import Mapping
from typing import Any

import trio

from actors.conversation import Json
from actors.engines.acp.call_tracker import CallTracker
from actors.engines.acp.wire import CallUpdate
from actors.engines.external.recorder import Recorder
from actors.tools.tool import Invocation, Result, Tool, ToolError

ANNOUNCEMENT_WAIT_S = 1
"""The agent reports the call on its output too, and the two race. The log is to have it once."""


class LentTools:
    def __init__(
        self, recorder: Recorder, calls: CallTracker, tools: Mapping[str, Tool[Any]], tasks: trio.Nursery
    ) -> None:
        self._recorder = recorder
        self._calls = calls
        self._tools = tools
        self._tasks = tasks

    async def call(self, name: str, given: Json) -> Result:
        """For the server's task. The work is done in one of the run's, so that it ends with the run."""
        if not (tool := self._tools.get(name)):
            return Result(f"There is no tool named {name!r} in this turn.", "error")
        result, done = Result("The turn was stopped. It may have run in part.", "error"), trio.Event()

        async def work() -> None:
            nonlocal result
            try:
                result = await self._run_if_allowed(tool, given)
            finally:
                done.set()

        self._tasks.start_soon(work)
        await done.wait()
        return result

    async def _run_if_allowed(self, tool: Tool[Any], given: Json) -> Result:
        calls, name, their_id = self._calls, tool.schema.name, f"call_{secrets.token_hex(12)}"
        with trio.move_on_after(ANNOUNCEMENT_WAIT_S):
            their_id = (await calls.claim(name)).known.tool_call_id
        async with calls.lock:
            call = await calls.note(CallUpdate(their_id, name))
            call.is_claimed, call.given = True, given
            if call.allowed != given:
                await calls.judge(call)
        if not await calls.await_verdict(call):
            return Result("This call was not approved, so it did not run.", "denied")
        await calls.finish(call, result := await self._run(tool, given, call.whole().id))
        return result

    async def _run(self, tool: Tool[Any], given: Json, call_id: str) -> Result:
        turn, agent = self._recorder.turn, self._recorder.agent
        workspace = agent.workspace(turn.address, turn.settings)
        invocation = Invocation(await turn.context(call_id), workspace, agent.tool_timeout_s, turn)
        try:
            with trio.fail_after(agent.tool_timeout_s):
                return await tool.run(tool.read_arguments(given), invocation)
        except ToolError as error:
            return Result(str(error), "error")
        except trio.TooSlowError:
            return Result("The call timed out. It may have run in part.", "error")
