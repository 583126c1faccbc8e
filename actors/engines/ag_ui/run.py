"""Follows the events of one run, holds them to the protocol's order, and tells the recorder."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

import jsonpatch
import msgspec

from actors.conversation import Json, ToolCall, is_too_deep
from actors.engines.ag_ui import events
from actors.engines.ag_ui.messages import PROTOCOL, StepIds
from actors.engines.ag_ui.thread import Question, StoredThread
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.engines.external.recorder import Note, Recorder
from actors.tools.tool import Result


@dataclass
class _Call:
    id: str
    name: str
    message: str | None
    fragments: list[str] = field(default_factory=list)

    def whole(self) -> ToolCall:
        return ToolCall(self.id, self.name, "".join(self.fragments) or "{}")


class Run:
    def __init__(
        self,
        recorder: Recorder,
        thread: StoredThread,
        our_tools: Collection[str],
        resumed: Mapping[str, ToolCall],
    ) -> None:
        self.finished: events.RunFinished | None = None
        self._recorder = recorder
        self._thread = thread
        self._our_tools = our_tools
        self._recorded = dict(resumed)
        """By the agent's id. It may announce one again as it resumes."""
        self._streaming: dict[str, _Call] = {}
        self._chunked: str | None = None
        self._for_us: dict[str, _Call] = {}
        self._open_texts: dict[str, bool] = {}
        """Whether each is the agent's own answer."""
        self._ids = StepIds()
        self._snapshot: list[events.SnapshotMessage] = []
        self._has_started = False
        self._has_text = False
        self._interrupts: list[events.Interrupt] = []

    async def take(self, event: events.Event) -> None:
        if isinstance(event, events.RunError):
            raise RunFailed(event.message, retryable=True)
        if not self._has_started and not isinstance(event, events.RunStarted):
            raise broke_protocol(f"{event.__struct_config__.tag} came before RUN_STARTED")
        self._has_started = True
        if self._chunked and not (
            isinstance(event, events.CallChunk) and event.tool_call_id in (None, self._chunked)
        ):
            chunked, self._chunked = self._chunked, None
            await self._end_call(chunked)
        self._take_text(event)
        await self._take_call(event)
        await self._take_thread(event)

    def _take_text(self, event: events.Event) -> None:
        match event:
            case events.TextStart(message_id, role):
                self._open_texts[message_id] = role in (None, "assistant") and not event.subagent_run_id
            case events.TextContent(message_id) | events.TextEnd(message_id) if (
                message_id not in self._open_texts
            ):
                raise broke_protocol(f"{event.__struct_config__.tag} came outside its message")
            case events.TextContent(message_id, delta) if self._open_texts[message_id]:
                self._say(message_id, delta)
            case events.TextEnd(message_id):
                del self._open_texts[message_id]
            case events.TextChunk(chunk_id, chunk) if chunk and not event.subagent_run_id:
                self._say(chunk_id or self._ids.message, chunk)
            case events.Reasoning(thought):
                self._recorder.reasoning(thought or "")

    def _say(self, message_id: str | None, text: str) -> None:
        if message_id != self._ids.message:
            self._recorder.paragraph()
        self._ids.message, self._has_text = message_id, True
        self._recorder.text(text)

    async def _take_call(self, event: events.Event) -> None:
        match event:
            case events.CallStart(call_id, name, message):
                await self._begin_call(_Call(call_id, name, message))
            case events.CallArguments(call_id, fragment):
                self._add_arguments(call_id, fragment)
            case events.CallEnd(call_id):
                await self._end_call(call_id)
            case events.CallChunk():
                if not self._chunked:
                    if not (event.tool_call_id and event.tool_call_name):
                        raise broke_protocol("the first TOOL_CALL_CHUNK of a call lacks its id or its name")
                    await self._begin_call(
                        _Call(event.tool_call_id, event.tool_call_name, event.parent_message_id)
                    )
                    self._chunked = event.tool_call_id
                self._add_arguments(self._chunked, event.delta or "")
            case events.CallResult():
                await self._finish_call(event.tool_call_id, event.text, event.message_id)

    async def _begin_call(self, call: _Call) -> None:
        if call.id in self._streaming:
            raise broke_protocol(f"the call {call.id!r} began twice")
        self._streaming[call.id] = call
        if call.id not in self._recorded:
            await self._recorder.begin_call(call.id, call.name)

    def _add_arguments(self, call_id: str, fragment: str) -> None:
        self._recorder.count(fragment)
        self._streaming_call(call_id).fragments.append(fragment)

    def _streaming_call(self, call_id: str) -> _Call:
        if call_id not in self._streaming:
            raise broke_protocol(f"the call {call_id!r} went on without TOOL_CALL_START")
        return self._streaming[call_id]

    async def _end_call(self, call_id: str) -> None:
        call = self._streaming_call(call_id)
        del self._streaming[call_id]
        if call.name in self._our_tools:
            self._for_us[call_id] = call  # It is ours to run only if the run ends without its result.
        elif call_id not in self._recorded:
            await self._record(call)

    async def _record(self, call: _Call) -> None:
        self._ids.message = call.message or self._ids.message
        self._recorded[call.id] = recorded = await self._recorder.record_call(call.whole(), self._take_note())
        await self._recorder.start_call(recorded, self._recorder.profile(recorded))

    async def _finish_call(self, call_id: str, output: str, message_id: str | None) -> None:
        if call_id in self._streaming:
            await self._end_call(call_id)
        if call_id in self._for_us:
            await self._record(self._for_us.pop(call_id))
        # An agent may repeat a result that it was given, so an unknown id is no fault.
        if recorded := self._recorded.get(call_id):
            self._recorder.has_shown, self._has_text = True, False
            self._ids.results |= {recorded.id: message_id} if message_id else {}
            await self._recorder.finish_call(recorded.id, Result(output))

    async def _take_thread(self, event: events.Event) -> None:
        thread = self._thread.value
        match event:
            case events.StateSnapshot(snapshot) if not event.subagent_run_id:
                thread.state = snapshot
            case events.StateDelta(patch) if not event.subagent_run_id:
                thread.state = _patched(thread.state, patch)
            case events.MessagesSnapshot(messages):
                self._snapshot = messages
            case events.Custom(
                "on_interrupt", value
            ):  # LangGraph's way, unless it is told to use the protocol's.
                message = value if isinstance(value, str) else msgspec.json.encode(value).decode()
                self._interrupts.append(
                    events.Interrupt(f"interrupt_{len(self._interrupts)}", message=message)
                )
            case events.RunFinished():
                self.finished = event

    async def _take_snapshot(self) -> None:
        """It has the ids that the agent keeps, and may have a result or an answer that was never streamed."""
        fresh = list(takewhile(lambda message: message.role != "user", reversed(self._snapshot)))[::-1]
        for message in fresh:
            for call in message.tool_calls or ():
                if recorded := self._recorded.get(call.id):
                    self._ids.callers[recorded.id] = message.id
                elif call.id in self._for_us:
                    self._for_us[call.id].message = message.id
            if recorded := self._recorded.get(message.tool_call_id or ""):
                self._ids.results[recorded.id] = message.id
                if self._recorder.open_call(recorded.id):
                    await self._recorder.finish_call(recorded.id, Result(str(message.content or "")))
        if fresh and (last := fresh[-1]).role == "assistant" and not last.tool_calls:
            if not self._has_text and isinstance(last.content, str):
                self._recorder.text(last.content)
            self._ids.message = last.id

    async def end(self, finished: events.RunFinished) -> None:
        outcome = finished.outcome or events.Outcome()
        if self._streaming:
            raise broke_protocol("RUN_FINISHED came in the middle of a call")
        if outcome.type == "cancelled":
            raise RunFailed("it cancelled its run")
        await self._take_snapshot()
        thread, recorder = self._thread.value, self._recorder
        questions = [await self._question(interrupt) for interrupt in outcome.interrupts or self._interrupts]
        thread.turn, thread.questions = recorder.turn.state.id if questions else "", questions
        if is_too_deep(thread.state):
            raise RunFailed("its state is nested too deep")
        await self._thread.save()
        if not questions:
            await recorder.give_up_calls("the agent ended its run without the result")
        for call in self._for_us.values():
            self._ids.message = call.message or self._ids.message
        self._ids.is_for_us = bool(self._for_us)
        calls = [call.whole() for call in self._for_us.values()]
        await recorder.end(finished.total_usage, calls=calls, note=self._take_note())

    async def _question(self, interrupt: events.Interrupt) -> Question:
        if call := self._for_us.pop(interrupt.tool_call_id or "", None):
            await self._record(call)
        if (about := self._recorded.get(interrupt.tool_call_id or "")) and self._recorder.open_call(about.id):
            return Question(interrupt.id, about, is_stand_in=False)
        arguments = msgspec.json.encode({"message": interrupt.message or interrupt.reason}).decode()
        self._ids.is_stand_in = True
        stand_in = await self._recorder.record_call(ToolCall("", "interrupt", arguments), self._take_note())
        return Question(interrupt.id, stand_in, is_stand_in=True)

    def _take_note(self) -> Note:
        ids, self._ids = self._ids, StepIds()
        return Note(PROTOCOL, msgspec.to_builtins(ids))


def _patched(state: object, patch: list[Json]) -> object:
    # A copy would let a short patch double the state at each of its steps.
    if sum(operation.get("op") == "copy" for operation in patch) > 8:
        raise RunFailed("one STATE_DELTA has more than 8 copies")
    try:
        return jsonpatch.apply_patch({} if state is None else state, patch, in_place=True)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, RecursionError) as error:
        raise broke_protocol(f"a STATE_DELTA does not apply: {str(error)[:200]}") from None
