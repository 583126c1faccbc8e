"""Follows the events of one run, holds them to the protocol's order, and tells the recorder."""

from collections.abc import Collection, Sequence
from itertools import takewhile

import msgspec

from actors.conversation import Json, ToolCall
from actors.engines.ag_ui import events, interrupts
from actors.engines.ag_ui.calls import Calls
from actors.engines.ag_ui.messages import OUR_PREFIX, StepNote
from actors.engines.ag_ui.state import State, is_quick
from actors.engines.ag_ui.text import RunText
from actors.engines.ag_ui.thread import Pause, Question, StoredThread
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.engines.external.recorder import ENDED_WITHOUT_RESULT, Recorder
from actors.offload import offload
from actors.prices import priced

MAX_INTERRUPTS = 256


class AgUiRun:
    def __init__(
        self, recorder: Recorder, thread: StoredThread, our_tools: Collection[str], sent: Sequence[Json]
    ) -> None:
        self._recorder = recorder
        self._thread = thread
        self._sent = sent
        self._resumed = thread.value.pause
        self._state = State(thread.value.state)
        self._text = RunText(recorder)
        self._calls = Calls(recorder, self._text, our_tools, self._resumed.calls if self._resumed else {})
        self._result_messages = dict(self._resumed.result_messages) if self._resumed else {}
        """LangGraph drops the results of parallel calls if it is cut short before it has them all, yet it
        would pass over a message with the id of one. So until then these ids are not the thread's."""
        self._snapshot: list[events.SnapshotMessage] = []
        self._langgraph_interrupts: list[events.Interrupt] = []
        self._has_started = False

    async def take(self, event: events.Event) -> None:
        if not (self._has_started or isinstance(event, events.RunStarted | events.RunError)):
            raise broke_protocol(f"{event.__struct_config__.tag} came before RUN_STARTED")
        self._has_started = True
        await self._calls.take(event)
        self._text.take(event)
        match event:
            case events.CallResult(call_id) if call_id in self._calls.awaited:
                self._note_result(call_id, event.message_id)
                if len(self._calls.awaited) == 1:
                    self._keep_result_ids()
                await self._save()  # The run may be cut short, and what the call did stays done.
                await self._calls.finish(call_id, event.text)
            case events.StateSnapshot(snapshot) if not event.subagent_run_id:
                self._state.replace(snapshot)
            case events.StateDelta(patch) if not event.subagent_run_id:
                await offload(self._state.patch, patch, when=not is_quick(patch))
            case events.MessagesSnapshot(messages):
                self._snapshot = messages
            case events.Custom("on_interrupt"):
                asked = self._langgraph_interrupts
                asked.append(interrupts.from_langgraph(event, len(asked)))
                _check_count(asked)
            case events.RunError():
                await self._fail(event)

    async def end(self, finished: events.RunFinished) -> None:
        outcome = finished.outcome or events.Outcome()
        if outcome.type == "cancelled":
            raise RunFailed("it cancelled its run")
        await self._take_snapshot()
        self._thread.value.pause = pause = await self._pause(outcome)
        if not pause:
            self._keep_result_ids()
        await self._save()
        if not pause:
            await self._recorder.give_up_calls(ENDED_WITHOUT_RESULT)
        for_us = list(self._calls.for_us.values())
        message = (for_us[0].message if for_us else None) or self._text.end_step()
        await self._recorder.end(
            finished.total_usage,
            calls=[call.whole() for call in for_us],
            note=StepNote(message, is_for_us=bool(for_us)).as_note(),
            goes_on=not (pause or for_us) and self._missed_latest_message(),
        )

    async def _fail(self, error: events.RunError) -> None:
        await self._save()
        if (usage := error.total_usage) and (draft := self._recorder.turn.draft):
            draft.finish(priced(usage, self._recorder.agent.price))
        raise RunFailed(error.message, retryable=True)

    async def _save(self) -> None:
        self._thread.value.state = self._state.checked()
        await self._thread.save()

    # Its snapshot of the messages has the ids that it keeps, and may have what it never streamed

    async def _take_snapshot(self) -> None:
        newest_first = takewhile(lambda message: message.role != "user", reversed(self._snapshot))
        sent_ids = {message["id"] for message in self._sent}
        fresh = [message for message in newest_first if message.id not in sent_ids][::-1]
        for message in fresh:
            for call in message.tool_calls or ():
                self._note_call(call.id, message.id)
            if message.tool_call_id:
                await self._calls.leave_to_agent(message.tool_call_id)
                self._note_result(message.tool_call_id, message.id)
                await self._calls.finish(message.tool_call_id, _as_text(message.content))
        if fresh and (last := fresh[-1]).role == "assistant" and not last.tool_calls:
            if not self._text.has_answered and self._text.message != last.id:
                self._text.say(last.id, _as_text(last.content))
            self._text.message = last.id

    def _note_call(self, call_id: str, message_id: str) -> None:
        if call := self._calls.for_us.get(call_id):
            call.message = message_id
        elif recorded := self._calls.recorded.get(call_id):
            self._thread.value.call_messages[recorded.id] = message_id

    def _note_result(self, call_id: str, message_id: str | None) -> None:
        if message_id and (recorded := self._calls.recorded.get(call_id)):
            self._result_messages[recorded.id] = message_id

    def _keep_result_ids(self) -> None:
        self._thread.value.result_messages |= self._result_messages
        self._result_messages.clear()

    def _missed_latest_message(self) -> bool:
        """LangGraph reads no messages in a run that resumes, so one that came after a stop needs another."""
        kept = [message.id for message in self._snapshot if message.role == "user"]
        if not (self._resumed and kept and kept[-1].startswith(OUR_PREFIX)):
            return False
        sent = [message["id"] for message in self._sent if message["role"] == "user"]
        return bool(sent) and sent[-1] not in kept

    # Its interrupts

    async def _pause(self, outcome: events.Outcome) -> Pause | None:
        if not (asked := outcome.interrupts or self._langgraph_interrupts):
            return None
        _check_count(asked)
        questions: list[Question] = []
        for interrupt in asked:
            questions.append(await self._question(interrupt, questions))
        # ag-ui-langgraph 0.0.47 may ask in both ways, and fails on a `resume` with several entries.
        wants_command = not outcome.interrupts or len(self._langgraph_interrupts) > 1
        turn = self._recorder.turn.state.id
        return Pause(turn, questions, self._calls.awaited, self._result_messages, wants_command)

    async def _question(self, interrupt: events.Interrupt, earlier: Sequence[Question]) -> Question:
        call_id = interrupt.tool_call_id or ""
        await self._calls.leave_to_agent(call_id)
        call = self._calls.awaited.get(call_id)
        stored = call and self._recorder.open_call(call.id)
        # A call has one approval, so a second interrupt about it must not pass on the first one's answer.
        if call and stored and not stored.approved and all(other.call != call for other in earlier):
            return Question(interrupt.id, call)
        arguments = msgspec.json.encode({"message": interrupt.message or interrupt.reason}).decode()
        note = StepNote(self._text.end_step(), is_stand_in=True).as_note()
        stand_in = await self._recorder.record_call(ToolCall("", "interrupt", arguments), note)
        return Question(interrupt.id, stand_in, is_stand_in=True)


def _check_count(asked: Sequence[events.Interrupt]) -> None:
    if len(asked) > MAX_INTERRUPTS:
        raise RunFailed(f"it has more than {MAX_INTERRUPTS} interrupts")


def _as_text(content: object) -> str:
    return content if isinstance(content, str) else msgspec.json.encode(content).decode() if content else ""
