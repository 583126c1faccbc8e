"""A lease on an actor that is no session. It has a state and mail, and most have no log."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

import msgspec
import trio

from actors.session.usage import Counters
from persistence.actors import Claim, Commit, Leases, Post
from persistence.address import Address
from persistence.bus import Hint
from persistence.retry import retry_store


class BackgroundActor:
    def __init__(self, store: Leases, claim: Claim) -> None:
        self.address = claim.lease.address
        self.state = claim.state
        """As it was when the lease was taken, like `settings`."""
        self.settings = claim.inbox.settings
        self.mail = {mail.position: mail.payload for mail in claim.inbox.mail}
        self.mail_seen = claim.inbox.last_position
        self.draining = False
        self.nudged = trio.Event()
        """Set when there may be more mail, or the node has begun to drain. `refresh` renews it."""
        self.scope = trio.CancelScope()
        self._store = store
        self._lease = claim.lease
        self._commits = self._acknowledged = 0

    def hint(self, hint: Hint) -> None:
        self.nudged.set()

    def begin_draining(self) -> None:
        self.draining = True
        self.nudged.set()

    def hand_back(self) -> None:
        self.scope.cancel()

    async def refresh(self) -> None:
        self.nudged = trio.Event()
        inbox = await retry_store(lambda: self._store.read_inbox(self._lease, self.mail_seen))
        self.mail |= {mail.position: mail.payload for mail in inbox.mail}
        self.mail_seen = inbox.last_position

    async def commit(
        self,
        state: object,
        *,
        consumed: Iterable[int] = (),
        expired_keys: Sequence[str] = (),
        records: Mapping[str, object] | None = None,
        sends: Sequence[tuple[Address, Post]] = (),
        counters: Counters | None = None,
        announced: Sequence[bytes] = (),
        after_seq: int = 0,
        defer_to_controls: bool = False,
        release: bool = False,
        wake_after_s: float | None = None,
    ) -> None:
        """What is `announced` goes into the tenant's feed, by way of a log whose length is `after_seq`."""
        self._commits += 1
        commit = Commit(
            number=self._commits,
            after_seq=after_seq,
            after_number=self._acknowledged,
            state=msgspec.json.encode(state),
            busy=False,
            seen=self.mail_seen,
            consumed=dict.fromkeys(consumed, b"read"),
            expired_keys=expired_keys,
            records={name: msgspec.json.encode(value) for name, value in (records or {}).items()},
            sends=sends,
            entries=announced,
            feed=range(after_seq + 1, after_seq + 1 + len(announced)),
            defer_to_controls=defer_to_controls,
            release=release,
            wake_after_s=None if wake_after_s is None else max(0, wake_after_s),
            **(counters or {}),
        )
        await retry_store(lambda: self._store.commit(self._lease, commit))
        self._acknowledged = commit.number
        for position in commit.consumed:
            del self.mail[position]


BackgroundWork = Callable[[BackgroundActor], Awaitable[None]]
"""Does what an actor has become due for, and releases it."""
