"""Runs our tools and the caller's for the agent, under the same hooks as a call that asks for permission."""

import secrets
from collections.abc import Mapping
from typing import Any

import trio

from actors.conversation import Json
from actors.engines.acp.call_tracker import CallTracker
from actors.engines.acp.calls import TheirCall
from actors.engines.acp.wire import CallUpdate
from actors.engines.common.tool_calls import run_tool
from actors.engines.external.recorder import Recorder
from actors.tools.caller import posted_result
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
        self._callers_attention = trio.StrictFIFOLock()
        """One call at a time, since a served protocol's response ends with the first."""

    async def call(self, name: str, given: Json) -> Result:
        """For the server's task. The work is done in one of the run's, so that it ends with the run."""
        if not (tool := self._tools.get(name)):
            return Result(f"There is no tool named {name!r} in this turn.", "error")
        result, done = Result("The turn was stopped. It may have run in part.", "error"), trio.Event()

        async def work() -> None:
            nonlocal result
            try:
                call = await self._claim(name, given)
                call.given = given
                if tool.run_by == "caller":
                    result = await self._ask_caller(call)
                else:
                    result = await self._run_if_allowed(call, tool, given)
            finally:
                done.set()

        self._tasks.start_soon(work)
        await done.wait()
        return result

    async def _claim(self, name: str, given: Json) -> TheirCall:
        with trio.move_on_after(ANNOUNCEMENT_WAIT_S):
            return await self._calls.claim(name, given)
        async with self._calls.lock:
            call = await self._calls.note(CallUpdate(f"call_{secrets.token_hex(12)}", name))
            call.is_claimed = True
        return call

    async def _ask_caller(self, call: TheirCall) -> Result:
        async with self._callers_attention:
            async with self._calls.lock:
                if not call.is_finished:
                    await self._calls.ask_caller(call)
            stored = await self._recorder.await_mail(call.whole().id)
            if not (stored and (result := posted_result(self._recorder.turn, stored))):
                result = Result("The outcome is unknown: no result came in time.", "unknown")
            await self._calls.finish(call, result)
        return result

    async def _run_if_allowed(self, call: TheirCall, tool: Tool[Any], given: Json) -> Result:
        calls = self._calls
        async with calls.lock:
            if call.allowed != given:
                await calls.judge(call)
        if not await calls.await_verdict(call):
            return Result("This call was not approved, so it did not run.", "denied")
        await calls.finish(call, result := await self._run(tool, given, call.whole().id))
        return result

    async def _run(self, tool: Tool[Any], given: Json, call_id: str) -> Result:
        turn, agent = self._recorder.turn, self._recorder.agent
        workspace = agent.workspace(turn.address, turn.settings)
        invocation = Invocation(
            await turn.context(call_id), workspace, agent.tool_timeout_s, turn, agent.timezone_in(turn)
        )
        try:
            arguments = tool.read_arguments(given)
        except ToolError as error:
            return Result(str(error), "error")
        with turn.clocks.paused():
            return await run_tool(tool, arguments, invocation)
