"""When a tenant's version of the configuration is opened and closed."""

from collections import Counter
from contextlib import asynccontextmanager

import pytest
import trio
from msgspec.structs import replace

from gateway.config import reload
from gateway.config.reload import MAX_IDLE_S, REVIEW_INTERVAL_S, Configuration
from gateway.config.schema import Config


class Rig:
    """It plays the overlay, and lists the versions that are open by their owners."""

    def __init__(self):
        self.revisions, self.barred, self.open = Counter(), set(), []
        self.configuration = Configuration(Config(_folder="operator"), self._open_setup)
        self.configuration.overlay = self

    def terms(self, tenant):
        return None if tenant in self.barred else "anything"

    async def revision(self, tenant):
        return self.revisions[tenant]

    async def apply(self, tenant, operators):
        await trio.sleep(0.01)
        return replace(operators, _folder=f"{tenant} {self.revisions[tenant]} on {operators.folder}")

    @asynccontextmanager
    async def _open_setup(self, config, operators):
        self.open.append(config.folder)
        try:
            yield config.folder
        finally:
            self.open.remove(config.folder)

    async def open_after_review(self):
        await trio.sleep(2 * REVIEW_INTERVAL_S)
        return sorted(self.open)


@pytest.fixture
async def rig(nursery):
    rig = Rig()
    await nursery.start(rig.configuration.run)
    return rig


async def test_an_outdated_version_and_its_base_close_with_their_last_turn(rig, autojump_clock):
    await rig.configuration.refresh("acme")
    with rig.configuration.keeping("acme"):
        with rig.configuration.borrow_setup("acme"):
            rig.revisions["acme"] += 1
            await rig.configuration.reload(lambda: Config(_folder="new"), then=lambda: None)
            assert await rig.open_after_review() == ["acme 0 on operator", "acme 1 on new", "new", "operator"]
        assert await rig.open_after_review() == ["acme 1 on new", "new"]
        rig.barred.add("acme")
        assert await rig.open_after_review() == ["new"]


async def test_idle_tenants_are_dropped_by_count_and_by_age_but_not_while_kept(
    rig, autojump_clock, monkeypatch
):
    monkeypatch.setattr(reload, "MAX_IDLE_TENANTS", 1)
    with rig.configuration.keeping("a"):
        for tenant in "abcb":
            await rig.configuration.refresh(tenant)
        assert await rig.open_after_review() == ["a 0 on operator", "b 0 on operator", "operator"]
        await trio.sleep(MAX_IDLE_S)
        assert await rig.open_after_review() == ["a 0 on operator", "operator"]
    assert await rig.open_after_review() == ["operator"]


async def test_a_load_that_is_shared_or_given_up_leaves_nothing_open(rig, autojump_clock):
    with trio.move_on_after(0.005):
        await rig.configuration.refresh("gone")
    async with trio.open_nursery() as requests:
        for _ in range(3):
            requests.start_soon(rig.configuration.refresh, "acme")
    assert rig.open == ["operator", "acme 0 on operator"]
    await rig.configuration.reload(lambda: Config(_folder="new"), then=lambda: None)
    assert await rig.open_after_review() == ["new"]
