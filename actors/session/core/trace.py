"""What a trace needs that the log does not have. The core carries these values, and reads none of them."""

from datetime import datetime

from msgspec import Struct

from actors.conversation import Usage


class TraceContext(Struct, frozen=True, omit_defaults=True):
    """The headers of W3C Trace Context, which may be malformed."""

    traceparent: str
    tracestate: str = ""


class UnloggedCall(Struct, frozen=True, omit_defaults=True):
    """A model call that left no `model.responded`."""

    after_seq: int
    ended_at: datetime
    model: str
    usage: Usage
    outcome: str


class TurnTrace(Struct, frozen=True, omit_defaults=True):
    id: str
    sampled: bool
    parent: TraceContext | None = None
    links: tuple[str, ...] = ()
    """The `traceparent` of its later messages."""
    calls: tuple[UnloggedCall, ...] = ()
