"""Which tenants to ask for work next.

It holds only those that have work now, or within a moment. Hints and the agenda bring the others back.
"""

import heapq
from collections import deque
from collections.abc import Callable
from itertools import count

import trio

from persistence.actors import MAX_URGENT_CLAIMS

HORIZON_MS = 1000


class Rotation:
    def __init__(self) -> None:
        self.has_room = True
        self._session_due_at: dict[str, float] = {}
        self._background_due_at: dict[str, float] = {}
        self._to_look_at: dict[str, deque[str]] = {}
        """With the actors that are likely to be due. A claim that names them saves a round trip."""
        self._last_served: dict[str, int] = {}
        self._servings = count(1)

    def look_at(self, tenant: str, actor: str | None = None) -> None:
        likely = self._to_look_at.setdefault(tenant, deque(maxlen=MAX_URGENT_CLAIMS))
        if actor:
            likely.append(actor)

    def shares(self, room: int, can_ask: Callable[[str], bool]) -> dict[str, tuple[int, set[str]]]:
        """Whom to ask now, for how many, and for which. A share of 0 still finds what needs no slot."""
        now = trio.current_time()
        looks = {
            tenant: set(self._to_look_at.pop(tenant)) for tenant in list(self._to_look_at) if can_ask(tenant)
        }
        for tenant in filter(can_ask, _due(self._background_due_at, now)):
            looks.setdefault(tenant, set())
        waiting = dict.fromkeys([*filter(can_ask, _due(self._session_due_at, now)), *looks])
        in_turn = heapq.nsmallest(room, waiting, key=lambda tenant: self._last_served.get(tenant, 0))
        shares = dict.fromkeys(looks, 0) | {tenant: room // len(in_turn) for tenant in in_turn}
        return {tenant: (share, looks.get(tenant, set())) for tenant, share in shares.items()}

    def served(self, tenant: str) -> None:
        self._last_served[tenant] = next(self._servings)

    def heard(self, tenant: str, session_in_ms: int | None, background_in_ms: int | None) -> None:
        for due_at, in_ms in (
            (self._session_due_at, session_in_ms),
            (self._background_due_at, background_in_ms),
        ):
            if in_ms is None or in_ms > HORIZON_MS:
                due_at.pop(tenant, None)
            else:
                due_at[tenant] = trio.current_time() + in_ms / 1000


def _due(due_at: dict[str, float], now: float) -> list[str]:
    return [tenant for tenant, at in due_at.items() if at <= now]
