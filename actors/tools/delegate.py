"""`delegate`: hands a task to a child session, which has an actor and watchdogs of its own."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from actors.call_profile import CallProfile
from actors.session.core.events import TurnEnded
from actors.session.core.inputs import Delegation, SuspendingCall
from actors.session.core.mail import Message, Settings, decode_outcome, receipt_key
from actors.session.log import SessionLog
from actors.tools.tool import Invocation, NoResultYet, Result, Tool, ToolError, schema_of
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.retry import retry_store
from persistence.store import Store

MAX_DEPTH = 2
MAX_DELEGATES_IN_A_TURN = 16
LOOK_AGAIN_S = 60
"""A delegate tells of its end. This is for one that is erased before it can."""
_TASK = "task"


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
    run_by = "delegate"

    def profile(self, arguments: DelegateArguments, workspace: Path) -> CallProfile:
        return CallProfile("other", "medium")

    def delegation(self, arguments: DelegateArguments, invocation: Invocation) -> Delegation:
        turn, context = invocation.turn, invocation.context
        agent, lineage = arguments.agent or turn.state.agent, (*turn.settings.ancestors, context.session)
        granted = turn.session.agents
        allowed = [name for name in turn.tenant_limits().agents if granted is None or name in granted]
        if agent not in allowed:
            raise ToolError(f"There is no agent {agent!r}. Agents: {', '.join(allowed)}.")
        if len(lineage) > MAX_DEPTH:
            raise ToolError(f"Delegates nest at most {MAX_DEPTH} deep. Do the task yourself.")
        if len(turn.state.children) >= MAX_DELEGATES_IN_A_TURN:
            raise ToolError(f"A turn has at most {MAX_DELEGATES_IN_A_TURN} delegates. Do the task yourself.")
        name = f"{children_prefix(context.session)}{context.turn}-{len(turn.state.children) + 1}"
        message = Message(
            _TASK,
            (arguments.task,),
            "queue",
            "user",
            context.sender,
            deadline=turn.state.deadline,
            agents=granted,
            on_behalf_of=turn.state.payer,
        )
        return Delegation(
            name,
            agent,
            message,
            Settings(
                metadata=dict(context.metadata),
                ancestors=lineage,
                short_lived=True,
                unattended_s=turn.unattended_s,
                timezone=turn.settings.timezone,
            ),
        )

    async def run(self, arguments: DelegateArguments, invocation: Invocation) -> Result:
        turn = invocation.turn
        [call] = [call for call in turn.state.calls if call.id == invocation.context.call_id]
        assert call.child
        # Before it looks, so that mail about an ending that comes just after is not missed.
        await turn.report(SuspendingCall(call.id, LOOK_AGAIN_S))
        try:
            ended = await retry_store(
                partial(_ending, turn.log.store, Address(turn.address.tenant, call.child))
            )
        except UnknownActor:
            raise ToolError("The delegate's session was erased.") from None
        output = "\n".join(filter(None, (ended.text, ended.notice and f"[{ended.notice}]")))
        return Result(output, "ok" if ended.status == "completed" else "error", usage=ended.usage)


async def _ending(store: Store, child: Address) -> TurnEnded:
    task = decode_outcome(await store.read_receipt(child, receipt_key(_TASK)) or b"")
    if task.state == "dropped":
        raise ToolError(f"The delegate was stopped before it began ({task.reason}).")
    if task.turn and (ended := await SessionLog(store, child).ending(task.turn)):
        return ended
    raise NoResultYet
