"""What a turn's ending sets off elsewhere. It is posted in the commit that ends the turn."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from actors.session.events import TurnEnded
from actors.session.inputs import Send, Situation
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
    """To an outbox. It points into a session, so that erasing the session erases its unsent output."""

    session: str | None = None
    turn: str | None = None
    run: Run | None = None
    approval: str | None = None
    """In place of the turn's ending: a question or, with `verdict`, what came of it."""
    verdict: str | None = None
    notice: str | None = None
    """In place of an ending: the gateway's own words, as plain text."""
    reply: str | None = None
    """The same in Markdown."""


class Watch(Struct, frozen=True, tag="watch"):
    """To a chat's outbox: the turn is at work from this event on, and can be shown as it goes."""

    session: str
    turn: str
    after: int


def outbox_name(destination: Destination) -> str:
    return f"{destination.channel}/{destination.to or ''}"


def run_ended(run: Run, ended: TurnEnded) -> RunEnded:
    silent = ended.status == "completed" and ended.text.strip() == SILENT
    delivery: Literal["pending", "silent"] | None = "silent" if silent else "pending" if run.deliver else None
    return RunEnded(run.due, ended.status, ended.exit_reason, ended.can_complete, delivery)


def to_outbox(destination: Destination, letter: Parcel | Watch) -> Send:
    return Send(outbox_name(destination), letter, OUTBOX, kind=OUTBOX)


def sends_for(
    situation: Situation, ended: TurnEnded, run: Run | None, chat: Destination | None
) -> Iterator[Send]:
    parcel = Parcel(situation.session, ended.turn)
    for channel in situation.listeners:
        yield to_outbox(Destination(channel), parcel)
    if run:
        yield Send(run.job, result := run_ended(run, ended), kind=JOB)
        if result.delivery == "silent":
            return
        if run.deliver:
            yield to_outbox(run.deliver, Parcel(situation.session, ended.turn, run))
    if chat and not (run and run.deliver == chat):
        yield to_outbox(chat, parcel)
