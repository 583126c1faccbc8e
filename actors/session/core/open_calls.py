"""The state machine's rules for a tool call, from the model's asking to its one result.

asked --[approval]--> started --> ok | error | cancelled | unknown | yielded --> process ended
           \\--> denied
"""

from datetime import timedelta
from typing import Any, Literal

from msgspec.structs import replace

from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.endings import Ending, Interrupt, Termination
from actors.session.core.inputs import AskingApproval, ChildChanged, Send, StartingTool, ToolReturned
from actors.session.core.mail import ApprovalAnswer, Message, Stop
from actors.session.core.state import Approval, Background, OpenCall

ANNOUNCED_CHARACTERS = 4000
_NODE_LOST = "the node that ran it died or lost its lease (turn_lease_lost)"
_DENIALS = {
    "answered": "The user denied this call, so it did not run.",
    "expired": "Nobody approved this call in time, so it was denied and did not run.",
}


def start(builder: DecisionBuilder, starting: StartingTool) -> None:
    call, child = starting.call, starting.delegation
    builder.emit(
        events.ToolStarted(builder.turn.id, call.id, call.name, call.legal_arguments(), starting.fact)
    )
    _change(builder, call.id, started=True, fact=starting.fact, child=child and child.session)
    if child:
        builder.sends.append(Send(child.session, child.task, child.agent, child.settings))
        builder.change_turn(children=(*builder.turn.children, child.session))


def close(builder: DecisionBuilder, result: ToolReturned) -> None:
    turn, call = builder.turn, _find(builder, result.call)
    _resolve(builder, call, "closed", approved=False)
    builder.emit(
        events.ToolFinished(
            turn.id, call.id, result.status, result.output, result.exit_code, result.process, result.changed
        )
    )
    others = tuple(other for other in turn.calls if other.id != call.id)
    read = result.arguments if call.fact and call.fact.kind == "read" else ""
    streak = turn.streak.after(call.name, result.status, result.exit_code, result.output, read)
    builder.change_turn(calls=others, streak=streak, usage=turn.usage + (result.usage or call.child_usage))
    if result.process:
        builder.change(processes=(*builder.state.processes, Background(result.process, turn.id)))


def cancel(builder: DecisionBuilder, call: OpenCall, ending: Ending) -> None:
    progress = "It may have run in part." if call.started else "It did not run."
    close(builder, ToolReturned(call.id, "cancelled", f"Cancelled. {ending.notice} {progress}"))


def stop_children(builder: DecisionBuilder, ending: Ending) -> None:
    """An interrupt also reaches those that have answered, since they may have left processes behind."""
    at_work = {call.child for call in builder.turn.calls}
    source = ending.source if isinstance(ending, Interrupt) else "parent_failed"
    for child in builder.turn.children:
        if child in at_work or isinstance(ending, Interrupt):
            builder.sends.append(Send(child, Stop(source=source, all_processes=True)))


def running_here(builder: DecisionBuilder) -> list[OpenCall]:
    """A delegate is not among them: it has a node of its own, and the next holder goes on watching it."""
    return [call for call in builder.turn.calls if call.started and not call.child]


def recover(builder: DecisionBuilder) -> None:
    """Closes what the last holder had started. It may have had its effect, so it never runs again."""
    for call in running_here(builder) if builder.running else ():
        advice = "It was not run again. Check what it did before you repeat it."
        close(builder, ToolReturned(call.id, "unknown", f"The outcome is unknown: {_NODE_LOST}. {advice}"))
    for process in builder.state.processes:
        end_process(builder, events.ProcessEnded(process.id, f"has an unknown outcome: {_NODE_LOST}", ""))


# Approvals


def ask(builder: DecisionBuilder, asking: AskingApproval) -> None:
    call, context = asking.call, builder.context
    expires_at = context.now + timedelta(seconds=asking.timeout_s)
    request = events.ApprovalRequested(
        "",
        f"a_{context.fresh_id}",
        "",
        call.name,
        call.legal_arguments(),
        asking.fact.risk,
        asking.fact,
        expires_at,
    )
    _request(builder, call.id, request)
    _change(builder, call.id, fact=asking.fact)


def own_approval(builder: DecisionBuilder) -> tuple[OpenCall, Approval] | None:
    calls = builder.state.turn.calls if builder.state.turn else ()
    return next(((call, call.approval) for call in calls if call.approval and not call.child), None)


def answer(builder: DecisionBuilder, verdict: ApprovalAnswer) -> bool:
    """False if that approval is not pending."""
    if not (pending := own_approval(builder)) or pending[1].id != verdict.approval:
        return False
    _decide(builder, pending[0], "answered", approved=verdict.approved)
    return True


def expire(builder: DecisionBuilder) -> None:
    if (pending := own_approval(builder)) and pending[1].expires_at <= builder.context.now:
        _decide(builder, pending[0], "expired", approved=False)


def mirror_child(builder: DecisionBuilder, child: ChildChanged) -> None:
    """A delegate's approval is asked in its parent too, since that is where the user is."""
    call = _find(builder, child.call)
    if (call.approval and call.approval.id) != (child.request and child.request.approval):
        expired = (
            not child.last_approved and call.approval and call.approval.expires_at <= builder.context.now
        )
        _resolve(builder, call, "expired" if expired else "answered", approved=child.last_approved)
        if child.request:
            _request(builder, call.id, replace(child.request, child=call.child))
    _change(builder, call.id, child_usage=child.spent)


def _request(builder: DecisionBuilder, call_id: str, request: events.ApprovalRequested) -> None:
    builder.emit(replace(request, turn=builder.turn.id, call=call_id))
    _change(builder, call_id, approval=Approval(request.approval, request.expires_at))


def _decide(
    builder: DecisionBuilder, call: OpenCall, reason: Literal["answered", "expired"], *, approved: bool
) -> None:
    _resolve(builder, call, reason, approved=approved)
    if approved:
        _change(builder, call.id, approved=True)
    else:
        close(builder, ToolReturned(call.id, "denied", _DENIALS[reason]))


def _resolve(
    builder: DecisionBuilder,
    call: OpenCall,
    reason: Literal["answered", "expired", "closed"],
    *,
    approved: bool,
) -> None:
    if call.approval:
        builder.emit(events.ApprovalResolved(builder.turn.id, call.approval.id, call.id, approved, reason))
        _change(builder, call.id, approval=None)


# Background processes


def end_process(builder: DecisionBuilder, ended: events.ProcessEnded, *, announce: bool = True) -> None:
    builder.emit(ended)
    builder.change(processes=tuple(p for p in builder.state.processes if p.id != ended.process))
    if announce:
        text = f"The background process {ended.process} {ended.ending}."
        if ended.withheld:
            text += " The `process` tool has its output."
        elif ended.output:
            text += f" Its last output:\n{ended.output[-ANNOUNCED_CHARACTERS:]}"
        builder.sends.append(Send(None, Message(f"end-of-{ended.process}", (text,), "queue", "process")))


def kill_processes(builder: DecisionBuilder, cause: Interrupt | Termination, turn: str | None = None) -> None:
    """All of them, or one turn's. What was stopped on purpose must not start a turn by being announced."""
    name = cause.source if isinstance(cause, Interrupt) else cause.hook
    for process in builder.state.processes:
        if turn in (None, process.turn):
            killed = events.ProcessEnded(process.id, f"was killed ({name})", "")
            end_process(builder, killed, announce=name == "gateway_shutdown")


def _find(builder: DecisionBuilder, call_id: str) -> OpenCall:
    return next(call for call in builder.turn.calls if call.id == call_id)


def _change(builder: DecisionBuilder, call_id: str, **changes: Any) -> None:
    calls = (replace(call, **changes) if call.id == call_id else call for call in builder.turn.calls)
    builder.change_turn(calls=tuple(calls))
