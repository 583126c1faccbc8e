"""Follows one prompt to its end, and tells the recorder."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import trio

from actors.conversation import Finish, Json, ToolCall, Usage
from actors.engines.acp import wire
from actors.engines.acp.agent_process import AgentProcess
from actors.engines.acp.call_tracker import CallTracker
from actors.engines.acp.calls import TheirCall
from actors.engines.acp.connection import ASKS_PERMISSION, RequestRefused, RpcMessage, decode
from actors.engines.acp.lent_tools import LentTools
from actors.engines.external.errors import RunFailed
from actors.engines.external.recorder import Recorder
from actors.session.core.inputs import SuspendingTurn
from actors.tools.tool import Tool

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "max_turn_requests": "length",
    "refusal": "content_filter",
}


class AcpRun:
    def __init__(
        self,
        recorder: Recorder,
        process: AgentProcess,
        tools: Mapping[str, Tool[Any]],
        approved: list[ToolCall],
    ) -> None:
        self._recorder = recorder
        self._process = process
        self._tools = tools
        callers_tools = [name for name, tool in tools.items() if tool.run_by == "caller"]
        self._calls = CallTracker(recorder, approved, callers_tools)
        self._message_id: str | None = None
        self._spent_before = process.spent

    async def follow(self, prompt: list[Json]) -> tuple[Usage | None, Finish]:
        process = self._process
        process.prompt(prompt)
        try:
            async with trio.open_nursery() as self._tasks:
                process.loan.run = LentTools(self._recorder, self._calls, self._tools, self._tasks).call
                process.give_way = self._give_way
                try:
                    response = await self._read_to_response()
                finally:
                    process.loan.run = process.give_way = None
                self._tasks.cancel_scope.cancel()
        except* RunFailed as failures:
            raise failures.exceptions[0] from None
        if response.error:
            raise RequestRefused(response.error)
        result = decode(response.result, wire.PromptResult)
        if result.stop_reason == "cancelled" and not self._calls.was_denied:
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

    async def _read_to_response(self) -> RpcMessage:
        while True:
            message = None
            with trio.move_on_at(self._calls.next_start):
                message = await self._process.receive()
            async with self._calls.lock:
                if not message:
                    await self._calls.start_overdue()
                    continue
                self._recorder.turn.clocks.progressed()
                if message.method == "session/update":
                    await self._take_update(decode(message.params, wire.Notification))
                elif message.method == ASKS_PERMISSION:
                    await self._take_request(message)
                else:
                    return message

    async def _take_update(self, notification: wire.Notification) -> None:
        if notification.session_id != self._process.session:
            return  # A subagent's.
        match kind := decode(update := notification.update, wire.Update).session_update:
            case "agent_message_chunk":
                chunk = decode(update, wire.Chunk)
                if chunk.message_id != self._message_id:
                    self._recorder.paragraph()
                self._message_id = chunk.message_id
                self._recorder.text(chunk.content.as_text)
            case "agent_thought_chunk":
                self._recorder.reasoning(decode(update, wire.Chunk).content.as_text)
            case "tool_call" | "tool_call_update":
                news = decode(update, wire.CallUpdate)
                await self._calls.advance(await self._calls.note(news, is_announcement=kind == "tool_call"))
            case "usage_update":
                self._take_total(decode(update, wire.RunningTotal))

    def _take_total(self, total: wire.RunningTotal) -> None:
        if total.cumulative_usage:
            self._process.spent = total.cumulative_usage.as_ours()
        if total.cost and total.cost.currency == "USD":
            self._process.dollars = Decimal(str(total.cost.amount))

    async def _take_request(self, request: RpcMessage) -> None:
        asked = decode(request.params, wire.PermissionRequest)
        call = await self._calls.note(asked.tool_call, is_announcement=True)
        if self._calls.is_for_caller(call):
            self._process.answer(request, asked.option(approved=True))
        else:
            await self._calls.judge(call)
            self._tasks.start_soon(self._answer, request, asked, call)

    async def _answer(self, request: RpcMessage, asked: wire.PermissionRequest, call: TheirCall) -> None:
        self._process.answer(request, asked.option(approved=await self._calls.await_verdict(call)))

    def _give_way(self) -> bool:
        """A turn that only waits for a person or the caller can do so without its process."""
        turn = self._recorder.turn
        calls = turn.session.turn.calls if turn.session.turn else ()
        if not (calls and all(call.end_of_wait for call in calls)):
            return False
        self._process.must_end = True
        self._tasks.start_soon(turn.report, SuspendingTurn())
        return True
