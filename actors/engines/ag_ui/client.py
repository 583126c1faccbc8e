"""Runs an agent that serves AG-UI over HTTP."""

import secrets
from collections.abc import Mapping

import msgspec

from actors.conversation import AssistantMessage, Json
from actors.engines.ag_ui import interrupts
from actors.engines.ag_ui.endpoint import AgentEndpoint, NotStarted
from actors.engines.ag_ui.messages import StepNote, messages_of
from actors.engines.ag_ui.run import AgUiRun
from actors.engines.ag_ui.thread import StoredThread, Thread
from actors.engines.common.tool_calls import run_open_calls
from actors.engines.external.errors import RunFailed
from actors.engines.external.recorder import Recorder
from actors.http.reach import Reach
from actors.redaction import Redactor
from actors.session.running_turn import RunningTurn
from actors.tools.toolbox import Toolbox

_WHO_ASKS = ("tenant", "session", "turn", "sender", "metadata")


class AgUiClient:
    def __init__(self, url: str, headers: Mapping[str, str], reach: Reach | None = None) -> None:
        self.redactor = Redactor((), {}, headers)
        self._endpoint = AgentEndpoint(url, headers, reach)

    def close(self) -> None:
        self._endpoint.close()

    async def probe(self) -> str:
        return await self._endpoint.probe()

    async def run(self, recorder: Recorder) -> None:
        turn = recorder.turn
        thread = await StoredThread.recall(turn)
        with turn.clocks.paused():
            toolbox = await recorder.agent.tools.toolbox(turn)
        answers = await _settle_last_run(recorder, thread.value, toolbox)
        await recorder.check_limits()
        request = await _begin(recorder, thread.value, toolbox)
        run = AgUiRun(recorder, thread, toolbox.tools, request["messages"])
        if pause := thread.value.pause:
            interrupts.add_answers(request, pause, answers)
            await recorder.forbid_repeat()
        # What is approved may run from here on, so no later run may carry these answers again.
        thread.value.pause = None
        await thread.save()
        try:
            finished = await self._endpoint.run(msgspec.json.encode(request), run.take, turn.clocks)
        except NotStarted:
            thread.value.pause = pause
            await thread.save()
            raise
        except RunFailed:
            recorder.has_shown |= bool(pause)
            raise
        await run.end(finished)


async def _settle_last_run(recorder: Recorder, thread: Thread, toolbox: Toolbox) -> interrupts.Answers:
    """Gets what the agent came back for: answers to its interrupts, and results of our tools."""
    turn = recorder.turn
    if thread.pause and not interrupts.is_in(turn.history, thread.pause):
        thread.pause = None
    answers = await interrupts.collect_answers(thread.pause, recorder) if thread.pause else {}
    if _has_calls_for_us(turn):
        await run_open_calls(turn, recorder.hooks, toolbox.tools)
    if not thread.pause:
        await recorder.give_up_calls("its run was lost")
    return answers


def _has_calls_for_us(turn: RunningTurn) -> bool:
    last = turn.history.items[-1] if turn.state.calls else None
    return isinstance(last, AssistantMessage) and StepNote.of(last).is_for_us


async def _begin(recorder: Recorder, thread: Thread, toolbox: Toolbox) -> Json:
    """Gives the run's `RunAgentInput`."""
    turn = recorder.turn
    prompt = await recorder.begin(toolbox, reads_steers=not thread.pause)
    context = await turn.context()
    return {
        "threadId": thread.id,
        "runId": f"run_{secrets.token_hex(12)}",
        "state": thread.state,
        "messages": messages_of(prompt, turn.history.marks, thread),
        "tools": prompt.tools,
        "context": [],
        "forwardedProps": {"turnkeeper": {name: getattr(context, name) for name in _WHO_ASKS}},
    }
