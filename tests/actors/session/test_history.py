import msgspec
import pytest
import trio

from actors.briefing import Briefing
from actors.conversation import Image, UserMessage
from actors.session.core.events import HistoryImported, MessageApplied, TurnRolledBack, TurnStarted
from actors.session.core.state import SessionState
from actors.session.history import History
from actors.session.log import SessionLog
from persistence.actors import Post
from persistence.address import Address


@pytest.mark.timeout(10)
async def test_a_turn_that_asks_for_its_events_just_after_its_rollback_is_cancelled(store):
    history = History(SessionLog(store, Address("acme", "s")))
    history.extend([TurnStarted("t", "a", "default", seq=1), TurnRolledBack("t", seq=2)])
    with trio.CancelScope() as turn:
        turn.cancel()
        await history.turn_events(first_seq=1)
    assert turn.cancelled_caught


async def test_a_long_history_loads_in_slices_and_goes_on_from_where_that_was_cancelled(store):
    address, said = Address("acme", "s"), [UserMessage((f"number {n}",)) for n in range(2500)]
    await store.post(address, Post(b"{}", agent="default"))
    imported = [HistoryImported(item, seq=seq, at=f"t{seq}") for seq, item in enumerate(said, 1)]
    await store.load_parts(address, list(map(msgspec.json.encode, imported)), {})
    history, state = History(SessionLog(store, address)), SessionState(seq=2500, at="t2500")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(history.catch_up, lambda: state)
        while not history.items:
            await trio.lowlevel.checkpoint()
        nursery.cancel_scope.cancel()
    assert len(history.items) < len(said)
    await history.catch_up(lambda: state)
    assert history.items == said


def said(seq, *content):
    return MessageApplied(
        "t", f"m{seq}", "turn", f"number {seq}", "user", content=content, seq=seq, at=f"t{seq}"
    )


async def cancel_once(has_begun, work, *arguments):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(work, *arguments)
        while not has_begun():
            await trio.lowlevel.checkpoint()
        nursery.cancel_scope.cancel()


async def test_it_catches_up_with_messages_of_many_parts_in_slices(store):
    address, log = Address("acme", "s"), [said(seq, *"a" * 5000) for seq in range(1, 9)]
    await store.post(address, Post(b"{}", agent="default"))
    await store.load_parts(address, list(map(msgspec.json.encode, log)), {})
    history, state = History(SessionLog(store, address)), SessionState(seq=8, at="t8")
    history.extend(log[:1])
    await cancel_once(lambda: history.seq > 1, history.catch_up, lambda: state)
    assert history.seq < 8
    await history.catch_up(lambda: state)
    assert history.items == [UserMessage(event.content) for event in log]


@pytest.mark.parametrize("last", [None, str.upper, str.title])
async def test_margins_are_rewritten_in_slices_and_a_cancelled_change_leaves_none_behind(last):
    log = [said(seq) for seq in range(1, 2501)]
    history, expected = History(None), History(None)
    await expected.brief("last", Briefing(margin=last))
    for one in (history, expected):
        one.extend(log)
    await cancel_once(
        lambda: history.items[0].content[1:], history.brief, "first", Briefing(margin=str.upper)
    )
    assert (history.items[0].content, history.items[-1].content) == (("number 1", "T1"), ("number 2500",))
    assert history.briefed_for not in (None, "first")
    await history.brief("last", Briefing(margin=last))
    assert (history.items, history.marks, history.tokens) == (expected.items, expected.marks, expected.tokens)


async def test_a_message_that_reads_like_its_margin_keeps_its_words():
    history = History(None)
    await history.brief("first", Briefing(margin=str.upper))
    history.extend([said(1, "T1")])
    await history.brief("second", Briefing())
    assert history.items == [UserMessage(("T1",))]


async def test_a_halted_task_whose_image_had_just_come_takes_none_from_its_successor():
    first, second, arrived = Image("image/png", "first"), Image("image/png", "second"), trio.Event()

    class Log:
        async def image(self, image):
            await arrived.wait()
            return image.digest.encode()

    history = History(Log())
    history.extend([said(1, first)])
    async with trio.open_nursery() as halted:
        halted.start_soon(history.prompt, "", [], None, "key")
        await trio.testing.wait_all_tasks_blocked()
        arrived.set()
        halted.cancel_scope.cancel()
        history.extend([said(2, second)])
    prompt = await history.prompt("", [], None, "key")
    assert prompt.images == {"first": b"first", "second": b"second"}
