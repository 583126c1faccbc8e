import threading

import trio.testing

from actors.offload import SLICE_S, TimeSlice, offload


async def test_only_long_work_leaves_the_loop():
    assert await offload(threading.get_ident) != threading.get_ident()
    with trio.testing.assert_checkpoints():
        assert await offload(threading.get_ident, when=False) == threading.get_ident()


async def test_a_time_slice_gives_way_only_once_it_is_used_up(mock_clock):
    time_slice = TimeSlice()
    for _ in range(2):
        with trio.testing.assert_no_checkpoints():
            await time_slice.checkpoint()
        mock_clock.jump(2 * SLICE_S)
        with trio.testing.assert_checkpoints():
            await time_slice.checkpoint()
