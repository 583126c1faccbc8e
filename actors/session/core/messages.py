"""The state machine's rules for which messages leave the mailbox together, and how each enters the log."""

from bisect import bisect_right
from itertools import accumulate

from actors.conversation import AssistantMessage, images_of, text_of
from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.events import AppliedAs, DropReason
from actors.session.core.mail import Message, Mode, Outcome

STEERS: tuple[Mode, ...] = ("steer", "redirect")
INTERRUPTS: tuple[Mode, ...] = ("interrupt", "rollback")
MAX_BATCH_BYTES = 4 * 2**20
"""About a million tokens. All else waits while a batch is decided on."""


def drop(builder: DecisionBuilder, position: int, message: Message, reason: DropReason) -> None:
    text = None if reason == "withdrawn" else text_of(message.content)
    builder.emit(events.MessageDropped(message.id, reason, text, message.sender))
    builder.consume(position, Outcome("dropped", reason=reason))


def opening(builder: DecisionBuilder) -> list[tuple[int, Message]]:
    """Interrupting messages and unread steers go together, ahead of the queue."""
    mark = max([builder.state.handed_over, *(position for position, _ in builder.waiting(INTERRUPTS))])
    if urgent := [entry for entry in builder.waiting(STEERS + INTERRUPTS) if entry[0] <= mark]:
        return batch_of(urgent)
    waiting = builder.waiting()
    is_collected = waiting and waiting[0][1].mode == "collect"
    return batch_of(builder.waiting(["collect"])) if is_collected else waiting[:1]


def batch_of(waiting: list[tuple[int, Message]]) -> list[tuple[int, Message]]:
    """The first, and as many more as fit. The rest stay in the mailbox."""
    sizes = list(accumulate(message.body_bytes for _, message in waiting))
    return waiting[: max(1, bisect_right(sizes, MAX_BATCH_BYTES))]


def apply(builder: DecisionBuilder, position: int, message: Message, applied_as: AppliedAs) -> None:
    turn, text = builder.turn.id, text_of(message.content)
    content = (*message.content, *images_of(message.files))
    builder.emit(
        events.MessageApplied(
            turn,
            message.id,
            applied_as,
            text,
            message.origin,
            message.sender,
            message.metadata,
            () if content == (text,) else content,
            message.schema,
            message.known_as,
            message.context,
            message.files,
        )
    )
    if message.origin == "user":
        builder.change(agents=message.agents)
    builder.change(audience=builder.state.audience.after(message))
    builder.change_turn(payer=builder.turn.payer or message.payer)
    builder.change_turn(latest_message=builder.state.seq, setup=message.setup or builder.turn.setup)
    builder.consume(position, Outcome("applied", turn, applied_as))


def apply_steers(builder: DecisionBuilder) -> None:
    for position, message in batch_of(builder.waiting(STEERS)):
        apply(builder, position, message, "steer")


def import_said(builder: DecisionBuilder, position: int, message: Message) -> None:
    for event in message.forked:
        builder.emit(event)
        if isinstance(event, events.HistoryImported) and event.sender:
            builder.change(audience=builder.state.audience.with_speaker(event.sender))
    if said := text_of(message.content):
        builder.emit(events.HistoryImported(AssistantMessage(said)))
    builder.consume(position, Outcome("applied"))


def tell_the_model(builder: DecisionBuilder, text: str) -> None:
    builder.emit(
        events.MessageApplied(builder.turn.id, f"policy-{builder.state.seq + 1}", "steer", text, "policy")
    )
