"""What a session tells its chat and other channels. It is posted in the commit of which it speaks."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.inputs import Send
from actors.session.core.mail import Destination, Message
from gateway.channels.open_channels import Channels
from gateway.channels.outbound.deliveries import Watch
from gateway.sessions.outbox_mail import OUTBOX, DeliveryRequest, outbox_name
from gateway.sessions.remarks import ends_in_silence, remark_in

_APPLIED = {
    "steer": "Added to the running turn.",
    "redirect": "Redirected: the answer starts again with this in mind.",
}


def announce_ending(listeners_of: Callable[[str], Sequence[str]], builder: DecisionBuilder) -> None:
    """`listeners_of` gives the channels that get all of a tenant's turn endings."""
    if not builder.ended:
        return
    turn, ended = builder.ended
    run, chat = turn.run, builder.state.chat
    ending = DeliveryRequest(builder.context.session, ended.turn)
    for channel in listeners_of(builder.context.tenant):
        builder.sends.append(_to_outbox(Destination(channel), ending))
    if ends_in_silence(ended):
        return
    if run and run.deliver:
        builder.sends.append(_to_outbox(run.deliver, replace(ending, run=run, with_remarks=True)))
    if chat and not (run and run.deliver == chat):
        builder.sends.append(_to_outbox(chat, replace(ending, with_remarks=bool(run))))


def announce_files(channels: Channels, builder: DecisionBuilder) -> None:
    """A file goes at once to those who will get the turn's ending."""
    tenant = builder.context.tenant
    for event in builder.events:
        if isinstance(event, events.FileSent):
            run = (builder.ended[0] if builder.ended else builder.turn).run
            listeners = map(Destination, channels.wanting_turn_endings(tenant))
            request = DeliveryRequest(builder.context.session, event.turn, file=event.seq)
            for to in dict.fromkeys((*listeners, run.deliver if run else None, builder.state.chat)):
                if to and (channel := channels.find(tenant, to.channel)) and channel.settings.wants_files:
                    builder.sends.append(_to_outbox(to, request))


def tell_the_chat(builder: DecisionBuilder) -> None:
    from_chat = {
        position: item
        for position, item in builder.context.mail.items()
        if isinstance(item, Message) and item.reply_to
    }
    if from_chat:
        builder.change(chat=from_chat[max(from_chat)].reply_to)
    if not (chat := builder.state.chat):
        return
    if receipts := "\n".join(dict.fromkeys(_receipts(builder, from_chat))):
        builder.sends.append(_to_outbox(chat, DeliveryRequest(builder.context.session, notice=receipts)))
    # Ahead of the rest, since a stop can end the turn in the very commit that records a remark.
    builder.sends[:0] = [_to_outbox(chat, request) for request in _remarks(builder)]
    builder.sends += [_to_outbox(chat, item) for item in _news(builder)]


def _to_outbox(destination: Destination, item: DeliveryRequest | Watch) -> Send:
    return Send(outbox_name(destination), item, OUTBOX, kind=OUTBOX)


def _receipts(builder: DecisionBuilder, from_chat: dict[int, Message]) -> Iterator[str]:
    """A message that starts a turn at once needs none. Any other gets one, and one more if it is dropped."""
    dropped = 0
    for position, message in from_chat.items():
        outcome = builder.consumed.get(position)
        if outcome and outcome.state == "dropped":
            dropped += 1
        elif position > builder.state.acknowledged and builder.state.turn:
            builder.change(acknowledged=position)
            if not outcome:
                yield _why_it_waits(builder, message)
            elif outcome.applied_as in _APPLIED:
                yield _APPLIED[outcome.applied_as]
    if dropped:
        yield f"Dropped {dropped} waiting message{'s' * (dropped > 1)}, unread."


def _why_it_waits(builder: DecisionBuilder, message: Message) -> str:
    if message.mode not in ("steer", "redirect"):
        return "Queued: it waits for the running turn to end."
    if builder.state.approvals:
        return "Received. It waits behind a call that needs /approve or /deny."
    return "Received. The agent reads it before its next step."


def _remarks(builder: DecisionBuilder) -> Iterator[DeliveryRequest]:
    """Those of a scheduled run wait for its ending, which may be silence."""
    turn = builder.state.turn
    if (turn and turn.run) or (builder.ended and builder.ended[0].run):
        return
    for event in builder.events:
        if isinstance(event, events.ModelResponded) and remark_in(event):
            yield DeliveryRequest(builder.context.session, event.turn, remark=event.seq)


def _news(builder: DecisionBuilder) -> Iterator[DeliveryRequest | Watch]:
    session, turn = builder.context.session, builder.state.turn
    for event in builder.events:
        if isinstance(event, events.ApprovalRequested) and event.expires_at > builder.context.now:
            yield DeliveryRequest(session, event.turn, approval=event.approval)
        if isinstance(event, events.ApprovalResolved):
            resolution = "approved" if event.approved else "denied" if event.reason == "answered" else None
            yield DeliveryRequest(
                session, event.turn, approval=event.approval, resolution=resolution or event.reason
            )
        # A scheduled run has no preview, since it may turn out to have nothing to say.
        if isinstance(event, events.TurnStarted | events.ApprovalResolved) and turn and not turn.run:
            yield Watch(session, event.turn, event.seq)
