"""A session's log. These names and fields are public, and are also the stored format."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from actors.models.conversation import Content, Finish, Item, Json, Replay, ToolCall, Usage, UserMessage
from actors.policies.fact import Fact, Risk, ToolStatus
from actors.session.endings import Error, Source, Status
from actors.session.mail import AppliedAs, DropReason, Origin


class Stamped(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    seq: int = 0
    at: str = ""


class TurnStarted(Stamped, frozen=True, tag="turn.started"):
    turn: str
    node: str
    agent: str


class TurnResumed(Stamped, frozen=True, tag="turn.resumed"):
    turn: str
    node: str
    source: Source


class TurnEnded(Stamped, frozen=True, tag="turn.ended"):
    turn: str
    status: Status
    exit_reason: str
    text: str
    usage: Usage
    source: Source | None = None
    error: Error | None = None
    notice: str | None = None
    """What to tell the user, unless the turn ended with a whole answer."""


class TurnRolledBack(Stamped, frozen=True, tag="history.rolled_back"):
    hidden_turn: str


class MessageApplied(Stamped, frozen=True, tag="message.applied"):
    turn: str
    message: str
    applied_as: AppliedAs = field(name="as")
    text: str
    origin: Origin
    sender: str | None = None
    metadata: Json = {}
    content: Content = ()
    """Present if the message is more than `text`."""


class MessageDropped(Stamped, frozen=True, tag="message.dropped"):
    message: str
    reason: DropReason


class ModelResponded(Stamped, frozen=True, tag="model.responded"):
    turn: str
    step: int
    model: str
    text: str
    usage: Usage
    finish: Finish
    calls: tuple[ToolCall, ...] = ()
    replay: Replay | None = None


class ToolStarted(Stamped, frozen=True, tag="tool.started"):
    turn: str
    call: str
    name: str
    arguments: Json
    fact: Fact


class ToolFinished(Stamped, frozen=True, tag="tool.finished"):
    turn: str
    call: str
    status: ToolStatus
    output: str
    exit_code: int | None = None


class ApprovalRequested(Stamped, frozen=True, tag="approval.requested"):
    turn: str
    approval: str
    call: str
    name: str
    arguments: Json
    risk: Risk
    expires_at: datetime


class ApprovalResolved(Stamped, frozen=True, tag="approval.resolved"):
    turn: str
    approval: str
    call: str
    approved: bool
    reason: Literal["answered", "expired", "closed"]


class ProcessEnded(Stamped, frozen=True, tag="process.ended"):
    process: str
    ending: str
    output: str
    exit_code: int | None = None


class WatchdogWarned(Stamped, frozen=True, tag="watchdog.warned"):
    turn: str
    source: Source


class HistoryCompacted(Stamped, frozen=True, tag="history.compacted"):
    """The model now sees `summary`, then `pinned`, then what the log holds from `keep_from` on."""

    turn: str
    summary: str
    keep_from: int
    pinned: tuple[UserMessage, ...]
    usage: Usage


class HistoryImported(Stamped, frozen=True, tag="history.imported"):
    item: Item


class HistoryUndone(Stamped, frozen=True, tag="history.undone"):
    pass


Event = (
    TurnStarted
    | TurnResumed
    | TurnEnded
    | TurnRolledBack
    | MessageApplied
    | MessageDropped
    | ModelResponded
    | ToolStarted
    | ToolFinished
    | ApprovalRequested
    | ApprovalResolved
    | ProcessEnded
    | WatchdogWarned
    | HistoryCompacted
    | HistoryImported
    | HistoryUndone
)


class Delta(Struct, frozen=True):
    """Live output, which is not stored. A higher `attempt` replaces the step's earlier text."""

    type: Literal["text.delta", "reasoning.delta"]
    turn: str
    step: int
    attempt: int
    offset: int
    """In Unicode code points."""
    text: str


_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
decode_event = _decoder.decode


def public(event: Event) -> Event:
    """The event as clients see it: without what is kept for the provider alone."""
    if isinstance(event, ModelResponded) and event.replay:
        return msgspec.structs.replace(event, replay=None)
    return event
