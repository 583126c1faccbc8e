"""Which tenants to ask for work next.

Each tenant's schedule may be on another server, so there is no one index to look in. A node keeps
what each tenant last said, hears of new work through hints, and looks at all of them in turn.
"""

import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

import trio

POLL_INTERVAL_S = 0.5
TENANTS_PER_POLL = 150
LISTING_INTERVAL_S = 1


class Rotation:
    def __init__(self) -> None:
        self._due_at: dict[str, float] = {}
        """In the order in which tenants are served."""
        self._background_due_at: dict[str, float] = {}
        self._to_look_at: set[str] = set()
        self._unpolled: deque[str] = deque()
        self._tenants: Iterable[str] = ()
        self._next_poll = self._next_listing = -math.inf

    def look_at(self, tenant: str) -> None:
        if tenant not in self._due_at:
            self._due_at = {tenant: math.inf, **self._due_at}
        self._to_look_at.add(tenant)

    async def poll(self, list_tenants: Callable[[], Awaitable[Iterable[str]]]) -> None:
        if (now := trio.current_time()) < self._next_poll:
            return
        if not self._unpolled:
            if now >= self._next_listing:
                self._tenants, self._next_listing = await list_tenants(), now + LISTING_INTERVAL_S
            self._unpolled.extend(self._tenants)
        self._next_poll = now + POLL_INTERVAL_S
        for _ in range(min(TENANTS_PER_POLL, len(self._unpolled))):
            self.look_at(self._unpolled.popleft())

    def shares(self, room: int) -> dict[str, int]:
        """Whom to ask now, and for how many. A share of 0 still finds control mail, and what is due."""
        now, looks, self._to_look_at = trio.current_time(), self._to_look_at, set()
        looks.update(tenant for tenant, due_at in self._background_due_at.items() if due_at <= now)
        in_turn = [tenant for tenant, due_at in self._due_at.items() if due_at <= now or tenant in looks][
            :room
        ]
        return dict.fromkeys(looks, 0) | {tenant: room // len(in_turn) for tenant in in_turn}

    def heard(
        self, tenant: str, session_in_ms: int | None, background_in_ms: int | None, *, served: bool
    ) -> None:
        if served:
            del self._due_at[tenant]
        self._due_at[tenant] = _in(session_in_ms)
        self._background_due_at[tenant] = _in(background_in_ms)


def _in(milliseconds: int | None) -> float:
    return math.inf if milliseconds is None else trio.current_time() + milliseconds / 1000
