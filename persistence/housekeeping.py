"""The store's own work, which nobody waits for: archiving, and collecting garbage."""

import random
from collections import deque
from typing import NoReturn

import structlog
import trio

from persistence.errors import StoreUnavailable
from persistence.store import Chore, Store

ROUND_INTERVAL_S = 1
TENANTS_PER_S = 20
"""So an idle node's cost does not grow with its tenants. A round takes longer instead."""
PAUSE_AFTER_FAILURE_S = 5

log = structlog.get_logger()


async def keep_house(store: Store) -> NoReturn:
    """Visits each tenant in turn. One that has a backlog is served a batch at a time, between the visits."""
    unvisited: list[str] = []
    backlog: deque[tuple[Chore, str]] = deque()
    next_visit = trio.current_time() + ROUND_INTERVAL_S
    while True:
        try:
            if not backlog:
                await trio.sleep_until(next_visit)
            if trio.current_time() >= next_visit:
                unvisited = unvisited or _shuffled(await store.tenants())
                if unvisited:
                    tenant = unvisited.pop()
                    backlog += [(chore, tenant) for chore in store.chores if (chore, tenant) not in backlog]
                next_visit = trio.current_time() + (1 / TENANTS_PER_S if unvisited else ROUND_INTERVAL_S)
            if backlog:
                chore, tenant = backlog.popleft()
                if await chore(tenant):
                    backlog.append((chore, tenant))
        except StoreUnavailable as error:
            log.warning("housekeeping.failed", cause=str(error))
            await trio.sleep(PAUSE_AFTER_FAILURE_S)
        except Exception:
            log.exception("housekeeping.crashed")
            await trio.sleep(PAUSE_AFTER_FAILURE_S)


def _shuffled(tenants: list[str]) -> list[str]:
    """So that several nodes share the work."""
    return random.sample(tenants, len(tenants))
