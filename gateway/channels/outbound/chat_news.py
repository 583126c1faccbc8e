"""What a session tells its chat and other channels. It is posted in the commit of which it speaks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from actors.session.core import events
from actors.session.core.decision_builder import DecisionBuilder
from actors.session.core.inputs import Send
from actors.session.core.mail import Destination, Message
from gateway.channels.links import own_session
from gateway.channels.open_channels import Channels
from gateway.channels.outbound.deliveries import Watch
from gateway.sessions.outbox_mail import OUTBOX, DeliveryRequest, ViaLink, outbox_name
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
    run = turn.run
    ending = DeliveryRequest(builder.context.session, ended.turn)
    for channel in listeners_of(builder.context.tenant):
        builder.sends.append(_to_outbox(Destination(channel), ending))
    if ends_in_silence(ended):
        return
    if run and run.deliver:
        builder.sends.append(_to_outbox(run.deliver, replace(ending, run=run, with_remarks=True)))
    builder.sends += _to_chats(
        builder, replace(ending, with_remarks=bool(run)), but=run.deliver if run else None
    )


def announce_files(channels: Channels, builder: DecisionBuilder) -> None:
    """A file goes at once to those who will get the turn's ending."""
    tenant = builder.context.tenant
    for event in builder.events:
        if isinstance(event, events.FileSent):
            run = (builder.ended[0] if builder.ended else builder.turn).run
            listeners = map(Destination, channels.wanting_turn_endings(tenant))
            request = DeliveryRequest(builder.context.session, event.turn, file=event.seq)
            deliver = run.deliver if run else None
            for to in dict.fromkeys((*listeners, deliver)):
                if to and (channel := channels.find(tenant, to.channel)) and channel.settings.wants_files:
                    builder.sends.append(_to_outbox(to, request))
            builder.sends += _to_chats(builder, request, but=deliver)


def tell_the_chat(builder: DecisionBuilder) -> None:
    """It comes last, since it notes whom the others have told."""
    from_chats = list(_from_chats(builder))
    if not (from_chats or builder.state.chat):
        return
    session = builder.context.session
    for chat, receipts in _receipts(builder).items():
        builder.sends.append(
            _to_outbox(chat, DeliveryRequest(session, notice="\n".join(dict.fromkeys(receipts))))
        )
    # Ahead of the rest, since a stop can end the turn in the very commit that records a remark.
    builder.sends[:0] = [send for remark in _remarks(builder) for send in _to_chats(builder, remark)]
    builder.sends += [send for item in _news(builder) for send in _to_chats(builder, item)]
    if (turn := builder.state.turn) and (chats := _chats_of_turn(builder)) != turn.chats:
        if not turn.run and turn.chats:
            watch = Watch(session, turn.id, builder.state.seq)
            builder.sends += [_to_chat(builder, chat, watch) for chat in chats[len(turn.chats) :]]
        builder.change_turn(chats=chats)
    if from_chats:
        builder.change(chat=from_chats[-1][2])


def _from_chats(builder: DecisionBuilder) -> Iterator[tuple[int, Message, Destination]]:
    for position, item in builder.context.mail.items():
        if isinstance(item, Message) and item.reply_to:
            yield position, item, item.reply_to


def _chats_of_turn(builder: DecisionBuilder) -> tuple[Destination, ...]:
    """Each whose message it has read. A turn that no chat began belongs to the one that wrote last."""
    if not (turn := builder.ended[0] if builder.ended else builder.state.turn):
        return ()
    latest, read = builder.state.chat, []
    for position, _, chat in _from_chats(builder):
        latest = latest or chat
        if (outcome := builder.consumed.get(position)) and outcome.turn == turn.id:
            read.append(chat)
    began_now = any(isinstance(event, events.TurnStarted) for event in builder.events)
    known = turn.chats or (() if (began_now and read) or not latest else (latest,))
    return tuple(dict.fromkeys((*known, *read)))


def _to_chats(
    builder: DecisionBuilder, item: DeliveryRequest | Watch, but: Destination | None = None
) -> list[Send]:
    return [_to_chat(builder, chat, item) for chat in _chats_of_turn(builder) if chat != but]


def _to_chat(builder: DecisionBuilder, chat: Destination, item: DeliveryRequest | Watch) -> Send:
    if own_session(chat) == (session := builder.context.session):
        return _to_outbox(chat, item)
    via_link: ViaLink = "also" if session in map(own_session, _chats_of_turn(builder)) else "only"
    return _to_outbox(chat, replace(item, via_link=via_link))


def _to_outbox(destination: Destination, item: DeliveryRequest | Watch) -> Send:
    return Send(outbox_name(destination), item, OUTBOX, kind=OUTBOX)


def _receipts(builder: DecisionBuilder) -> dict[Destination, list[str]]:
    """A message that starts a turn at once needs none. Any other gets one, and one more if it is dropped."""
    receipts, dropped = defaultdict[Destination, list[str]](list), Counter[Destination]()
    for position, message, chat in _from_chats(builder):
        outcome = builder.consumed.get(position)
        if outcome and outcome.state == "dropped":
            dropped[chat] += 1
        elif position > builder.state.acknowledged and builder.state.turn:
            builder.change(acknowledged=position)
            if not outcome:
                receipts[chat].append(_why_it_waits(builder, message))
            elif outcome.applied_as in _APPLIED:
                receipts[chat].append(_APPLIED[outcome.applied_as])
    for chat, count in dropped.items():
        receipts[chat].append(f"Dropped {count} waiting message{'s' * (count > 1)}, unread.")
    return receipts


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
