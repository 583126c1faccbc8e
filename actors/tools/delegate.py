"""`delegate`: hands a task to a child session, which has an actor and watchdogs of its own."""

import hashlib
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from actors.call_profile import CallProfile
from actors.conversation import Usage
from actors.session.core import events
from actors.session.core.inputs import ChildChanged, Delegation
from actors.session.core.mail import Message, Settings
from actors.session.follower import SessionGone, follow
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from persistence.retry import retry_store
from persistence.store import Address

MAX_DEPTH = 2
MAX_DELEGATES_IN_A_TURN = 16


def children_prefix(session: str) -> str:
    """What the names of a session's delegates begin with."""
    return f"delegate-{hashlib.blake2b(session.encode(), digest_size=10).hexdigest()}-"


class DelegateArguments(Struct):
    """Hands a task to another agent, and returns its answer. It sees the task and the workspace, but not
    this conversation. Several calls in one step run at the same time.
    """

    task: Annotated[str, Meta(pattern=r"\S")]
    agent: Annotated[str, Meta(description="By default, another instance of yourself.")] | None = None


class Delegate(Tool[DelegateArguments]):
    schema, arguments_type = schema_of("delegate", DelegateArguments), DelegateArguments
    keeps_own_time = True

    def fact(self, arguments: DelegateArguments, workspace: Path) -> CallProfile:
        return CallProfile("other", "medium")

    def delegation(self, arguments: DelegateArguments, invocation: Invocation) -> Delegation:
        turn, context = invocation.turn, invocation.context
        agent, lineage = arguments.agent or turn.state.agent, (*turn.settings.ancestors, context.session)
        if agent not in (allowed := turn.tenant_limits().agents):
            raise ToolError(f"There is no agent {agent!r}. Agents: {', '.join(allowed)}.")
        if len(lineage) > MAX_DEPTH:
            raise ToolError(f"Delegates nest at most {MAX_DEPTH} deep. Do the task yourself.")
        if len(turn.state.children) >= MAX_DELEGATES_IN_A_TURN:
            raise ToolError(f"A turn has at most {MAX_DELEGATES_IN_A_TURN} delegates. Do the task yourself.")
        name = f"{children_prefix(context.session)}{context.turn}-{len(turn.state.children) + 1}"
        message = Message("task", (arguments.task,), "queue", "user", context.sender)
        return Delegation(
            name,
            agent,
            message,
            Settings(
                metadata=dict(context.metadata),
                ancestors=lineage,
                short_lived=True,
                unattended_s=turn.unattended_s,
            ),
        )

    async def run(self, arguments: DelegateArguments, invocation: Invocation) -> Result:
        """Only watches the child, so a takeover can run it again."""
        turn = invocation.turn
        [call] = [call for call in turn.state.calls if call.id == invocation.context.call_id]
        assert call.child
        await turn.slot.give_up()  # The child may need this very slot.
        try:
            ended = await _watch(invocation, call.id, call.child)
        except SessionGone:
            raise ToolError("The delegate's session was erased.") from None
        if isinstance(ended, events.MessageDropped):
            raise ToolError(f"The delegate was stopped before it began ({ended.reason}).")
        output = "\n".join(filter(None, (ended.text, ended.notice and f"[{ended.notice}]")))
        return Result(output, "ok" if ended.status == "completed" else "error", usage=ended.usage)


async def _watch(invocation: Invocation, call: str, child: str) -> events.TurnEnded | events.MessageDropped:
    """Passes the child's spending and approvals up to the parent, until its task ends."""
    turn = invocation.turn
    seen = reported = ChildChanged(call, Usage(), None)
    async with follow(turn.log.store, Address(turn.address.tenant, child), must_exist=True) as follower:
        while True:
            for event in await retry_store(follower.receive):
                match event:
                    case events.TurnEnded() | events.MessageDropped(message="task"):
                        return event
                    case events.ModelResponded(usage=usage) | events.HistoryCompacted(usage=usage):
                        seen = ChildChanged(call, seen.spent + usage, seen.request, seen.last_approved)
                    case events.ApprovalRequested():
                        seen = ChildChanged(call, seen.spent, event, seen.last_approved)
                    case events.ApprovalResolved():
                        seen = ChildChanged(call, seen.spent, None, event.approved)
            if seen != reported:
                await turn.report(reported := seen)
