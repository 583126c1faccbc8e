"""Follows one prompt to its end, and tells the recorder."""

import math
import secrets
from collections.abc import Mapping
from typing import Any

import trio

from actors.conversation import Finish, Json, ToolCall, Usage
from actors.engines.acp import wire
from actors.engines.acp.calls import TheirCall
from actors.engines.acp.connection import Message, Refused, decode
from actors.engines.acp.pool import AgentProcess
from actors.engines.external.errors import RunFailed
from actors.engines.external.recorder import Recorder
from actors.tools.tool import Invocation, Result, Tool, ToolError

START_GRACE_S = 0.25
"""Some agents never say that a call runs. One that has not asked for permission by then is taken to."""
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "max_turn_requests": "length",
    "refusal": "content_filter",
}


class Run:
    def __init__(
        self,
        recorder: Recorder,
        process: AgentProcess,
        tools: Mapping[str, Tool[Any]],
        approved: list[ToolCall],
    ) -> None:
        self._recorder = recorder
        self._process = process
        self._connection = process.connection
        self._tools = tools
        self._approved = [(call.name, call.legal_arguments()) for call in approved]
        """What a person allowed while no process was there to hear it. Each may pass once."""
        self._calls: dict[str, TheirCall] = {}
        self._unstarted: dict[str, TheirCall] = {}
        self._asking: list[Message] = []
        self._message_id: str | None = None
        self._was_denied = False
        self._spent_before = process.spent

    async def follow(self, prompt: list[Json]) -> tuple[Usage | None, Finish]:
        process = self._process
        process.prompt = self._connection.request(
            "session/prompt", {"sessionId": process.session, "prompt": prompt}
        )
        process.loan.run = self._run_our_tool
        response: Message | RunFailed
        try:
            async with trio.open_nursery() as self._tasks:
                try:
                    response = await self._read_to_response()
                except RunFailed as failure:
                    response = failure
                self._tasks.cancel_scope.cancel()
        finally:
            process.loan.run = None
            for request in self._asking:
                self._connection.turn_down(request)
        if isinstance(response, RunFailed):
            raise response
        process.prompt = None
        if response.error:
            raise Refused(response.error)
        result = decode(response.result, wire.PromptResult)
        if result.stop_reason == "cancelled" and not self._was_denied:
            raise RunFailed("it cancelled its own work")
        return self._usage(result), _FINISHES.get(result.stop_reason, "stop")

    def _usage(self, result: wire.PromptResult) -> Usage | None:
        now, before = self._process.spent, self._spent_before
        if result.usage:
            return result.usage.as_ours()
        if not now or now == before:
            return None
        before = before if before and before.input <= now.input else Usage()
        return Usage(
            now.input - before.input, now.cached_input - before.cached_input, now.output - before.output
        )

    async def _read_to_response(self) -> Message:
        start_at = math.inf
        while True:
            start_at = min(start_at, trio.current_time() + START_GRACE_S) if self._unstarted else math.inf
            with trio.move_on_at(start_at) as wait:
                message = await self._connection.receive()
            if wait.cancelled_caught:
                for call in list(self._unstarted.values()):
                    await self._start(call)
                continue
            self._recorder.turn.clocks.progressed()
            if message.method == "session/update":
                await self._take_update(decode(message.params, wire.Notification))
            elif message.method == "session/request_permission":
                await self._take_request(message)
            elif message.method or message.id != self._process.prompt:
                self._connection.turn_down(message)
            else:
                return message

    async def _take_update(self, notification: wire.Notification) -> None:
        if notification.session_id != self._process.session:
            return  # A subagent's.
        match decode(update := notification.update, wire.Update).session_update:
            case "agent_message_chunk":
                chunk = decode(update, wire.Chunk)
                if chunk.message_id != self._message_id:
                    self._recorder.paragraph()
                self._message_id = chunk.message_id
                self._recorder.text(chunk.content.as_text)
            case "agent_thought_chunk":
                self._recorder.reasoning(decode(update, wire.Chunk).content.as_text)
            case "tool_call" | "tool_call_update":
                await self._advance(await self._call_for(decode(update, wire.CallUpdate)))
            case "usage_update" if total := decode(update, wire.RunningTotal).cumulative_usage:
                self._process.spent = total.as_ours()

    async def _call_for(self, update: wire.CallUpdate) -> TheirCall:
        if call := self._calls.get(update.tool_call_id):
            call.update(update)
        else:
            self._calls[update.tool_call_id] = call = TheirCall.announced(update)
            await self._recorder.begin_call(update.tool_call_id, call.name)
        return call

    async def _advance(self, call: TheirCall) -> None:
        status = call.known.status
        if call.is_finished or (status in (None, "pending") and (call.recorded or not call.known.raw_input)):
            return
        recorded = await self._record(call)
        if status in (None, "pending"):
            self._unstarted[recorded.id] = call
            return
        if not ((stored := self._recorder.open_call(recorded.id)) and stored.approval):
            await self._start(call)
        if status != "in_progress":
            await self._recorder.finish_call(recorded.id, call.result())
            call.is_finished, call.known = True, wire.CallUpdate(recorded.id)

    async def _record(self, call: TheirCall) -> ToolCall:
        call.recorded = call.recorded or await self._recorder.record_call(call.whole())
        return call.recorded

    async def _start(self, call: TheirCall) -> None:
        self._unstarted.pop((whole := call.whole()).id, None)
        await self._recorder.start_call(whole, call.profile(self._recorder.agent.tools.verifiers))

    async def _take_request(self, request: Message) -> None:
        recorder, asked = self._recorder, decode(request.params, wire.PermissionRequest)
        self._asking.append(request)
        call = await self._call_for(asked.tool_call)
        if (recorded := await self._record(call)) != (whole := call.whole()):
            await recorder.check_call(whole)
        self._unstarted.pop(recorded.id, None)
        profile, stored = call.profile(recorder.agent.tools.verifiers), recorder.open_call(recorded.id)
        if (same := (whole.name, whole.legal_arguments())) in self._approved:
            self._approved.remove(same)
        elif stored and not stored.approval and recorder.agent.asks_before(profile):
            await recorder.ask(whole, profile, suspends=False)
        self._tasks.start_soon(self._answer, request, asked, call)

    async def _answer(self, request: Message, asked: wire.PermissionRequest, call: TheirCall) -> None:
        if approved := await self._recorder.await_approval(call.whole().id):
            await self._start(call)
        self._was_denied |= not approved
        # Never "always" while there is a choice: the next call is the gateway's to judge too.
        kinds = ("allow_once", "allow_always") if approved else ("reject_once", "reject_always")
        chosen = [option.option_id for kind in kinds for option in asked.options if option.kind == kind]
        self._asking.remove(request)
        if chosen:
            self._connection.answer(request, {"outcome": {"outcome": "selected", "optionId": chosen[0]}})
        else:
            self._connection.turn_down(request)

    async def _run_our_tool(self, name: str, given: Json) -> Result:
        """The agent reports the call like any of its own, and that is what the log has."""
        turn, agent = self._recorder.turn, self._recorder.agent
        if not (tool := self._tools.get(name)):
            return Result(f"There is no tool named {name!r}.", "error")
        context = await turn.context(f"call_{secrets.token_hex(12)}")
        invocation = Invocation(
            context, agent.workspace(turn.address, turn.settings), agent.tool_timeout_s, turn
        )
        try:
            with trio.fail_after(agent.tool_timeout_s):
                return await tool.run(tool.read_arguments(given), invocation)
        except ToolError as error:
            return Result(str(error), "error")
        except trio.TooSlowError:
            return Result("The call timed out. It may have run in part.", "error")
