"""The lease holder's view of a session's mailbox, and its way to write."""

import hashlib
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from actors.files.uses import use_records
from actors.offload import offload
from actors.session import metrics
from actors.session.backlog import backlog_after, needs_all_mail
from actors.session.bodies import MAX_QUICK_BYTES
from actors.session.core import events
from actors.session.core.inputs import Decision, Send
from actors.session.core.mail import (
    Control,
    MailboxItem,
    Message,
    Settings,
    Withdrawal,
    decode_item,
    decode_settings,
    receipt_key,
)
from actors.session.core.state import SessionState, decode_state
from actors.session.labels import changed_labels, opening_labels
from actors.session.log import index_record
from actors.session.usage import counters_for
from persistence.actors import CLAIMED_MAIL, SETTINGS, Claim, Commit, Inbox, Post
from persistence.address import Address
from persistence.errors import Outdated
from persistence.retry import retry_store
from persistence.store import Store

_TURN_SETTINGS = "turn-settings"
_encode = msgspec.json.Encoder().encode


def feed_of(tenant: str) -> Address:
    """Where subscribers hear that the tenant's feed has grown."""
    return Address(tenant, "", "feed")


class _Gap(NamedTuple):
    """The part of a backlog that has not been read. See `backlog.py`."""

    after: int
    size: int


class Mailbox:
    def __init__(self, store: Store, claim: Claim) -> None:
        self._store = store
        self._lease = claim.lease
        self._commits = 0
        self.items: dict[int, MailboxItem] = {}
        self.stale = False
        """Set by whoever has reason to think that the store holds more."""
        self._gap: _Gap | None = None
        self._is_behind = False
        """No commit is sound before the next `refresh`."""
        if len(mail := claim.inbox.mail) < CLAIMED_MAIL:
            self._take(claim.inbox)
            return
        read_to, backlog = mail[-1].position, decode_state(claim.state).backlog
        if backlog and backlog.end > read_to:
            self._gap, read_to = _Gap(read_to, max(0, backlog.size - len(mail))), backlog.end
        self._take(replace(claim.inbox, last_position=read_to))
        self.stale = self._is_behind = read_to < claim.inbox.last_position

    async def refresh(self) -> None:
        self.stale = False
        self._take(await retry_store(lambda: self._store.read_inbox(self._lease, self.seen)))
        self._is_behind = False

    async def settings_of(self, state: SessionState) -> Settings:
        """As they were when the turn began, wherever that was."""
        if state.settings == self.settings_digest:
            return self.settings
        address = self._lease.address
        return decode_settings(await retry_store(lambda: self._store.read_record(address, _TURN_SETTINGS)))

    async def commit(self, before: SessionState, decision: Decision) -> None:
        """Raises `Outdated` if a stop or a withdrawal got in first, or the decision needs unread mail.

        If cancelled, it may have landed.
        """
        if self._gap and needs_all_mail(decision, self.items, self._gap.after):
            self.seen, self._gap, self._is_behind = self._gap.after, None, True
        if self._is_behind:
            raise Outdated
        self._commits += 1
        if decision.body_bytes > MAX_QUICK_BYTES:
            commit = await offload(self._encoded, before, decision)
        else:
            commit = self._encoded(before, decision)
        last_position = await retry_store(lambda: self._store.commit(self._lease, commit))
        metrics.count(decision, self.items)
        for position in decision.consumed:
            del self.items[position]
        if commit.feed:
            self._store.publish(feed_of(self._lease.address.tenant), b"")
        self.stale |= last_position > self.seen

    def _encoded(self, before: SessionState, decision: Decision) -> Commit:
        backlog = backlog_after(decision, self.items, self.seen, self._skipped)
        records = {name: b"%d" % event.seq for event in decision.events if (name := index_record(event))}
        records |= use_records(file.id for event in decision.events for file in events.files_in(event))
        records |= decision.records
        if decision.state.settings != before.settings:
            records[_TURN_SETTINGS] = self._settings
        turn = decision.state.turn or before.turn
        return Commit(
            number=self._commits,
            after_seq=before.seq,
            state=_encode(replace(decision.state, backlog=backlog if backlog.size > CLAIMED_MAIL else None)),
            busy=decision.state.turn is not None,
            seen=self.seen,
            entries=[_encode(event) for event in decision.events],
            consumed={position: _encode(outcome) for position, outcome in decision.consumed.items()},
            defer_to_controls=any(map(_would_defy_a_stop, decision.events)),
            records=records,
            labels=changed_labels(before, decision, is_delegate=bool(self.settings.ancestors)),
            sends=[self._addressed(send) for send in decision.sends],
            feed=[event.seq for event in decision.events if self._is_for_the_feed(event)],
            release=decision.releases,
            wake_after_s=decision.wake_after_s,
            deadline_after_s=decision.deadline_after_s,
            **(counters_for(decision.spent, decision.events, turn.agent, turn.payer) if turn else {}),
        )

    @property
    def _skipped(self) -> int:
        return self._gap.size if self._gap else 0

    def _is_for_the_feed(self, event: events.Event) -> bool:
        if isinstance(event, events.ApprovalRequested | events.ApprovalResolved):
            return not self.settings.ancestors  # A delegate's are repeated by its parent.
        return isinstance(event, events.TurnEnded | events.MessageDropped | events.ToolRequested)

    def _addressed(self, send: Send) -> tuple[Address, Post]:
        own, item = self._lease.address, send.item
        post = Post(
            _encode(item),
            id=receipt_key(item.id) if isinstance(item, Message) else None,
            agent=send.agent,
            ephemeral=True,
            control=isinstance(item, Control),
            records={SETTINGS: _encode(send.settings)} if send.settings else {},
            labels=opening_labels(item.content) if isinstance(item, Message) and send.agent else {},
        )
        return Address(own.tenant, send.name or own.name, send.kind), post

    def _take(self, inbox: Inbox) -> None:
        self.seen = inbox.last_position
        self.agent = inbox.agent
        self._settings = inbox.settings or b""
        self.settings = decode_settings(self._settings)
        self.settings_digest = (
            hashlib.blake2b(self._settings, digest_size=8).hexdigest() if self._settings else ""
        )
        for mail in inbox.mail:
            self.items.pop(mail.position, None)  # What is read again goes behind the gap that it fills.
            self.items[mail.position] = decode_item(mail.payload)
        withdrawn = {item.message for item in self.items.values() if isinstance(item, Withdrawal)}
        for position, item in list(self.items.items()):
            if isinstance(item, Message) and item.id in withdrawn:
                del self.items[position]
        if inbox.mail:
            metrics.MAILBOX_DEPTH.observe(len(self.items) + self._skipped)


def _would_defy_a_stop(event: events.Event) -> bool:
    if isinstance(event, events.TurnEnded):
        return event.source != "user_stop" and not event.termination
    return isinstance(event, events.MessageApplied | events.ToolStarted)
