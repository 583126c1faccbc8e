"""python-telegram-bot against the stand-in."""

import asyncio

import pytest
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, error
from telegram.request import HTTPXRequest

from tests.support.daemon import wait_until
from tests.support.platforms.telegram import Telegram

pytestmark = pytest.mark.filterwarnings("ignore::telegram.warnings.PTBDeprecationWarning")


@pytest.fixture
def telegram():
    with Telegram() as platform:
        yield platform


def run(telegram, scenario):
    async def main():
        url, http = telegram.settings["api_url"], HTTPXRequest(httpx_kwargs={"trust_env": False})
        urls = {"base_url": f"{url}/bot", "base_file_url": f"{url}/file/bot"}
        async with Bot(telegram.token, request=http, get_updates_request=http, **urls) as bot:
            await scenario(bot)

    asyncio.run(main())


async def start_poll(telegram, bot):
    poll = asyncio.create_task(bot.get_updates(timeout=5))
    await asyncio.to_thread(wait_until, lambda: telegram.connected)
    return poll


def keyboard(data):
    return InlineKeyboardMarkup([[InlineKeyboardButton("Allow", callback_data=data)]])


def test_messages_mentions_and_images_arrive(telegram):
    async def scenario(bot):
        topic = telegram.thread(group := telegram.group())
        telegram.say(telegram.direct(telegram.alice), telegram.alice, "😀 ask @someone")
        telegram.say(group, telegram.bob, "/stop now", mention=True)
        telegram.say(topic, telegram.bob, "look", mention=True, image=b"png")
        direct, command, photo = [update.message for update in await bot.get_updates()]
        assert (direct.chat.type, str(direct.from_user.id)) == ("private", telegram.alice.id)
        assert list(direct.parse_entities(["mention"]).values()) == ["@someone"]
        assert list(command.parse_entities().values()) == [f"/stop@{bot.username}"]
        assert list(photo.parse_caption_entities().values()) == [bot.name]
        assert await (await photo.photo[-1].get_file()).download_as_bytearray() == b"png"
        await photo.reply_chat_action("typing")
        await photo.reply_text("a cat")
        assert (telegram.typing(topic), len(telegram.shown(topic)), telegram.shown(group)) == (1, 1, [])

    run(telegram, scenario)


def test_an_update_comes_again_until_the_offset_passes_it(telegram):
    async def scenario(bot):
        poll = await start_poll(telegram, bot)
        event = telegram.say(telegram.direct(telegram.alice), telegram.alice, "hello")
        [update] = await poll
        assert await bot.get_updates() == (update,) and not telegram.acknowledged(event)
        assert not await bot.get_updates(update.update_id + 1) and telegram.acknowledged(event)
        telegram.redeliver(event)
        assert await bot.get_updates(update.update_id + 1) == (update,)
        assert not await bot.get_updates(update.update_id + 1)

    run(telegram, scenario)


def test_a_post_is_parsed_pressed_edited_and_deleted(telegram):
    async def scenario(bot):
        chat = telegram.direct(telegram.alice)
        source = '😀 <b>a &lt; b</b> @carol <a href="https://a.test">x</a><pre><code>@dave</code></pre>'
        sent = await bot.send_message(chat.id, source, parse_mode="HTML", reply_markup=keyboard("yes"))
        [shown] = telegram.shown(chat)
        assert list(sent.parse_entities(["bold"]).values()) == shown.bold == ["a < b"]
        assert (shown.code, shown.pings, shown.links) == (["@dave"], ["@carol"], ["https://a.test"])
        press = telegram.press(shown, "Allow", telegram.alice)
        query = (await bot.get_updates())[0].callback_query
        await query.answer(query.data)
        assert press.answered and press.notices == ["yes"]
        await query.edit_message_text("done")
        assert (shown.versions[1:], shown.buttons) == (["done"], [])
        with pytest.raises(error.BadRequest, match="not modified"):
            await sent.edit_text("done")
        await sent.delete()
        assert telegram.shown(chat) == telegram.violations == []

    run(telegram, scenario)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"text": "😀" * 2049}, "too long"),
        ({"text": " "}, "empty"),
        ({"text": "<b>open", "parse_mode": "HTML"}, "end tag"),
        ({"text": "<p>a</p>", "parse_mode": "HTML"}, "unsupported start tag"),
        ({"text": "a", "reply_markup": keyboard("é" * 33)}, "data_invalid"),
    ],
)
def test_limits_are_enforced(telegram, options, reason):
    with pytest.raises(error.BadRequest, match=reason):
        run(telegram, lambda bot: bot.send_message(telegram.alice.id, **options))
    assert len(telegram.violations) == 1


def test_haste_is_a_violation_and_a_set_throttle_is_not(telegram):
    async def scenario(bot):
        telegram.fail("throttle", retry_after=7)
        for violations in (0, 1):
            with pytest.raises(error.RetryAfter, match="7"):
                await bot.send_message(telegram.alice.id, "a")
            assert len(telegram.violations) == violations
        with pytest.raises(error.RetryAfter):
            await asyncio.gather(*(bot.send_message(telegram.bob.id, "a") for _ in range(telegram.burst + 1)))

    run(telegram, scenario)


@pytest.mark.parametrize(
    ("fault", "raised", "posted"),
    [
        ("lost_reply", error.NetworkError, 1),
        ("lost_request", error.NetworkError, 0),
        ("server_error", error.TelegramError, 0),
        ("forbidden", error.Forbidden, 0),
    ],
)
def test_a_fault_strikes_the_chosen_post(telegram, fault, raised, posted):
    async def scenario(bot):
        telegram.fail(fault, after=1)
        await bot.send_message(telegram.alice.id, "before")
        with pytest.raises(raised):
            await bot.send_message(telegram.alice.id, "struck")
        await bot.send_message(telegram.alice.id, "after")

    run(telegram, scenario)
    assert len(telegram.shown(telegram.direct(telegram.alice))) == 2 + posted


def test_a_held_post_shows_before_it_is_answered(telegram):
    async def scenario(bot):
        telegram.fail("hold")
        sending = asyncio.create_task(bot.send_message(telegram.alice.id, "a"))
        await asyncio.to_thread(wait_until, lambda: telegram.holding)
        assert telegram.shown(telegram.direct(telegram.alice)) and not sending.done()
        telegram.release()
        await sending

    run(telegram, scenario)


def test_polls_end_by_conflict_cut_and_revocation(telegram):
    async def scenario(bot):
        poll = await start_poll(telegram, bot)
        await bot.get_updates()
        with pytest.raises(error.Conflict):
            await poll
        poll = await start_poll(telegram, bot)
        telegram.go_silent()
        telegram.say(telegram.direct(telegram.alice), telegram.alice, "hello")
        assert await bot.get_updates() and not poll.done()
        telegram.revoke()
        with pytest.raises(error.NetworkError):
            await poll
        with pytest.raises(error.InvalidToken):
            await bot.get_me()

    run(telegram, scenario)
