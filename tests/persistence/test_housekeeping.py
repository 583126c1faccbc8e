"""The order and pace of chores."""

from collections import Counter
from types import SimpleNamespace

import trio

from persistence.errors import ObjectsUnavailable
from persistence.housekeeping import PAUSE_AFTER_FAILURE_S, keep_house


async def test_a_chore_that_keeps_failing_is_paced_and_holds_up_no_other(autojump_clock):
    async def untidy_tenants():
        return ["locked", "busy"]

    async def chore(tenant):
        batches[tenant] += 1
        await trio.sleep(0.1)
        if tenant == "locked":
            raise ObjectsUnavailable("the object store failed to delete: AccessDenied")
        return True

    batches = Counter()
    with trio.move_on_after(10 * PAUSE_AFTER_FAILURE_S):
        await keep_house(SimpleNamespace(chores=[chore], untidy_tenants=untidy_tenants))
    assert batches["locked"] == 10 and batches["busy"] > 450
