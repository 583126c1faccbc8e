"""Which sessions a sweep erases, and which it reads."""

from collections import Counter
from types import SimpleNamespace

import pytest
import trio
from msgspec.structs import replace

from gateway.sessions import retention
from persistence.address import Address

DAY_S = 86_400


@pytest.fixture
async def bed(store, monkeypatch):
    """Sessions are stored as of a day, and swept as of another."""
    bed = SimpleNamespace(needed=set(), read=[])
    await store.configure(original := Address("other", "original"), "default", b"", None)
    saved, select = await store.snapshot(original), store.select

    async def add(name, day, ephemeral=False):
        at_ms = day * DAY_S * 1000
        head = replace(saved.head, ephemeral=ephemeral, updated_ms=at_ms, recent_ms=at_ms)
        await store.load_actor(Address("acme", name), replace(saved, head=head))

    async def counting_select(*arguments):
        selected = await select(*arguments)
        bed.read += [head.name for head in selected.heads]
        return selected

    async def needed(tenant, names):
        return bed.needed & set(names)

    async def sweep(day, named_days=None):
        bed.read.clear()
        monkeypatch.setattr(retention, "time", SimpleNamespace(time=lambda: day * DAY_S))
        sweeper = retention.Retention(store, SimpleNamespace(expire=store.erase), [needed])
        await sweeper.sweep("acme", named_days and named_days * DAY_S, 7 * DAY_S)
        return [head.name for head in await store.heads("acme", "session", "", 100)]

    monkeypatch.setattr(store, "select", counting_select)
    bed.add, bed.sweep = add, sweep
    return bed


async def test_each_kind_goes_at_its_own_age_and_what_was_needed_goes_later(bed):
    for name, day in ("a", 1), ("b", 3), ("c", 20):
        await bed.add(name, day)
        await bed.add(f"job-{name}", day, ephemeral=True)
    bed.needed = {"job-a"}
    assert await bed.sweep(15) == ["a", "b", "c", "job-a", "job-c"]
    bed.needed = set()
    assert await bed.sweep(16) == ["a", "b", "c", "job-c"]
    assert await bed.sweep(32, named_days=30) == ["b", "c"]


async def test_a_sweep_does_not_read_again_what_an_earlier_one_has_passed(bed):
    for number in range(40):
        await bed.add(f"old-{number}", 1)
    await bed.add("job-new", 10, ephemeral=True)
    assert len(await bed.sweep(15)) == 41 and len(bed.read) == 40
    assert len(await bed.sweep(20)) == 40 and len(bed.read) < 10


async def test_many_tenants_are_swept_a_few_at_a_time_and_each_as_often_as_ever(autojump_clock):
    tenants, swept = dict.fromkeys(map(str, range(50))), []

    class Noting(retention.Retention):
        async def sweep(self, tenant, named_s, ephemeral_s):
            swept.append((tenant, trio.current_time()))

    with trio.move_on_after(130):
        await Noting(None, None, []).keep_sweeping(lambda: tenants, lambda: 1000)
    assert Counter(tenant for tenant, _ in swept) == dict.fromkeys(tenants, 2)
    assert max(Counter(at for _, at in swept).values()) < 10
