"""What can be posted to a session, and what became of it."""

import re
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from actors.conversation import Attachment, Content, Image, Item, Json, ToolChoice, ToolSchema, Usage
from actors.session.core.endings import Source
from actors.session.core.events import (
    AppliedAs,
    ApprovalRequested,
    ApprovalResolved,
    DropReason,
    HistoryCompacted,
    HistoryImported,
    HistoryReplaced,
    Origin,
)
from actors.session.core.trace import TraceContext

SESSION_NAME = re.compile(r"[A-Za-z0-9._:@-]{1,200}")
Mode = Literal["queue", "collect", "steer", "redirect", "interrupt", "rollback", "reject"]


class Destination(Struct, frozen=True):
    channel: str
    to: str | None = None


class Run(Struct, frozen=True):
    """One run of a job. It travels with the run's message, and then with its turn."""

    job: str
    due: str
    deliver: Destination | None
    timeout_s: float | None
    approval_timeout_s: float


class Message(Struct, frozen=True, tag="message", omit_defaults=True):
    id: str
    content: Content
    mode: Mode
    origin: Origin = "user"
    sender: str | None = None
    metadata: Json = {}
    prelude: tuple[Item, ...] = ()
    """A conversation that took place elsewhere, and enters the history ahead of this message."""
    run: Run | None = None
    deadline: datetime | None = None
    """For a delegate's task: its parent's, who cannot wake for it while the delegate has the last slot."""
    accepted_at: float | None = None
    reply_to: Destination | None = None
    """The chat that it came from. It is shown the turn that reads it, and later ones that no chat begins."""
    already_said: bool = False
    """It enters the history, and starts no turn. Its content is what the agent said to the chat."""
    forked: tuple[HistoryImported | HistoryCompacted | HistoryReplaced, ...] = ()
    """With `already_said`: the first events of a fork."""
    setup: str = ""
    """The digest of the `CallerSetup` that its turn is to have."""
    replaces_turn: str | None = None
    """The session's last turn, which the model is not to see."""
    replaces_from: int | None = None
    """The `seq` of the message that it replaces, with all that followed."""
    known_as: str | None = None
    context: str = ""
    schema: Json | None = None
    files: tuple[Attachment, ...] = ()
    agents: tuple[str, ...] | None = None
    """Those that its sender may use, if not all of the tenant's."""
    person: str | None = None
    """The sender's stable id, where `sender` is a name that can change."""
    on_behalf_of: str | None = None
    """For a task, a job's run or a process's end: the sender who caused it, by a stable id."""
    in_group: bool = False
    """Others read the answer."""
    is_repeat: bool = False
    """It is a stored message, to be answered again. Its `sender` is not someone who speaks now."""
    trace: TraceContext | None = None
    body: Literal["none", "unread", "lost"] = "none"
    """Unless it is `none`, this stands in for a large message, and has only the start of its text."""
    body_bytes: int = 0
    """About what a large message takes in memory, without its images."""

    @property
    def payer(self) -> str | None:
        return self.on_behalf_of or self.person or self.sender

    @property
    def has_late_files(self) -> bool:
        return any(file.reader for file in self.files)


class CallerSetup(Struct, frozen=True, omit_defaults=True):
    """What a client that drives a turn sends with each request. It is stored once, under its digest."""

    instructions: str = ""
    tools: tuple[ToolSchema, ...] = ()
    tool_choice: ToolChoice | None = None
    effort: str | None = None
    call_id_prefix: str = ""
    """If set, calls get ids that begin so. The client's results then say which session they are for."""


class Stop(Struct, frozen=True, tag="stop"):
    """Applies to what was accepted before it, and to nothing later."""

    keep_pending: bool = False
    turn: str | None = None
    source: Source = "user_stop"
    """A delegate is stopped in the name of what stopped its parent."""
    all_processes: bool = False


class ApprovalAnswer(Struct, frozen=True, tag="verdict"):
    approval: str
    approved: bool


class Undo(Struct, frozen=True, tag="undo"):
    """Takes back the last user message accepted before it, whether that waits, runs or is answered."""


class Clear(Struct, frozen=True, tag="clear"):
    """Stops all that was accepted before it, and hides the whole conversation from the model."""


class Compact(Struct, frozen=True, tag="compact"):
    pass


class Withdrawal(Struct, frozen=True, tag="withdrawal"):
    """Stands in the mailbox for a message that was taken out, so that the log can record it."""

    message: str


class ChildProgress(Struct, frozen=True, tag="child", omit_defaults=True):
    """From a delegate to the session that waits for it."""

    child: str
    spent: Usage
    """By its turn so far."""
    approvals: tuple[ApprovalRequested | ApprovalResolved, ...] = ()
    ended: bool = False


class CallResult(Struct, frozen=True, omit_defaults=True):
    call: str
    output: str
    failed: bool | None = None
    """None if the caller's protocol has no word for it."""
    images: tuple[Image, ...] = ()


class CallResults(Struct, frozen=True, tag="results", omit_defaults=True):
    """Of calls that the caller ran. It stays in the mailbox until those are closed."""

    turn: str
    results: tuple[CallResult, ...]
    setup: str = ""
    history: tuple[Item, ...] | None = None
    """All that came before these calls, if the caller has changed it."""
    then: Message | None = None
    """What the caller said after the results."""
    trace: TraceContext | None = None


class Wake(Struct, frozen=True, tag="wake"):
    """Has the mailbox read, also by a node that has no slot free."""


Control = Stop | ApprovalAnswer | Undo | Clear | Compact | Withdrawal | ChildProgress | CallResults | Wake
MailboxItem = Message | Control


class Outcome(Struct, frozen=True, omit_defaults=True):
    """The stored part of a receipt."""

    state: Literal["pending", "applied", "dropped"]
    turn: str | None = None
    applied_as: AppliedAs | None = field(default=None, name="as")
    reason: DropReason | None = None


class Settings(Struct, frozen=True, omit_defaults=True):
    instructions: str = ""
    metadata: Json = {}
    tools: tuple[ToolSchema, ...] = ()
    """Those that the caller runs."""
    ancestors: tuple[str, ...] = ()
    """For a delegate: the sessions above it, from the top down."""
    short_lived: bool = False
    """It serves one request, and nobody will look at it afterwards."""
    unattended_s: float | None = None
    """Set if it works for a scheduled run: how long its approvals wait."""
    timezone: str = ""
    """In place of the agent's."""


def receipt_key(message: str) -> str:
    """Keeps the ids that callers choose apart from those of control mail."""
    return f"m:{message}"


def control_key(control: str) -> str:
    return f"c:{control}"


decode_item = msgspec.json.Decoder(MailboxItem).decode


def decode_outcome(receipt: bytes) -> Outcome:
    return msgspec.json.decode(receipt, type=Outcome) if receipt else Outcome("pending")


def decode_settings(stored: bytes | None) -> Settings:
    return msgspec.json.decode(stored, type=Settings) if stored else Settings()
