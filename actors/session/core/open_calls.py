"""The state machine's rules for a tool call, from the model's asking to its one result.

asked --[approval]--> started --> ok | error | cancelled | unknown | yielded --> process ended
           \\--> denied
"""

from datetime import timedelta
from typing import Any, Literal

from msgspec.structs import replace

from actors.session.core import events
from actors.session.core.decision_builder import Ledger
from actors.session.core.endings import Ending, Interrupt, Termination
from actors.session.core.inputs import AskingApproval, ChildChanged, Send, StartingTool, ToolReturned
from actors.session.core.mail import Message, Stop, Verdict
from actors.session.core.state import Approval, Background, OpenCall

ANNOUNCED_CHARACTERS = 4000
_NODE_LOST = "the node that ran it died or lost its lease (turn_lease_lost)"
_DENIALS = {
    "answered": "The user denied this call, so it did not run.",
    "expired": "Nobody approved this call in time, so it was denied and did not run.",
}


def start(ledger: Ledger, starting: StartingTool) -> None:
    call, child = starting.call, starting.delegation
    ledger.emit(events.ToolStarted(ledger.turn.id, call.id, call.name, call.legal_arguments(), starting.fact))
    _change(ledger, call.id, started=True, fact=starting.fact, child=child and child.session)
    if child:
        ledger.sends.append(Send(child.session, child.task, child.agent, child.settings))
        ledger.change_turn(children=(*ledger.turn.children, child.session))


def close(ledger: Ledger, result: ToolReturned) -> None:
    turn, call = ledger.turn, _find(ledger, result.call)
    _resolve(ledger, call, "closed", approved=False)
    ledger.emit(
        events.ToolFinished(
            turn.id, call.id, result.status, result.output, result.exit_code, result.process, result.changed
        )
    )
    others = tuple(other for other in turn.calls if other.id != call.id)
    read = result.arguments if call.fact and call.fact.kind == "read" else ""
    streak = turn.streak.after(call.name, result.status, result.exit_code, result.output, read)
    ledger.change_turn(calls=others, streak=streak, usage=turn.usage + (result.usage or call.child_usage))
    if result.process:
        ledger.change(processes=(*ledger.state.processes, Background(result.process, turn.id)))


def cancel(ledger: Ledger, call: OpenCall, ending: Ending) -> None:
    progress = "It may have run in part." if call.started else "It did not run."
    close(ledger, ToolReturned(call.id, "cancelled", f"Cancelled. {ending.notice} {progress}"))


def stop_children(ledger: Ledger, ending: Ending) -> None:
    """An interrupt also reaches those that have answered, since they may have left processes behind."""
    at_work = {call.child for call in ledger.turn.calls}
    source = ending.source if isinstance(ending, Interrupt) else "parent_failed"
    for child in ledger.turn.children:
        if child in at_work or isinstance(ending, Interrupt):
            ledger.sends.append(Send(child, Stop(source=source, all_processes=True)))


def running_here(ledger: Ledger) -> list[OpenCall]:
    """A delegate is not among them: it has a node of its own, and the next holder goes on watching it."""
    return [call for call in ledger.turn.calls if call.started and not call.child]


def recover(ledger: Ledger) -> None:
    """Closes what the last holder had started. It may have had its effect, so it never runs again."""
    for call in running_here(ledger) if ledger.running else ():
        advice = "It was not run again. Check what it did before you repeat it."
        close(ledger, ToolReturned(call.id, "unknown", f"The outcome is unknown: {_NODE_LOST}. {advice}"))
    for process in ledger.state.processes:
        end_process(ledger, events.ProcessEnded(process.id, f"has an unknown outcome: {_NODE_LOST}", ""))


# Approvals


def ask(ledger: Ledger, asking: AskingApproval) -> None:
    call, situation = asking.call, ledger.situation
    expires_at = situation.now + timedelta(seconds=asking.timeout_s)
    request = events.ApprovalRequested(
        "",
        f"a_{situation.fresh_id}",
        "",
        call.name,
        call.legal_arguments(),
        asking.fact.risk,
        asking.fact,
        expires_at,
    )
    _request(ledger, call.id, request)
    _change(ledger, call.id, fact=asking.fact)


def own_approval(ledger: Ledger) -> tuple[OpenCall, Approval] | None:
    calls = ledger.state.turn.calls if ledger.state.turn else ()
    return next(((call, call.approval) for call in calls if call.approval and not call.child), None)


def answer(ledger: Ledger, verdict: Verdict) -> bool:
    """False if that approval is not pending."""
    if not (pending := own_approval(ledger)) or pending[1].id != verdict.approval:
        return False
    _decide(ledger, pending[0], "answered", approved=verdict.approved)
    return True


def expire(ledger: Ledger) -> None:
    if (pending := own_approval(ledger)) and pending[1].expires_at <= ledger.situation.now:
        _decide(ledger, pending[0], "expired", approved=False)


def mirror_child(ledger: Ledger, child: ChildChanged) -> None:
    """A delegate's approval is asked in its parent too, since that is where the user is."""
    call = _find(ledger, child.call)
    if (call.approval and call.approval.id) != (child.request and child.request.approval):
        expired = (
            not child.last_approved and call.approval and call.approval.expires_at <= ledger.situation.now
        )
        _resolve(ledger, call, "expired" if expired else "answered", approved=child.last_approved)
        if child.request:
            _request(ledger, call.id, replace(child.request, child=call.child))
    _change(ledger, call.id, child_usage=child.spent)


def _request(ledger: Ledger, call_id: str, request: events.ApprovalRequested) -> None:
    ledger.emit(replace(request, turn=ledger.turn.id, call=call_id))
    _change(ledger, call_id, approval=Approval(request.approval, request.expires_at))


def _decide(
    ledger: Ledger, call: OpenCall, reason: Literal["answered", "expired"], *, approved: bool
) -> None:
    _resolve(ledger, call, reason, approved=approved)
    if approved:
        _change(ledger, call.id, approved=True)
    else:
        close(ledger, ToolReturned(call.id, "denied", _DENIALS[reason]))


def _resolve(
    ledger: Ledger, call: OpenCall, reason: Literal["answered", "expired", "closed"], *, approved: bool
) -> None:
    if call.approval:
        ledger.emit(events.ApprovalResolved(ledger.turn.id, call.approval.id, call.id, approved, reason))
        _change(ledger, call.id, approval=None)


# Background processes


def end_process(ledger: Ledger, ended: events.ProcessEnded, *, announce: bool = True) -> None:
    ledger.emit(ended)
    ledger.change(processes=tuple(p for p in ledger.state.processes if p.id != ended.process))
    if announce:
        text = f"The background process {ended.process} {ended.ending}."
        if ended.withheld:
            text += " The `process` tool has its output."
        elif ended.output:
            text += f" Its last output:\n{ended.output[-ANNOUNCED_CHARACTERS:]}"
        ledger.sends.append(Send(None, Message(f"end-of-{ended.process}", (text,), "queue", "process")))


def kill_processes(ledger: Ledger, cause: Interrupt | Termination, turn: str | None = None) -> None:
    """All of them, or one turn's. What was stopped on purpose must not start a turn by being announced."""
    name = cause.source if isinstance(cause, Interrupt) else cause.hook
    for process in ledger.state.processes:
        if turn in (None, process.turn):
            killed = events.ProcessEnded(process.id, f"was killed ({name})", "")
            end_process(ledger, killed, announce=name == "gateway_shutdown")


def _find(ledger: Ledger, call_id: str) -> OpenCall:
    return next(call for call in ledger.turn.calls if call.id == call_id)


def _change(ledger: Ledger, call_id: str, **changes: Any) -> None:
    calls = (replace(call, **changes) if call.id == call_id else call for call in ledger.turn.calls)
    ledger.change_turn(calls=tuple(calls))
