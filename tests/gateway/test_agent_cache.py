import trio

from gateway.runtime.agent_cache import AgentCache


class Weighty:
    def __init__(self, size=1):
        self.size = size

    def size_bytes(self):
        return self.size


async def use(cache, name, incarnation=1, size=1):
    async with cache.borrow(name, incarnation, lambda: Weighty(size)) as history:
        return history


async def test_an_entry_is_reused_until_its_session_is_made_anew():
    cache = AgentCache()
    first = await use(cache, "a")
    assert await use(cache, "a") is first
    assert await use(cache, "a", incarnation=2) is not first


async def test_the_least_recently_used_goes_first():
    cache = AgentCache(max_entries=2)
    a, b = await use(cache, "a"), await use(cache, "b")
    await use(cache, "a")
    await use(cache, "c")
    assert await use(cache, "a") is a and await use(cache, "b") is not b


async def test_bytes_are_bounded_and_one_giant_does_not_empty_the_cache():
    cache = AgentCache(max_bytes=10)
    a = await use(cache, "a", size=6)
    await use(cache, "giant", size=11)
    assert await use(cache, "a") is a
    await use(cache, "b", size=6)
    assert await use(cache, "a") is not a


async def test_an_entry_in_use_is_neither_evicted_nor_shared():
    cache = AgentCache(max_entries=1)
    async with cache.borrow("a", 1, Weighty) as held:
        assert await use(cache, "a") is not held
        await use(cache, "b")
    assert await use(cache, "a") is held


async def test_an_idle_entry_expires(autojump_clock, nursery):
    cache = AgentCache(max_idle_s=100)
    nursery.start_soon(cache.keep_trimmed)
    first = await use(cache, "a")
    await trio.sleep(90)
    assert await use(cache, "a") is first
    await trio.sleep(111)
    assert await use(cache, "a") is not first
