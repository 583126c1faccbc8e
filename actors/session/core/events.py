"""A session's log. These names and fields are public, and are also the stored format."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from actors.call_profile import CallProfile, Risk, ToolStatus
from actors.conversation import (
    Attachment,
    Content,
    Finish,
    Image,
    Item,
    Json,
    Replay,
    ToolCall,
    ToolResult,
    Usage,
    UserMessage,
)
from actors.session.core import policy_records
from actors.session.core.endings import Error, Source, Status, Termination
from actors.session.core.policy_records import Action, Judge, Reason, Signals, Tier, Trigger, Verdict

AppliedAs = Literal["turn", "steer", "redirect"]
DropReason = Literal["withdrawn", "object_lost", Source]
Resolution = Literal["answered", "expired", "closed"]
Origin = Literal["user", "job", "process", "policy"]


class Stamped(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    seq: int = 0
    at: str = ""


class TurnStarted(Stamped, frozen=True, tag="turn.started"):
    turn: str
    node: str
    agent: str
    trace: str | None = None
    """The id of its trace, if it is to have one."""


class TurnConfigured(Stamped, frozen=True, tag="turn.configured"):
    """Only for an agent that its tenant has defined."""

    turn: str
    version: int
    versions: dict[str, int]
    """Of all of the tenant's definitions that the agent is made of, by KIND.NAME."""


class TurnResumed(Stamped, frozen=True, tag="turn.resumed"):
    turn: str
    node: str
    source: Source


class Unanswered(Struct, frozen=True):
    """A step that got nothing from its model."""

    model: str
    """The last one that was tried."""
    attempts: int


class TurnEnded(Stamped, frozen=True, tag="turn.ended"):
    turn: str
    status: Status
    exit_reason: str
    text: str
    usage: Usage
    first_seq: int
    source: Source | None = None
    error: Error | None = None
    notice: str | None = None
    """What to tell the user, unless the turn ended with a whole answer."""
    termination: Termination | None = None
    can_complete: bool | None = None
    scores: dict[str, float] = {}
    tier_switches: int = 0
    posture_escalations: int = 0
    unanswered: Unanswered | None = None
    output: Any = msgspec.UNSET
    """The answer as a value, if it had a schema to fit."""
    actions: tuple[Action, ...] | None = None
    """Absent unless its agent has the gate, a checker or declared effects."""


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
    """Present if the message is more than `text`. It ends in those of `files` that are images."""
    schema: Json | None = None
    """What the turn's answer must fit, from here on."""
    known_as: str | None = None
    """Its id in the transcript, if a page has given it one, or it keeps that of the message it replaces."""
    context: str = ""
    """What the user's page says of itself, or what a job adds under headings of its own.

    The model reads it with the message. It is no part of the request, and no transcript has it.
    """
    files: tuple[Attachment, ...] = ()

    @property
    def said(self) -> Content:
        """The sender's own words and images, without the files."""
        attached = {file.image for file in self.files}
        own = tuple(part for part in self.content if part not in attached)
        return own or ((self.text,) if self.text else ())


class MessageDropped(Stamped, frozen=True, tag="message.dropped"):
    message: str
    reason: DropReason
    text: str | None = None
    """Absent for a message that was withdrawn, since its sender has taken it back."""
    sender: str | None = None


class ModelResponded(Stamped, frozen=True, tag="model.responded"):
    turn: str
    step: int
    model: str
    text: str
    usage: Usage
    finish: Finish
    calls: tuple[ToolCall, ...] = ()
    replay: Replay | None = None
    attempt: int = 1
    withheld: bool = False
    """The turn's answer must fit a schema, and this text is not that answer, or has yet to be accepted."""
    interim: bool = False
    """It has no calls, and yet the turn goes on after it."""
    removed: int = 0
    """How many sentences the gate took out of `text`."""


class ToolStarted(Stamped, frozen=True, tag="tool.started"):
    turn: str
    call: str
    name: str
    arguments: Json
    fact: CallProfile


class ToolRequested(Stamped, frozen=True, tag="tool.requested"):
    """The caller is to run this call, and post its result."""

    turn: str
    call: str
    name: str
    arguments: Json
    expires_at: datetime


class ToolFinished(Stamped, frozen=True, tag="tool.finished"):
    turn: str
    call: str
    status: ToolStatus
    output: str
    exit_code: int | None = None
    process: str | None = None
    changed: tuple[str, ...] | None = None
    images: tuple[Image, ...] = ()

    @property
    def result(self) -> ToolResult:
        return ToolResult(
            self.call, self.output, self.status not in ("ok", "yielded_to_background"), self.images
        )


class FileSent(Stamped, frozen=True, tag="file.sent"):
    """It stands between the start and the end of the call that sent it."""

    turn: str
    call: str
    file: str
    name: str
    media_type: str
    size: int

    @property
    def attachment(self) -> Attachment:
        return Attachment(self.file, self.name, self.media_type, self.size)


class ApprovalRequested(Stamped, frozen=True, tag="approval.requested"):
    turn: str
    approval: str
    call: str
    name: str
    arguments: Json
    risk: Risk
    fact: CallProfile
    expires_at: datetime
    child: str | None = None
    """The delegate that asks, if it is not this session itself."""


class ApprovalResolved(Stamped, frozen=True, tag="approval.resolved"):
    turn: str
    approval: str
    call: str
    approved: bool
    reason: Resolution


class ProcessEnded(Stamped, frozen=True, tag="process.ended"):
    process: str
    ending: str
    output: str
    exit_code: int | None = None
    withheld: bool = False
    """The output has not passed the agent's hooks, so only the `process` tool may read it."""


class CompletionChecked(Stamped, frozen=True, tag="completion.checked"):
    """It has a verdict on the answer before it, or else an error."""

    turn: str
    model: str
    usage: Usage
    """Of the last attempt."""
    verdict: Verdict | None = None
    error: str | None = None


class CompletionDecided(Stamped, frozen=True, omit_defaults=False, tag="completion.decided"):
    turn: str
    step: int
    status: policy_records.Status
    can_complete: bool
    missing: tuple[str, ...]
    by: Judge = "rules"
    removed: int = 0

    @property
    def notice(self) -> str | None:
        return policy_records.Completion(self.status, self.can_complete, self.missing).notice


class RouteDecided(Stamped, frozen=True, tag="route.decided"):
    turn: str
    tier: Tier
    reason: Reason
    signals: Signals


class PostureEscalated(Stamped, frozen=True, tag="posture.escalated"):
    turn: str
    trigger: Trigger


class SelfCorrected(Stamped, frozen=True, tag="self_correct.ran"):
    turn: str
    fact: CallProfile
    exit_code: int | None
    output: str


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


class Omission(Struct, frozen=True):
    """A part of the history that a model refused. It holds for the items from `first_seq` up to `end_seq`."""

    what: Literal["reasoning", "images", "unanswered", "earlier"]
    first_seq: int
    end_seq: int


class HistoryOmitted(Stamped, frozen=True, tag="history.omitted"):
    """The next reply came without these. If that is `lasting`, no later request has them either."""

    turn: str
    omissions: tuple[Omission, ...]
    lasting: bool
    notice: str | None = None


class HistoryReplaced(Stamped, frozen=True, tag="history.replaced"):
    """A client has changed its history. The model now sees `items`, then the log from `keep_from` on."""

    turn: str
    items: tuple[Item, ...]
    keep_from: int


class HistoryImported(Stamped, frozen=True, tag="history.imported"):
    item: Item
    id: str | None = None
    sender: str | None = None
    origin: Origin = "user"
    files: tuple[Attachment, ...] = ()
    """A fork keeps these four of each message."""


class HistoryRewound(Stamped, frozen=True, tag="history.rewound"):
    """A message was edited, or is answered again. The log from it up to here is hidden."""

    hidden_from: int


class HistoryUndone(Stamped, frozen=True, tag="history.undone"):
    pass


class HistoryCleared(Stamped, frozen=True, tag="history.cleared"):
    pass


class CompactionRequested(Stamped, frozen=True, tag="history.compaction_requested"):
    pass


Event = (
    TurnStarted
    | TurnConfigured
    | TurnResumed
    | TurnEnded
    | TurnRolledBack
    | MessageApplied
    | MessageDropped
    | ModelResponded
    | ToolStarted
    | ToolRequested
    | ToolFinished
    | FileSent
    | ApprovalRequested
    | ApprovalResolved
    | ProcessEnded
    | CompletionChecked
    | CompletionDecided
    | RouteDecided
    | PostureEscalated
    | SelfCorrected
    | WatchdogWarned
    | HistoryCompacted
    | HistoryOmitted
    | HistoryReplaced
    | HistoryImported
    | HistoryRewound
    | HistoryUndone
    | HistoryCleared
    | CompactionRequested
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
    """The event as clients see it: without what is kept for the model, the provider or the tools alone."""
    if isinstance(event, ModelResponded) and event.replay:
        return msgspec.structs.replace(event, replay=None)
    if isinstance(event, ProcessEnded) and event.withheld:
        return msgspec.structs.replace(event, output="")
    if isinstance(event, MessageApplied | HistoryImported) and event.files:
        return msgspec.structs.replace(event, files=tuple(file.without_text() for file in event.files))
    return event


def files_in(event: Event) -> tuple[Attachment, ...]:
    if isinstance(event, MessageApplied | HistoryImported):
        return event.files
    return (event.attachment,) if isinstance(event, FileSent) else ()
