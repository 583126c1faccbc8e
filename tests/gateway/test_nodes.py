"""Which nodes are listed, and as what."""

from datetime import UTC, datetime, timedelta

import pytest

from gateway.runtime import nodes
from gateway.runtime.nodes import NodeReport, Roster


class Clock:
    time = datetime(2030, 1, 1, tzinfo=UTC)

    def now(self, zone):
        return self.time

    async def run(self, seconds, *reporting):
        for _ in range(seconds // nodes.REPORT_INTERVAL_S):
            self.time += timedelta(seconds=nodes.REPORT_INTERVAL_S)
            for roster in reporting:
                await roster.report()


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(nodes, "datetime", clock := Clock())
    return clock


@pytest.fixture
def node(store, clock):
    async def start(name, address, installation=None):
        clock.time += timedelta(milliseconds=1)
        fixed = {"id": str(clock.time), "started_at": clock.time, "installation": installation or address}
        load = {"state": "up", "version": "1", "running_turns": 0, "max_running_turns": 1}
        roster = Roster(
            store, lambda: NodeReport(name=name, address=address, seen_at=clock.time, **fixed, **load)
        )
        await roster.report()
        return roster

    return start


async def listed(roster):
    return [f"{one.name} {one.state}" + " shared" * one.shares_name for one in await roster.read()]


async def test_an_outage_of_the_store_makes_no_node_lost_and_none_live(node, clock):
    a, b, _ = await node("a", "a:1"), await node("b", "b:1"), await node("dead", "c:1")
    await clock.run(20, a, b)
    await clock.run(60)
    assert await listed(a) == ["a up", "b up", "dead lost"]
    await clock.run(5, a)
    assert await listed(a) == ["a up", "b up", "dead lost"]
    await clock.run(20, a)
    assert await listed(a) == ["a up", "b lost", "dead lost"]


@pytest.mark.parametrize(
    "successor", [("old", "other:2"), ("new", "host:1", "x"), ("new", "host:2", "host:1")]
)
async def test_a_restart_takes_its_predecessors_place_for_good(node, clock, successor):
    a, _ = await node("a", "a:1"), await node("old", "host:1")
    restarted = await node(*successor)
    assert await listed(restarted) == ["a up", f"{successor[0]} up"]
    await restarted.sign_off()
    await clock.run(20, a)
    assert await listed(a) == ["a up"]


async def test_two_nodes_of_one_name_both_show_with_a_warning(node, clock):
    one, other = await node("twin", "a:1"), await node("twin", "b:1")
    await clock.run(5, one, other)
    assert await listed(one) == await listed(other) == ["twin up shared"] * 2
    await clock.run(20, other)
    assert await listed(other) == ["twin lost", "twin up"]
