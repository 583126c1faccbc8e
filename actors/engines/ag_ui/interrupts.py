"""Interrupts become approvals, and the answers go back with the run that resumes."""

from contextlib import suppress

import msgspec

from actors.conversation import AssistantMessage, Json
from actors.engines.ag_ui.events import Custom, Interrupt
from actors.engines.ag_ui.thread import Pause
from actors.engines.external.recorder import Recorder
from actors.session.core.events import ApprovalResolved
from actors.session.core.inputs import SuspendingTurn
from actors.session.history import History
from actors.tools.tool import Result

Answers = dict[str, bool]
"""By interrupt: whether it was approved."""


def from_langgraph(event: Custom, number: int) -> Interrupt:
    """Reads `on_interrupt`, whose value is what the graph passed to `interrupt()`, as text."""
    text = event.value if isinstance(event.value, str) else msgspec.json.encode(event.value).decode()
    fields: Json = {}
    with suppress(msgspec.DecodeError, RecursionError):
        fields = msgspec.json.decode(text, type=Json)
    raw = event.raw_event if isinstance(event.raw_event, dict) else {}
    call = fields.get("toolCallId") or fields.get("tool_call_id")
    return Interrupt(str(raw.get("id", number)), message=text, tool_call_id=str(call) if call else None)


def is_in(history: History, pause: Pause) -> bool:
    """False once `/new` or `/undo` has taken away the calls that it is about."""
    steps = (item for item in history.items if isinstance(item, AssistantMessage))
    return any(pause.questions[0].call in step.calls for step in steps)


async def collect_answers(pause: Pause, recorder: Recorder) -> Answers:
    """Suspends the turn for each that has no answer yet. What an earlier turn left is denied."""
    turn = recorder.turn
    if pause.turn != turn.state.id:
        return {question.interrupt: False for question in pause.questions}
    for question in pause.questions:
        if not (stored := recorder.open_call(question.call.id)):
            continue
        if stored.approval:
            await turn.report(SuspendingTurn())
        elif not stored.approved:
            await recorder.ask(question.call, await recorder.profile(question.call), suspends=True)
        elif question.is_stand_in:
            await recorder.start_call(question.call, await recorder.profile(question.call))
            await recorder.finish_call(question.call.id, Result("Approved."))
    resolved = (event for event in await turn.events() if isinstance(event, ApprovalResolved))
    approved = {event.call for event in resolved if event.approved}
    return {question.interrupt: question.call.id in approved for question in pause.questions}


def add_answers(request: Json, pause: Pause, answers: Answers) -> None:
    payloads = {interrupt: {"approved": approved} for interrupt, approved in answers.items()}
    if pause.wants_command:
        first, *others = payloads.values()
        request["forwardedProps"]["command"] = {"resume": payloads if others else first}
    else:
        request["resume"] = [
            {"interruptId": interrupt, "status": "resolved", "payload": payload}
            for interrupt, payload in payloads.items()
        ]
