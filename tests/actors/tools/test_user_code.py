import sys
import threading

import pytest
import trio

from actors.tools import asyncio_loop
from actors.tools.user_code import UserCode, UserCodeFailed
from gateway.config.build.imports import import_function

MODULES = {
    "naps_on_trio": "from trio import sleep\nclass Napper:\n    async def nap(self): await sleep(0)",
    "mixed_tools": """
import asyncio, functools, sys, threading, time
import anyio, sniffio
import naps_on_trio

loop_at_import = asyncio.get_event_loop()
napper = naps_on_trio.Napper()

def logged(function):
    @functools.wraps(function)
    async def wrapper():
        return await function()
    return wrapper

async def on_asyncio():
    await asyncio.sleep(0)
    return sniffio.current_async_library()

async def imports_trio():
    import trio
    await trio.sleep(0)
    return sniffio.current_async_library()

async def names_both():
    work = asyncio.sleep(0, sniffio.current_async_library())
    import trio
    return await trio.to_thread.run_sync(asyncio.run, work)

@logged
async def through_a_helper():
    await napper.nap()
    return sniffio.current_async_library()

async def either():
    await anyio.sleep(0)
    return sniffio.current_async_library()

async def never_awaits():
    return sniffio.current_async_library()

async def loops():
    return loop_at_import, asyncio.get_running_loop()

async def exits():
    await asyncio.sleep(0)
    sys.exit(1)

async def waits(begun, ended):
    try:
        begun.set()
        await asyncio.sleep(1000)
    finally:
        ended.set()

async def blocks(begun, released):
    await asyncio.sleep(0)
    begun.set()
    released.wait()
""",
}


@pytest.fixture
def code(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name, source in MODULES.items():
        (tmp_path / f"{name}.py").write_text(source)
    yield lambda name: UserCode(import_function("key", f"mixed_tools:{name}", tmp_path))
    for name in MODULES:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("on_asyncio", "asyncio"),
        ("either", "asyncio"),
        ("imports_trio", "trio"),
        ("names_both", "trio"),
        ("through_a_helper", "trio"),
        ("never_awaits", "trio"),
    ],
)
async def test_a_function_runs_on_the_library_that_it_was_written_for(code, name, library):
    assert await code(name)("t") == library


async def test_the_loop_of_the_import_serves_every_call_and_outlives_an_exit(code):
    first = await code("loops")("t")
    with pytest.raises(UserCodeFailed, match="SystemExit"):
        await code("exits")("t")
    assert len({*first, *await code("loops")("other")}) == 1


async def test_cancellation_reaches_an_asyncio_function(code):
    begun, ended = threading.Event(), threading.Event()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(code("waits"), "t", begun, ended)
        assert await trio.to_thread.run_sync(begun.wait, 30)
        nursery.cancel_scope.cancel()
    assert await trio.to_thread.run_sync(ended.wait, 30)


async def test_a_function_that_blocks_the_loop_does_not_stop_the_others(code, monkeypatch):
    begun, released = threading.Event(), threading.Event()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(code("blocks"), "t", begun, released)
        assert await trio.to_thread.run_sync(begun.wait, 30)
        monkeypatch.setattr(asyncio_loop, "BLOCKED_S", 0.01)
        assert await code("on_asyncio")("t") == "asyncio"
        released.set()
