"""What the state machine is told, and what it answers."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import Enum, auto

from msgspec import Struct

from actors.call_profile import CallProfile, ToolStatus
from actors.conversation import Image, Reply, ToolCall, Usage, UserMessage
from actors.session.core.endings import Answer, Failure, Interrupt, Source, Termination, TurnEvaluation
from actors.session.core.events import (
    Event,
    ProcessEnded,
)
from actors.session.core.mail import MailboxItem, Message, Outcome, Settings
from actors.session.core.state import SessionState, Turn


class Activated(Struct, frozen=True):
    """This node has just taken the lease."""


class Nudged(Struct, frozen=True):
    """Only the context has changed: there is new mail, a free slot, or a later time."""


class Draining(Struct, frozen=True):
    """This node is shutting down, and must leave the turn to another."""


class CallingModel(Struct, frozen=True):
    """The turn is about to call the model. If a call is still open, that one has failed."""

    reads_steers: bool = True
    notice: str | None = None
    """For the model."""


class Responded(Struct, frozen=True):
    reply: Reply
    evaluation: TurnEvaluation | None = None
    nudge: str | None = None
    """Keeps the turn going after a reply without calls."""
    failure: Failure | None = None
    """Ends the turn in the place of this answer."""
    mid_run: bool = False
    """An external agent says more unasked. Its next model call opens at once, and reads no steers."""
    steers_follow: bool = False
    """Steers that wait keep the turn going after this answer, since its agent could not take them sooner."""
    removed: int = 0
    """How many sentences the gate took out of the reply."""
    held: bool = False
    """The turn stays open after this answer until it is `Settled`. No redirect cuts that short."""


class Consulted(Struct, frozen=True):
    """What a policy has learnt from a model. It closes that call, if one is open."""

    event: Event


class Settled(Struct, frozen=True):
    """The held answer ends the turn, unless there is a nudge."""

    answer: Answer
    evaluation: TurnEvaluation = TurnEvaluation()
    nudge: str | None = None


class Concluded(Struct, frozen=True):
    failure: Failure
    evaluation: TurnEvaluation | None = None


class Noted(Struct, frozen=True):
    """An event of the engine's own, such as a policy's decision."""

    event: Event
    message: str | None = None
    """For the model."""
    notice: str | None = None
    """For the user, when the turn ends."""


class Counted(Struct, frozen=True):
    """Fields of `turn.ended`, as they now stand."""

    counters: dict[str, int]


class ListingActions(Struct, frozen=True):
    """However the turn ends, and on whichever node, `turn.ended` is to have `actions`."""

    effects: dict[str, str]


class Remembering(Struct, frozen=True):
    """A record that outlives this node's hold on the turn."""

    name: str
    value: bytes


class Summarised(Struct, frozen=True):
    summary: str
    keep_from: int
    pinned: tuple[UserMessage, ...]
    usage: Usage


class AskingApproval(Struct, frozen=True):
    call: ToolCall
    fact: CallProfile
    timeout_s: float
    suspends: bool = True
    """If not, the turn waits on this node, and reports `Nudged` when the time is up."""


class Delegation(Struct, frozen=True):
    session: str
    agent: str
    task: Message
    settings: Settings


class StartingTool(Struct, frozen=True):
    call: ToolCall
    fact: CallProfile
    delegation: Delegation | None = None
    caller_timeout_s: float | None = None
    """Set if the caller runs it."""
    suspends: bool = True
    """If not, the turn waits for the caller on this node, and reports `Nudged` when the time is up."""


class SuspendingCall(Struct, frozen=True):
    """The call waits for mail about its result, or else for this long."""

    call: str
    timeout_s: float


class SuspendingTurn(Struct, frozen=True):
    """There is nothing to do until a suspended call wakes."""


class ToolReturned(Struct, frozen=True):
    call: str
    status: ToolStatus
    output: str
    exit_code: int | None = None
    process: str | None = None
    usage: Usage | None = None
    changed: tuple[str, ...] | None = None
    images: tuple[Image, ...] = ()


class Stalling(Struct, frozen=True):
    source: Source


Report = (
    Nudged
    | CallingModel
    | Responded
    | Consulted
    | Settled
    | ListingActions
    | Summarised
    | AskingApproval
    | StartingTool
    | SuspendingCall
    | SuspendingTurn
    | ToolReturned
    | Noted
    | Counted
    | Remembering
    | Concluded
    | Termination
    | Stalling
    | Failure
    | Interrupt
)
"""From the running turn or its watchdogs."""
Input = Activated | Draining | ProcessEnded | Report


class ModelCall(Struct, frozen=True):
    """The model call that is in flight: what it has shown, and what it is thought to have cost."""

    model: str
    text: str
    usage: Usage
    attempt: int = 1
    has_begun_call: bool = False
    """An external agent may run the call that it is announcing before that is on record."""


class DecisionContext(Struct, frozen=True, kw_only=True):
    now: datetime
    node: str
    tenant: str
    session: str
    parent: str | None
    """For a delegate: the session that it serves."""
    fresh_id: str
    agent: str
    settings: str
    max_resumes: int
    has_slot: bool
    mail: Mapping[int, MailboxItem]
    """What is unread, by position, oldest first."""
    model_call: ModelCall | None


class Effect(Enum):
    HALT = auto()
    """Cancel the turn's task, with its model call and tools."""
    RUN = auto()
    """Start a task that carries the turn on from its state."""
    OPEN_MODEL_CALL = auto()
    CLOSE_MODEL_CALL = auto()
    ASK_TOOLS_TO_YIELD = auto()


class Send(Struct, frozen=True):
    name: str | None
    """None: this session itself."""
    item: Struct
    agent: str | None = None
    settings: Settings | None = None
    kind: str = "session"


class Decision(Struct, frozen=True):
    state: SessionState
    events: Sequence[Event]
    consumed: Mapping[int, Outcome]
    sends: Sequence[Send]
    records: Mapping[str, bytes]
    spent: Sequence[tuple[str, Usage]]
    """By model."""
    effects: Sequence[Effect]
    running: bool
    """Whether this node runs a turn afterwards."""
    wake_after_s: float | None
    """If it does not: when the session next needs a slot."""
    deadline_after_s: float | None
    """And when something of its turn expires, which needs none."""
    ended: Turn | None = None
    """The turn that it ends."""
    body_bytes: int = 0
    """Of the large messages that it takes out. `bodies.py` sets it, and no decision looks at it."""

    @property
    def releases(self) -> bool:
        return not self.running and not self.state.processes
