"""All that a session must remember besides its log. It is small, and is stored with every commit."""

import msgspec
from msgspec import Struct

from actors.models.conversation import Usage
from actors.session.endings import Source


class OpenCall(Struct, frozen=True, omit_defaults=True):
    """A tool call that has no result yet."""

    id: str
    started: bool = False


class Turn(Struct, frozen=True, omit_defaults=True):
    id: str
    agent: str
    step: int = 1
    attempt: int = 1
    replies: int = 0
    """Model calls that ran to their end. These are what the step limit counts."""
    redirects: int = 0
    """Model calls aborted since the last reply."""
    resumes: int = 0
    usage: Usage = Usage()
    calls: tuple[OpenCall, ...] = ()
    left_by: Source | None = None
    """Set while no node runs the turn: why the last one stopped."""


class SessionState(Struct, frozen=True, omit_defaults=True):
    seq: int = 0
    turn: Turn | None = None
    handed_over: int = 0
    """The last turn did not read its steers up to this mailbox position. They start the next one."""


def decode_state(stored: bytes | None) -> SessionState:
    return msgspec.json.decode(stored, type=SessionState) if stored else SessionState()
