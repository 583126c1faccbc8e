"""What a turn's ending sets off elsewhere. It is posted in the commit that ends the turn."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.events import Event, ModelResponded, TurnEnded
from actors.session.core.inputs import DecisionContext, Send
from actors.session.core.mail import Destination, Run

JOB, OUTBOX = "job", "outbox"
_DECORATION = r"""[\s*_`~"'“”\u2018\u2019«».。!…#>\\-]*+"""
_MARKER = rf"[\[(<{{【]++{_DECORATION}(?i:silent)[\s*_`.\\]*+[\])>}}】]++|SILENT"
_SILENCE = re.compile(rf"(?:\s*+```\w+\n)?{_DECORATION}(?:{_MARKER}){_DECORATION}")


class RunEnded(Struct, frozen=True, tag="ended"):
    """To a job."""

    due: str
    status: str
    exit_reason: str
    can_complete: bool | None = None
    delivery: Literal["pending", "silent"] | None = None


class DeliveryRequest(Struct, frozen=True, tag="parcel", omit_defaults=True):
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
    remark: int | None = None
    """In place of the ending: the `seq` of a reply that has text beside its tool calls."""
    with_remarks: bool = False
    """The turn's remarks were held back, and a chat gets them ahead of the ending."""


class Watch(Struct, frozen=True, tag="watch"):
    """To a chat's outbox: the turn is at work from this event on, and can be shown as it goes."""

    session: str
    turn: str
    after: int


def outbox_name(destination: Destination) -> str:
    return f"{destination.channel}/{destination.to or ''}"


def is_silence(text: str) -> bool:
    """Whether it is `[SILENT]` and no more, however that is dressed. The plain word "Silent" is an answer."""
    return bool(_SILENCE.fullmatch(text))


def remark_in(event: Event) -> str:
    """What the model wrote beside its tool calls, if anything."""
    if isinstance(event, ModelResponded) and event.calls and not is_silence(event.text):
        return event.text.strip()
    return ""


def _ends_in_silence(ended: TurnEnded) -> bool:
    return ended.status == "completed" and is_silence(ended.text)


def run_ended(run: Run, ended: TurnEnded) -> RunEnded:
    silent = _ends_in_silence(ended)
    delivery: Literal["pending", "silent"] | None = "silent" if silent else "pending" if run.deliver else None
    return RunEnded(run.due, ended.status, ended.exit_reason, ended.can_complete, delivery)


def to_outbox(destination: Destination, item: DeliveryRequest | Watch) -> Send:
    return Send(outbox_name(destination), item, OUTBOX, kind=OUTBOX)


def announce_ending(listeners_of: Callable[[str], Sequence[str]], builder: DecisionBuilder) -> None:
    """`listeners_of` gives the channels that get all of a tenant's turn endings."""
    if builder.ended:
        (turn, ended), context = builder.ended, builder.context
        builder.sends += _sends_for(
            context, ended, turn.run, builder.state.chat, listeners_of(context.tenant)
        )


def _sends_for(
    context: DecisionContext,
    ended: TurnEnded,
    run: Run | None,
    chat: Destination | None,
    listeners: Sequence[str],
) -> Iterator[Send]:
    for channel in listeners:
        yield to_outbox(Destination(channel), DeliveryRequest(context.session, ended.turn))
    if run:
        yield Send(run.job, run_ended(run, ended), kind=JOB)
    if _ends_in_silence(ended):
        return
    if run and run.deliver:
        yield to_outbox(run.deliver, DeliveryRequest(context.session, ended.turn, run, with_remarks=True))
    if chat and not (run and run.deliver == chat):
        yield to_outbox(chat, DeliveryRequest(context.session, ended.turn, with_remarks=bool(run)))
