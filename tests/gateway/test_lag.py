import pytest
import trio
import trio.testing
from prometheus_client import REGISTRY

from gateway.telemetry.metrics import keep_measuring_lag


def holds():
    return REGISTRY.get_sample_value("turnkeeper_event_loop_hold_seconds_count")


@pytest.mark.parametrize(("held_s", "counted"), [(0.099, 0), (0.101, 1), (3, 1)])
async def test_a_hold_is_counted_once_though_no_timer_is_due(held_s, counted, nursery, monkeypatch):
    now = 0
    monkeypatch.setattr("gateway.telemetry.metrics.perf_counter", lambda: now)
    before = holds()
    nursery.start_soon(keep_measuring_lag)
    await trio.testing.wait_all_tasks_blocked()
    now += held_s
    await trio.testing.wait_all_tasks_blocked()
    assert holds() == before + counted
