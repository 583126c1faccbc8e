"""The state machine's rules for a tool call, from the model's asking to its one result.

asked --[approval]--> started --> ok | error | cancelled | unknown | yielded --> process ended
           \\--> denied

`suspended_calls.py` has the waits on the way.
"""

from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.endings import Ending, Interrupt, Termination
from actors.session.core.inputs import Send, StartingTool, ToolReturned
from actors.session.core.mail import Message, Stop
from actors.session.core.state import Background, OpenCall

ANNOUNCED_CHARACTERS = 4000
_NODE_LOST = "the node that ran it died or lost its lease (turn_lease_lost)"


def start(builder: DecisionBuilder, starting: StartingTool) -> None:
    call, child = starting.call, starting.delegation
    builder.emit(
        events.ToolStarted(builder.turn.id, call.id, call.name, call.legal_arguments(), starting.fact)
    )
    builder.change_call(call.id, started=True, fact=starting.fact, child=child and child.session)
    if child:
        builder.sends.append(Send(child.session, child.task, child.agent, child.settings))
        builder.change_turn(children=(*builder.turn.children, child.session))


def close(builder: DecisionBuilder, result: ToolReturned) -> None:
    turn, call = builder.turn, builder.call(result.call)
    resolve_approval(builder, call, "closed", approved=False)
    builder.emit(
        events.ToolFinished(
            turn.id,
            call.id,
            result.status,
            result.output,
            result.exit_code,
            result.process,
            result.changed,
            result.images,
        )
    )
    others = tuple(other for other in turn.calls if other.id != call.id)
    builder.change_turn(calls=others, usage=turn.usage + (result.usage or call.child_usage))
    if result.process:
        builder.change(processes=(*builder.state.processes, Background(result.process, turn.id, turn.payer)))


def resolve_approval(
    builder: DecisionBuilder, call: OpenCall, reason: events.Resolution, *, approved: bool
) -> None:
    if call.approval:
        builder.emit(events.ApprovalResolved(builder.turn.id, call.approval.id, call.id, approved, reason))
        builder.change_call(call.id, approval=None)


def cancel(builder: DecisionBuilder, call: OpenCall, ending: Ending) -> None:
    progress = "It may have run in part." if call.started and not call.own_approval else "It did not run."
    close(builder, ToolReturned(call.id, "cancelled", f"Cancelled. {ending.notice} {progress}"))


def stop_children(builder: DecisionBuilder, ending: Ending) -> None:
    """An interrupt also reaches those that have answered, since they may have left processes behind."""
    at_work = {call.child for call in builder.turn.calls}
    source = ending.source if isinstance(ending, Interrupt) else "parent_failed"
    for child in builder.turn.children:
        if child in at_work or isinstance(ending, Interrupt):
            builder.sends.append(Send(child, Stop(source=source, all_processes=True)))


def running_here(builder: DecisionBuilder) -> list[OpenCall]:
    """What a delegate or the caller runs goes on, whatever becomes of this node. So does an approval."""
    started = (call for call in builder.turn.calls if call.started)
    return [call for call in started if not (call.runs_elsewhere or call.approval)]


def recover(builder: DecisionBuilder) -> None:
    """Closes what the last holder had started. It may have had its effect, so it never runs again."""
    for call in running_here(builder) if builder.running else ():
        advice = "It was not run again. Check what it did before you repeat it."
        close(builder, ToolReturned(call.id, "unknown", f"The outcome is unknown: {_NODE_LOST}. {advice}"))
    for process in builder.state.processes:
        end_process(builder, events.ProcessEnded(process.id, f"has an unknown outcome: {_NODE_LOST}", ""))


# Background processes


def end_process(builder: DecisionBuilder, ended: events.ProcessEnded, *, announce: bool = True) -> None:
    builder.emit(ended)
    payer = next((p.payer for p in builder.state.processes if p.id == ended.process), None)
    builder.change(processes=tuple(p for p in builder.state.processes if p.id != ended.process))
    if announce:
        text = f"The background process {ended.process} {ended.ending}."
        if ended.withheld:
            text += " The `process` tool has its output."
        elif ended.output:
            text += f" Its last output:\n{ended.output[-ANNOUNCED_CHARACTERS:]}"
        message = Message(f"end-of-{ended.process}", (text,), "queue", "process", on_behalf_of=payer)
        builder.sends.append(Send(None, message))


def kill_processes(builder: DecisionBuilder, cause: Interrupt | Termination, turn: str | None = None) -> None:
    """All of them, or one turn's. What was stopped on purpose must not start a turn by being announced."""
    name = cause.source if isinstance(cause, Interrupt) else cause.hook
    for process in builder.state.processes:
        if turn in (None, process.turn):
            killed = events.ProcessEnded(process.id, f"was killed ({name})", "")
            end_process(builder, killed, announce=name == "gateway_shutdown")
