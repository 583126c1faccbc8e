"""What is particular to one platform."""

import pytest

from tests.support.daemon import wait_until
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack
from tests.support.platforms.telegram import Telegram


def only(*kinds):
    return pytest.mark.parametrize("platform", kinds, indirect=True)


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
