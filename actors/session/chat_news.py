"""What a session tells the chat that it lives in. It is posted in the commit of which it speaks."""

from collections.abc import Iterator

from actors.session.core import events
from actors.session.core.decision_builder import Ledger
from actors.session.core.mail import Message
from actors.session.onward import Parcel, RunEnded, Watch, remark_in, to_outbox

_APPLIED = {
    "steer": "Added to the running turn.",
    "redirect": "Redirected: the answer starts again with this in mind.",
}


def tell_the_chat(ledger: Ledger) -> None:
    from_chat = {
        position: letter
        for position, letter in ledger.situation.mail.items()
        if isinstance(letter, Message) and letter.reply_to
    }
    if from_chat:
        ledger.change(chat=from_chat[max(from_chat)].reply_to)
    if not (chat := ledger.state.chat):
        return
    if receipts := "\n".join(dict.fromkeys(_receipts(ledger, from_chat))):
        ledger.sends.append(to_outbox(chat, Parcel(ledger.situation.session, notice=receipts)))
    # Ahead of the rest, since a stop can end the turn in the very commit that records a remark.
    ledger.sends[:0] = [to_outbox(chat, parcel) for parcel in _remarks(ledger)]
    ledger.sends += [to_outbox(chat, letter) for letter in _news(ledger)]


def _receipts(ledger: Ledger, from_chat: dict[int, Message]) -> Iterator[str]:
    """A message that starts a turn at once needs none. Any other gets one, and one more if it is dropped."""
    dropped = 0
    for position, message in from_chat.items():
        outcome = ledger.consumed.get(position)
        if outcome and outcome.state == "dropped":
            dropped += 1
        elif position > ledger.state.acknowledged and ledger.state.turn:
            ledger.change(acknowledged=position)
            if not outcome:
                yield _why_it_waits(ledger, message)
            elif outcome.applied_as in _APPLIED:
                yield _APPLIED[outcome.applied_as]
    if dropped:
        yield f"Dropped {dropped} waiting message{'s' * (dropped > 1)}, unread."


def _why_it_waits(ledger: Ledger, message: Message) -> str:
    if message.mode not in ("steer", "redirect"):
        return "Queued: it waits for the running turn to end."
    if ledger.state.approvals:
        return "Received. It waits behind a call that needs /approve or /deny."
    return "Received. The agent reads it before its next step."


def _remarks(ledger: Ledger) -> Iterator[Parcel]:
    """Those of a scheduled run wait for its ending, which may be silence."""
    turn = ledger.state.turn
    if (turn and turn.run) or any(isinstance(send.letter, RunEnded) for send in ledger.sends):
        return
    for event in ledger.events:
        if isinstance(event, events.ModelResponded) and remark_in(event):
            yield Parcel(ledger.situation.session, event.turn, remark=event.seq)


def _news(ledger: Ledger) -> Iterator[Parcel | Watch]:
    session, turn = ledger.situation.session, ledger.state.turn
    for event in ledger.events:
        if isinstance(event, events.ApprovalRequested) and event.expires_at > ledger.situation.now:
            yield Parcel(session, event.turn, approval=event.approval)
        if isinstance(event, events.ApprovalResolved):
            verdict = "approved" if event.approved else "denied" if event.reason == "answered" else None
            yield Parcel(session, event.turn, approval=event.approval, verdict=verdict or event.reason)
        # A scheduled run has no preview, since it may turn out to have nothing to say.
        if isinstance(event, events.TurnStarted | events.ApprovalResolved) and turn and not turn.run:
            yield Watch(session, event.turn, event.seq)
