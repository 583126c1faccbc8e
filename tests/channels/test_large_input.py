"""What is larger or odder than any platform sends, as a tenant's own server may."""

import threading
from types import SimpleNamespace

import pytest
import trio

from gateway.channels.inbound import submission
from gateway.channels.inbound.arrival import MAX_PASTE_CHARACTERS, Arrival
from gateway.channels.markup.reading import read_markdown
from gateway.channels.markup.spans import Span, plain
from gateway.channels.outbound import preview
from gateway.channels.outbound.deliveries import OutboxState, PreviewMessage
from gateway.channels.platform import MAX_EVENT_BYTES, InboundFile, InboundMessage
from gateway.channels.slack.adapter import Slack
from gateway.channels.telegram.adapter import MAX_UPDATES, MAX_WORDS_CHARACTERS, Telegram
from gateway.sessions.remarks import is_silence
from gateway.sessions.story import code_block

NOWHERE = "http://127.0.0.1:1"


def slack_event(**fields):
    return {"event": {"type": "message", "user": "U1", "channel": "D1", "ts": "1.0", "text": "Hi", **fields}}


@pytest.mark.parametrize("fields", [{"text": "a" * MAX_EVENT_BYTES}, {"ts": "noon"}], ids=["large", "odd"])
async def test_an_event_that_cannot_be_read_is_passed_over(fields):
    slack = Slack(NOWHERE, "token", "token")
    slack._mention = "<@U0>"
    assert (await slack.read_or_skip(slack_event())).text == "Hi"
    assert await slack.read_or_skip(slack_event(**fields)) is None


async def test_a_poll_takes_only_as_many_updates_as_telegram_gives():
    async def flood(method, **fields):
        return [{"update_id": number} for number in range(1000)]

    telegram = Telegram(NOWHERE, "token")
    telegram._call = flood
    assert len(await telegram._poll(None, 0)) == MAX_UPDATES


async def test_a_message_longer_than_telegram_sends_is_passed_over():
    telegram = Telegram(NOWHERE, "token")
    telegram._me = {"id": 1, "username": "bot"}

    def update(length):
        who = {"from": {"id": 2, "is_bot": False}, "chat": {"id": 2, "type": "private"}}
        return {"message": {**who, "message_id": 1, "date": 0, "text": "a" * length}}

    assert len((await telegram.read_or_skip(update(MAX_WORDS_CHARACTERS))).text) == MAX_WORDS_CHARACTERS
    assert await telegram.read_or_skip(update(MAX_WORDS_CHARACTERS + 1)) is None


async def test_a_paste_of_huge_pieces_ends_early():
    text = "a" * (MAX_PASTE_CHARACTERS // 2)
    first, *others = (
        InboundMessage(id=id, chat="c", sender="s", text=text, addressed=True, sent_at=0, length=len(text))
        for id in "123"
    )
    arrival = Arrival(first, None, 4000)
    assert [arrival.join(piece, None) for piece in others] == [True, False]


async def test_a_draft_is_composed_off_the_loop_and_only_when_there_is_news():
    threads, shown = [], []

    def fits(spans):
        threads.append(threading.current_thread())
        return True

    async def edit(to, message, outbound):
        shown.append(plain(outbound.spans))
        await trio.lowlevel.checkpoint()

    channel = SimpleNamespace(platform=SimpleNamespace(fits=fits), edit=edit)
    showing = preview.Preview(channel, "c", OutboxState(draft=PreviewMessage("turn", 0, "m")), None)
    await showing._show_draft(turn := SimpleNamespace(text="**So**", activity=None))
    asked = len(threads)
    await showing._show_draft(turn)
    assert shown == ["So\n\n…"] and len(threads) == asked and threading.current_thread() not in threads


async def test_the_notice_of_many_attachments_that_are_left_out_is_short():
    files, notice = await submission._store_all(None, None, [InboundFile("sticker")] * 1000)
    assert not files and "sticker" in notice and len(notice) < 2 * submission.MAX_NOTICE_CHARACTERS


@pytest.mark.parametrize("ticks", [2, 3, 6, 100])
def test_no_run_of_backticks_ends_a_code_block(ticks):
    code = f"a\n{'`' * ticks}\n**b**"
    assert read_markdown(code_block(code)) == [Span(code, block="code")]


def test_silence_may_have_any_space_around_it_but_is_short():
    assert is_silence("[SILENT]" + "\n" * 10_000) and not is_silence("[SILENT]" + "." * 10_000)
