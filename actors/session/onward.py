"""What a turn's ending sets off elsewhere. It is posted in the commit that ends the turn."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from actors.session.events import TurnEnded
from actors.session.inputs import Send
from actors.session.mail import Destination, Run

JOB, OUTBOX = "job", "outbox"
SILENT = "[SILENT]"


class RunEnded(Struct, frozen=True, tag="ended"):
    """To a job."""

    due: str
    status: str
    exit_reason: str
    can_complete: bool | None = None
    delivery: Literal["pending", "silent"] | None = None


class Parcel(Struct, frozen=True, tag="parcel", omit_defaults=True):
    """To an outbox. It points at a turn's ending, so that erasing the session erases its unsent output."""

    session: str | None = None
    turn: str | None = None
    run: Run | None = None
    notice: str | None = None
    """In place of an ending: what a job has to say for itself."""


def outbox_name(destination: Destination) -> str:
    return f"{destination.channel}/{destination.to or ''}"


def run_ended(run: Run, ended: TurnEnded) -> RunEnded:
    silent = ended.status == "completed" and ended.text.strip() == SILENT
    delivery: Literal["pending", "silent"] | None = "silent" if silent else "pending" if run.deliver else None
    return RunEnded(run.due, ended.status, ended.exit_reason, ended.can_complete, delivery)


def sends_for(session: str, ended: TurnEnded, run: Run | None, listeners: Sequence[str]) -> Iterator[Send]:
    """`listeners` are the channels that get all of the tenant's endings."""
    for channel in listeners:
        yield Send(outbox_name(Destination(channel)), Parcel(session, ended.turn), OUTBOX, kind=OUTBOX)
    if run:
        yield Send(run.job, result := run_ended(run, ended), kind=JOB)
        if run.deliver and result.delivery == "pending":
            yield Send(outbox_name(run.deliver), Parcel(session, ended.turn, run), OUTBOX, kind=OUTBOX)
