"""How a chore writes: jobs and outboxes have a state and a mailbox, but no log."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from actors.session.mailbox import patiently
from persistence.store import Address, Commit, Grant, Post, Store


class ChoreWriter:
    def __init__(self, store: Store, grant: Grant) -> None:
        self._store = store
        self._grant = grant
        self._commits = 0

    async def commit(
        self,
        state: object,
        *,
        consumed: Iterable[int] = (),
        records: Mapping[str, object] | None = None,
        sends: Sequence[tuple[Address, Post]] = (),
        release: bool = False,
        wake_after_s: float | None = None,
    ) -> None:
        self._commits += 1
        commit = Commit(
            number=self._commits,
            after_seq=0,
            state=msgspec.json.encode(state),
            busy=False,
            seen=self._grant.inbox.last_position,
            consumed=dict.fromkeys(consumed, b"read"),
            records={name: msgspec.json.encode(value) for name, value in (records or {}).items()},
            sends=sends,
            release=release,
            wake_after_s=None if wake_after_s is None else max(0, wake_after_s),
        )
        await patiently(lambda: self._store.commit(self._grant.lease, commit))
