"""Calls that wait for mail: for a person's approval, or for a result that is made elsewhere.

A turn with nothing to do but wait is suspended. It has no task, slot or lease, so it costs nothing and
outlives any node. The mail, or the end of the wait, lets it be claimed and run anew from its state.
"""

from datetime import datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from actors.conversation import ToolCall, Usage
from actors.session.core import events, open_calls
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.inputs import AskingApproval, Send, SuspendingCall, ToolReturned
from actors.session.core.mail import ApprovalAnswer, CallResults, ChildProgress, Outcome
from actors.session.core.state import Approval, OpenCall, Turn

_NO_RESULT = "The outcome is unknown: no result came in time. Check what it did before you repeat it."
_DENIALS = {
    "answered": "The user denied this call, so it did not run.",
    "expired": "Nobody approved this call in time, so it was denied and did not run.",
}


def waits_until(turn: Turn | None) -> datetime | None:
    """When the first of its waits is over. None if the turn could go on."""
    if not (turn and turn.is_suspended) or any(
        call.runs_elsewhere and not call.suspended_until for call in turn.calls
    ):
        return None
    return min((call.end_of_wait for call in turn.calls if call.end_of_wait), default=None)


def suspend(builder: DecisionBuilder, suspending: SuspendingCall) -> None:
    until = builder.context.now + timedelta(seconds=suspending.timeout_s)
    builder.change_call(suspending.call, suspended_until=until)


def expire(builder: DecisionBuilder) -> bool:
    """Ends the waits whose time is up. True if one was for the caller."""
    now = builder.context.now
    expired = [call for call in _open_calls(builder) if call.end_of_wait and call.end_of_wait <= now]
    for call in expired:
        if call.own_approval:
            _settle(builder, call, "expired", approved=False)
        elif call.by_caller:
            open_calls.close(builder, ToolReturned(call.id, "unknown", _NO_RESULT))
        else:
            builder.change_call(call.id, suspended_until=None)
    return any(call.by_caller for call in expired)


def _open_calls(builder: DecisionBuilder) -> tuple[OpenCall, ...]:
    return builder.state.turn.calls if builder.state.turn else ()


# Approvals


def ask(builder: DecisionBuilder, asking: AskingApproval) -> None:
    call, context = asking.call, builder.context
    request = events.ApprovalRequested(
        builder.turn.id,
        f"a_{context.fresh_id}",
        call.id,
        call.name,
        call.legal_arguments(),
        asking.fact.risk,
        asking.fact,
        context.now + timedelta(seconds=asking.timeout_s),
    )
    _request(builder, request)
    builder.change_call(call.id, fact=asking.fact)


def answer(builder: DecisionBuilder, given: ApprovalAnswer) -> bool:
    """False if that approval is not pending."""
    for call in _open_calls(builder):
        if call.own_approval and call.own_approval.id == given.approval:
            _settle(builder, call, "answered", approved=given.approved)
            return True
    return False


def _request(builder: DecisionBuilder, request: events.ApprovalRequested) -> None:
    builder.emit(request)
    builder.change_call(request.call, approval=Approval(request.approval, request.expires_at))


def _settle(
    builder: DecisionBuilder, call: OpenCall, reason: Literal["answered", "expired"], *, approved: bool
) -> None:
    open_calls.resolve_approval(builder, call, reason, approved=approved)
    if approved:
        builder.change_call(call.id, approved=True)
    else:
        open_calls.close(builder, ToolReturned(call.id, "denied", _DENIALS[reason]))


# Delegates


def tell_parent(builder: DecisionBuilder) -> None:
    if not (parent := builder.context.parent):
        return
    approvals = tuple(
        event
        for event in builder.events
        if isinstance(event, events.ApprovalRequested | events.ApprovalResolved)
    )
    dropped = any(isinstance(event, events.MessageDropped) for event in builder.events)
    ended = bool(builder.ended) or dropped
    if approvals or ended or builder.spent:
        turn = builder.ended[0] if builder.ended else builder.state.turn
        progress = ChildProgress(builder.context.session, turn.usage if turn else Usage(), approvals, ended)
        builder.sends.append(Send(parent, progress))


def hear_child(builder: DecisionBuilder, progress: ChildProgress) -> None:
    for call in _open_calls(builder):
        if call.child == progress.child:
            for event in progress.approvals:
                _repeat_approval(builder, builder.call(call.id), event)
            until = None if progress.ended else call.suspended_until
            builder.change_call(call.id, child_usage=progress.spent, suspended_until=until)


def look_again(builder: DecisionBuilder) -> None:
    """For a turn that was cut off. It may have used up the mail about an answer that it had yet to record."""
    for call in _open_calls(builder):
        if call.child:
            builder.change_call(call.id, suspended_until=None)


def _repeat_approval(
    builder: DecisionBuilder, call: OpenCall, event: events.ApprovalRequested | events.ApprovalResolved
) -> None:
    """A delegate's approval is asked in its parent too, since that is where the user is."""
    if isinstance(event, events.ApprovalRequested):
        open_calls.resolve_approval(builder, call, "closed", approved=False)
        _request(builder, replace(event, turn=builder.turn.id, call=call.id, child=call.child))
    elif call.approval and call.approval.id == event.approval:
        open_calls.resolve_approval(builder, call, event.reason, approved=event.approved)


# Calls that the caller runs


def request(builder: DecisionBuilder, call: ToolCall, timeout_s: float) -> None:
    until = builder.context.now + timedelta(seconds=timeout_s)
    builder.emit(events.ToolRequested(builder.turn.id, call.id, call.name, call.legal_arguments(), until))
    builder.change_call(call.id, by_caller=True, suspended_until=until)


def hear_caller(builder: DecisionBuilder, given: CallResults) -> Outcome | None:
    """None while the turn has yet to take the results, which it does through its hooks."""
    if not (turn := builder.state.turn) or turn.id != given.turn:
        return Outcome("dropped")
    builder.change_turn(setup=given.setup or turn.setup)
    answered = {result.call for result in given.results}
    if waiting := [call for call in turn.calls if call.id in answered and call.by_caller]:
        for call in waiting:
            builder.change_call(call.id, suspended_until=None)
        return None
    if given.history is not None:
        builder.emit(events.HistoryReplaced(turn.id, given.history, turn.latest_reply))
    if given.then:
        builder.sends.append(Send(None, given.then))
    return Outcome("applied", turn.id)
