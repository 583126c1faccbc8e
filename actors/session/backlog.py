"""Lets an activation skip the middle of a long queue.

A claim brings the first `CLAIMED_MAIL` items. Each commit notes how far the mailbox holds nothing but
messages that wait their turn, and the next holder reads on from there. Skipping them changes no
decision, except those that `needs_all_mail` picks out.
"""

from collections.abc import Mapping

from actors.session.core.inputs import Decision
from actors.session.core.mail import MailboxItem, Message, Undo
from actors.session.core.state import Backlog, SessionState


def backlog_after(decision: Decision, mail: Mapping[int, MailboxItem], seen: int, skipped: int) -> Backlog:
    size = skipped
    for position, item in mail.items():
        if position in decision.consumed:
            continue
        if not _only_waits(position, item, decision.state):
            return Backlog(position - 1, size)
        size += 1
    return Backlog(seen, size)


def needs_all_mail(decision: Decision, mail: Mapping[int, MailboxItem], gap_after: int) -> bool:
    """Whether it chose among all waiting messages, or used up those ahead of the gap, as a stop does."""
    return any(_concerns_all(mail[position]) for position in decision.consumed) or all(
        position in decision.consumed for position in mail if position <= gap_after
    )


def _only_waits(position: int, item: MailboxItem, state: SessionState) -> bool:
    if not isinstance(item, Message) or item.already_said:
        return False
    # A chat's message may be owed a receipt, and the latest one says where answers go.
    return item.mode in ("queue", "collect", "reject") and not (
        item.reply_to and position >= state.acknowledged
    )


def _concerns_all(item: MailboxItem) -> bool:
    return isinstance(item, Undo) or (isinstance(item, Message) and item.mode == "collect")
