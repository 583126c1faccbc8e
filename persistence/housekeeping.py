"""The store's own work, which nobody waits for: archiving, and collecting garbage."""

from collections import deque
from typing import NoReturn

import structlog
import trio

from persistence.errors import StoreUnavailable
from persistence.store import Chore, Store

POLL_INTERVAL_S = 1
MAX_BACKLOG = 200
PAUSE_AFTER_FAILURE_S = 5
"""Until the next poll, which brings the failed chore back. The others go on meanwhile."""

log = structlog.get_logger()


async def keep_house(store: Store) -> NoReturn:
    """Serves the tenants that have chores in turn, a batch at a time."""
    backlog: deque[tuple[Chore, str]] = deque()
    next_poll = trio.current_time() + POLL_INTERVAL_S
    while True:
        try:
            if not backlog:
                await trio.sleep_until(next_poll)
            if trio.current_time() >= next_poll and len(backlog) < MAX_BACKLOG:
                for tenant in await store.untidy_tenants():
                    backlog += [(chore, tenant) for chore in store.chores if (chore, tenant) not in backlog]
                next_poll = trio.current_time() + POLL_INTERVAL_S
            if backlog:
                chore, tenant = backlog.popleft()
                if await chore(tenant):
                    backlog.append((chore, tenant))
        except StoreUnavailable as error:
            log.warning("housekeeping.failed", cause=str(error))
            next_poll = trio.current_time() + PAUSE_AFTER_FAILURE_S
        except Exception:
            log.exception("housekeeping.crashed")
            next_poll = trio.current_time() + PAUSE_AFTER_FAILURE_S
