"""The lease holder's view of a session's mailbox, and its way to write."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
import structlog
import trio

from actors.session import events
from actors.session.inputs import Decision
from actors.session.log import ending_record
from actors.session.mail import Letter, Message, Withdrawal, decode_letter, decode_settings
from persistence.store import Commit, Grant, Inbox, Store, StoreUnavailable

T = TypeVar("T")
RETRY_INTERVAL_S = 0.2
_encode = msgspec.json.Encoder().encode


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeats a store call until it gets through. The lease's deadline bounds the wait."""
    warned = False
    while True:
        try:
            return await call()
        except StoreUnavailable as error:
            if not warned:
                structlog.get_logger().warning("store.unavailable", cause=str(error))
                warned = True
            await trio.sleep(RETRY_INTERVAL_S)


class Mailbox:
    def __init__(self, store: Store, grant: Grant) -> None:
        self._store = store
        self._lease = grant.lease
        self._commits = 0
        self.letters: dict[int, Letter] = {}
        self.stale = False
        """Set by whoever has reason to think that the store holds more."""
        self._take(grant.inbox)

    async def refresh(self) -> None:
        self.stale = False
        self._take(await patiently(lambda: self._store.read_inbox(self._lease, self.seen)))

    async def commit(self, decision: Decision, *, release: bool) -> None:
        """Raises `Outdated` if a stop or a withdrawal got in first. If cancelled, it may have landed."""
        self._commits += 1
        commit = Commit(
            number=self._commits,
            state=_encode(decision.state),
            busy=decision.state.turn is not None,
            seen=self.seen,
            entries=[_encode(event) for event in decision.events],
            consumed={position: _encode(outcome) for position, outcome in decision.consumed.items()},
            defer_to_controls=any(map(_would_defy_a_stop, decision.events)),
            records={
                ending_record(event.turn): b"%d" % event.seq
                for event in decision.events
                if isinstance(event, events.TurnEnded)
            },
            release=release,
            wake_after_s=decision.wake_after_s,
        )
        last_position = await patiently(lambda: self._store.commit(self._lease, commit))
        for position in decision.consumed:
            del self.letters[position]
        self.stale |= last_position > self.seen

    def _take(self, inbox: Inbox) -> None:
        self.seen = inbox.last_position
        self.agent = inbox.agent
        self.settings = decode_settings(inbox.settings)
        self.letters |= {mail.position: decode_letter(mail.payload) for mail in inbox.mail}
        withdrawn = {letter.message for letter in self.letters.values() if isinstance(letter, Withdrawal)}
        for position, letter in list(self.letters.items()):
            if isinstance(letter, Message) and letter.id in withdrawn:
                del self.letters[position]


def _would_defy_a_stop(event: events.Event) -> bool:
    if isinstance(event, events.TurnEnded):
        return event.source != "user_stop"
    return isinstance(event, events.MessageApplied | events.ToolStarted)
