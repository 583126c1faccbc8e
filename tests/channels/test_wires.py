"""What is particular to one platform."""

import base64
import signal
from dataclasses import replace

from tests.channels.marks import only
from tests.channels.test_inbound import PNG
from tests.support.daemon import wait_until
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack
from tests.support.platforms.telegram import Telegram


@only(Slack, Discord)
def test_a_socket_that_has_gone_deaf_is_noticed_and_replaced(bot, platform, model, say, sees):
    daemon = bot()
    model.always_answer("I hear you")
    platform.go_silent()
    say("Hello?")
    sees("I hear you")
    assert "did not answer" in daemon.log("channel.failing")[0]["detail"]


@only(Discord)
def test_discord_resumes_and_logs_in_anew_only_when_it_must(bot, platform, model, say, sees):
    daemon = bot()
    daemon.process.terminate()
    daemon.process.wait()
    daemon.start()
    wait_until(lambda: platform.connected)
    assert platform.logins == 1
    platform.forget_session()
    platform.drop_socket()
    wait_until(lambda: platform.logins == 2 and platform.connected)
    model.always_answer("Fresh")
    say("Hello")
    sees("Fresh")


@only(Slack)
def test_slack_takes_commands_through_its_slash_command(bot, platform, sees, dm):
    bot()
    platform.slash(dm, platform.alice, "/turnkeeper", "status")
    sees("Nothing has been said here yet.")


@only(Telegram)
def test_telegram_hears_a_reply_and_leaves_another_bots_command_alone(bot, platform, model, sees):
    bot()
    group = platform.group()
    platform.say(group, platform.alice, "Hello", mention=True)
    call = model.next()
    platform.say(group, platform.alice, "/stop@another_bot")
    event = platform.say(group, platform.alice, "just chatting")
    wait_until(lambda: platform.acknowledged(event))
    call.answer("Hi")
    platform.say(group, platform.bob, "And me?", reply_to=sees("Hi", group))
    assert model.next().texts("assistant") == ["Hi"]


@only(Telegram, Slack, Discord)
def test_a_token_that_is_revoked_later_ends_the_retries(bot, platform):
    daemon = bot()
    platform.revoke()
    wait_until(lambda: daemon.http.get("/v1/channels").json()["channels"][0]["state"] == "refused")
    assert len(daemon.log("channel.refused")) == 1


@only(Telegram)
def test_another_telegram_bots_messages_are_not_taken_for_repeats(bot, model, say, sees):
    daemon = bot()
    model.always_answer("Answer")
    say("one")
    sees("Answer")
    other = Telegram()
    other.token, other.bot = "7000000009:another-bot", replace(other.bot, id="7000000009")
    with other:
        daemon.configure({f"channels.chat.{key}": value for key, value in other.settings.items()})
        daemon.process.send_signal(signal.SIGHUP)
        other.say(chat := other.direct(other.alice), other.alice, "two")
        wait_until(lambda: other.shown(chat))
    assert len(model.calls) == 2


@only(Discord)
def test_half_an_emoji_does_not_block_what_follows(bot, model, say):
    bot()
    say("cut \ud83d")
    assert model.next().texts("user")[0].endswith("cut \N{REPLACEMENT CHARACTER}")


@only(Slack)
def test_slacks_status_is_cleared_after_the_answer(bot, platform, model):
    bot()
    platform.say(thread := platform.thread(platform.group()), platform.alice, "Go", mention=True)
    call = model.next()
    wait_until(lambda: platform.typing(thread))
    call.answer()
    wait_until(lambda: [body["status"] for name, body in platform.requests if "setStatus" in name][-1] == "")


@only(Telegram)
def test_a_node_with_a_stale_token_leaves_the_channel_to_one_with_a_good_one(bot, platform, redis):
    cluster = {"store.url": redis.url, "store.lease_ttl": 1}
    first, stale, good = (
        bot(cluster),
        bot(cluster | {"channels.chat.token": "1:stale"}, "b"),
        bot(cluster, "c"),
    )
    good.process.send_signal(signal.SIGSTOP)
    first.kill()
    wait_until(lambda: stale.http.get("/v1/channels").json()["channels"][0]["state"] == "refused")
    good.process.send_signal(signal.SIGCONT)
    wait_until(lambda: stale.http.get("/v1/channels").json()["channels"][0]["healthy"])


@only(Telegram)
def test_a_slow_image_holds_up_no_other_chat_and_is_not_acknowledged_early(bot, platform, model, say, sees):
    daemon = bot()
    model.always_answer("Answer")
    platform.slow_down(PNG)
    slow = say("What is this?", image=PNG)
    wait_until(lambda: platform.holding)
    platform.fail_next_poll()
    wait_until(lambda: daemon.log("channel.failing"))
    other = platform.say(bobs := platform.direct(platform.bob), platform.bob, "Hello")
    sees("Answer", bobs)
    assert not platform.acknowledged(slow)
    platform.release()
    sees("Answer")
    wait_until(lambda: platform.acknowledged(slow) and platform.acknowledged(other))
    assert len(model.calls) == 2 and [method for method, _ in platform.requests].count("getFile") == 1


@only(Telegram)
def test_an_album_is_one_message_though_only_its_first_part_has_the_mention(bot, platform, model):
    bot()
    images = [PNG + bytes([number]) for number in range(3)]
    platform.album(platform.group(), platform.alice, f"@{platform.bot.name} Which is best?", images)
    [[_, text, *parts]] = model.next().texts("user")
    assert text["text"] == "Which is best?"
    assert [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts[1::2]] == images


@only(Telegram)
def test_a_late_part_of_an_album_is_heard_and_no_part_twice(bot, platform, model):
    daemon, group = bot(), platform.group()
    first = platform.album(group, platform.alice, f"@{platform.bot.name} Pay this", [PNG])
    model.next().answer()
    wait_until(lambda: platform.acknowledged(first))
    platform.album(group, platform.alice, "", [PNG + b"late"])
    call = model.next()
    call.answer()
    assert len(call.texts("user")) == 2

    daemon.kill()
    platform.redeliver(first)
    platform.album(group, platform.alice, "", [PNG + b"last"])
    daemon.start()
    while len(heard := (call := model.next()).texts("user")) < 3:
        call.answer()
    assert str(heard).count("Pay this") == 1 and str(heard).count("data:image") == 3
