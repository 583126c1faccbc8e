"""All that a session must remember besides its log. It is small, and is stored with every commit."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from actors.call_profile import CallProfile
from actors.conversation import Usage
from actors.session.core.audience import Audience
from actors.session.core.endings import Source
from actors.session.core.mail import Destination, Run
from actors.session.core.trace import TurnTrace


class Approval(Struct, frozen=True):
    id: str
    expires_at: datetime


class OpenCall(Struct, frozen=True, omit_defaults=True):
    """A tool call that has no result yet."""

    id: str
    name: str
    started: bool = False
    fact: CallProfile | None = None
    approval: Approval | None = None
    """One that is pending: this call's own or, if it has a child, the child's."""
    approved: bool = False
    child: str | None = None
    child_usage: Usage = Usage()
    by_caller: bool = False
    suspended_until: datetime | None = None
    """Set while its result is being made elsewhere."""

    def awaits_caller(self, now: datetime) -> bool:
        return self.by_caller and self.suspended_until is not None and self.suspended_until > now

    @property
    def runs_elsewhere(self) -> bool:
        return bool(self.child) or self.by_caller

    @property
    def own_approval(self) -> Approval | None:
        return None if self.child else self.approval

    @property
    def end_of_wait(self) -> datetime | None:
        return self.own_approval.expires_at if self.own_approval else self.suspended_until


class Turn(Struct, frozen=True, omit_defaults=True):
    id: str
    agent: str
    first_seq: int
    payer: str | None = None
    """The sender whose usage it is: that of the first of its messages that has one."""
    run: Run | None = None
    chats: tuple[Destination, ...] = ()
    """Where it is shown."""
    deadline: datetime | None = None
    step: int = 1
    attempt: int = 1
    replies: int = 0
    """Model calls that ran to their end. These are what the step limit counts."""
    redirects: int = 0
    """Model calls aborted since the last reply."""
    passed_over: int = 0
    """Redirects up to this mailbox position came while they could not abort, and wait as steers."""
    left_over: int = 0
    """Interrupts up to this mailbox position did not fit into its opening. They wait for its end."""
    resumes: int = 0
    children: tuple[str, ...] = ()
    setup: str = ""
    """Set if a client drives it: the digest of the `CallerSetup`."""
    latest_reply: int = 0
    holds_answer: bool = False
    """That reply is an answer, on which a policy has yet to decide."""
    latest_message: int = 0
    """The `seq` of the last message that it has read."""
    usage: Usage = Usage()
    notices: tuple[str, ...] = ()
    """What its ending must tell the user besides."""
    counters: dict[str, int] = {}
    """Fields of `turn.ended` that its engine has counted."""
    effects: dict[str, str] | None = None
    """Set if its ending lists its actions: the effects that are declared, by tool."""
    trace: TurnTrace | None = None
    calls: tuple[OpenCall, ...] = ()
    paused_by: Source | Literal["approval", "result"] | None = None
    """Set while no node runs the turn: what made its node leave it, or what it is suspended for."""

    @property
    def is_suspended(self) -> bool:
        return self.paused_by in ("approval", "result")

    @property
    def awaits_delegate(self) -> bool:
        """Or has yet to be resumed for its answer."""
        return self.paused_by == "result" and any(call.child for call in self.calls)

    @property
    def is_at_work(self) -> bool:
        """Itself, or through a delegate or its caller."""
        return self.paused_by in (None, "result") and not self.awaits_approval

    @property
    def next_expiry(self) -> datetime | None:
        """Of its deadline, or of a call's wait."""
        return min(filter(None, (self.deadline, *(call.end_of_wait for call in self.calls))), default=None)

    @property
    def awaits_approval(self) -> bool:
        return any(call.own_approval for call in self.calls)


class Background(Struct, frozen=True):
    """A process that has outlived its call, and keeps the session on its node."""

    id: str
    turn: str
    payer: str | None = None


class Backlog(Struct, frozen=True):
    """Up to the mailbox position `end`, there are only `size` messages that wait their turn."""

    end: int
    size: int


class SessionState(Struct, frozen=True, omit_defaults=True):
    seq: int = 0
    at: str = ""
    """The time of the event at `seq`."""
    turn: Turn | None = None
    handed_over: int = 0
    """The last turn did not read its steers up to this mailbox position. They start the next one."""
    settings: str = ""
    """The digest of the settings that the latest turn began with."""
    processes: tuple[Background, ...] = ()
    unprompted: int = 0
    """Turns in a row that a process's end has started."""
    usage: Usage = Usage()
    """Of the turns that have ended. It is kept here so that `/usage` need not read the whole log."""
    agents: tuple[str, ...] | None = None
    """As in the latest user's message. So it also binds the turns that a job or a process starts."""
    chat: Destination | None = None
    """The one that wrote last."""
    acknowledged: int = 0
    """The chat has been told what became of its messages up to this mailbox position."""
    audience: Audience = Audience()
    backlog: Backlog | None = None
    """Set by `Mailbox` as it commits, if it is long. No decision looks at it."""

    @property
    def approvals(self) -> list[str]:
        return [call.approval.id for call in self.turn.calls if call.approval] if self.turn else []


def decode_state(stored: bytes | None) -> SessionState:
    return msgspec.json.decode(stored, type=SessionState) if stored else SessionState()
