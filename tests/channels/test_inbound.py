"""What every adapter does with what people send."""

import base64
import hashlib
import json
import re
import signal
import sqlite3
from contextlib import closing

from tests.channels.marks import only
from tests.support.daemon import wait_until
from tests.support.platforms.telegram import Telegram

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def session_of(daemon, chat):
    return daemon.session(":".join(filter(None, ("chat", chat.id, chat.thread))))


def test_each_chat_and_thread_has_its_own_session_and_the_model_knows_who_spoke(
    bot, platform, model, sees, dm
):
    daemon, group = bot(), platform.group()
    thread = platform.thread(group)
    platform.say(group, platform.bob, "not for the bot")
    platform.say(dm, platform.other_bot, "from a bot", mention=True)
    spoken = [
        (dm, platform.alice, "a < b & c"),
        (thread, platform.bob, "in a thread"),
        (group, platform.alice, "hi"),
    ]
    for chat, person, text in spoken:
        platform.say(chat, person, text, mention=chat is not dm)
        call = model.next()
        assert call.texts("user") == [f'[From "{person.name} ({person.id})"]\n{text}']
        call.answer(f"You said {text}")
        sees(f"You said {text}", chat)
        assert session_of(daemon, chat).ending()["status"] == "completed"
    assert len(daemon.http.get("/v1/sessions").json()["sessions"]) == len(model.calls) == 3


def test_an_image_arrives_as_an_image(bot, model, say):
    daemon = bot()
    say("What is this?", image=PNG)
    call = model.next()
    [[_, text, _, image]] = call.texts("user")
    assert text["text"] == "What is this?"
    assert image["image_url"]["url"] == "data:image/png;base64," + base64.b64encode(PNG).decode()

    session = daemon.session(daemon.http.get("/v1/sessions").json()["sessions"][0]["id"])
    stored = {"media_type": "image/png", "digest": hashlib.sha256(PNG).hexdigest()}
    assert session.events("message.applied")[0]["content"] == ["What is this?", stored]
    assert session.get("/transcript")["messages"][0]["content"] == [text, image]


def test_a_message_is_not_acknowledged_until_it_is_stored(bot, platform, model, say, sees, tmp_path):
    daemon = bot({"store.lease_ttl": 30})
    with closing(sqlite3.connect(tmp_path / "state/turnkeeper.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        event = say("Hello")
        wait_until(lambda: len(daemon.log("store.unavailable")) >= 2)
        assert not platform.acknowledged(event)
    model.next().answer("Hi there")
    sees("Hi there")
    wait_until(lambda: platform.acknowledged(event))


def test_what_comes_again_after_a_restart_is_applied_once(bot, platform, model, say, sees, dm):
    daemon = bot({"store.lease_ttl": 1})
    model.always_answer("Answer")
    first = say("one")
    sees("Answer")
    undo = say("/undo")
    sees("taken back")
    wait_until(lambda: not daemon.http.get("/v1/deliveries?state=pending").json()["deliveries"])
    daemon.kill()
    wait_until(lambda: not platform.connections)
    platform.redeliver(first)
    platform.redeliver(undo)
    say("two, while it was down")
    model.always_answer("Second")
    daemon.start()
    sees("Second")
    session = session_of(daemon, dm)
    assert [event["text"] for event in session.events("message.applied")] == ["one", "two, while it was down"]
    assert len(session.events("history.undone")) == 1
    assert len(platform.shown(dm)) == 3


def test_a_dropped_socket_loses_nothing(bot, platform, model, say, sees):
    daemon = bot()
    model.always_answer("Back again")
    platform.drop_socket()
    say("Are you there?")
    sees("Back again")
    assert daemon.log("channel.failing")
    platform.ask_to_reconnect()
    model.always_answer("Still here")
    say("And now?")
    sees("Still here")
    assert len(model.calls) == 2


def test_one_node_listens_and_another_takes_over(bot, platform, model, say, sees, redis):
    nodes = {name: bot({"store.url": redis.url}, name) for name in "abc"}
    model.always_answer("From the cluster")

    def holder():
        """Takes it out of `nodes`, so each is found once."""
        [channel] = next(iter(nodes.values())).http.get("/v1/channels").json()["channels"]
        return nodes.pop(channel["node"], None) if channel["healthy"] else None

    first = wait_until(holder)
    assert platform.connections == 1
    first.kill()
    say("Anyone?")
    sees("From the cluster")
    leaver = wait_until(holder)
    leaver.process.terminate()
    assert leaver.process.wait(10) == 0
    wait_until(holder)
    assert len(model.calls) == 1


def test_a_stranger_is_paired_from_the_command_line_and_can_be_shut_out(bot, platform, model, sees):
    daemon, stranger = bot(), platform.stranger
    chat = platform.direct(stranger)
    model.always_answer("Welcome")
    platform.say(chat, stranger, "Let me in")
    code = re.search(r"approve (\w+)", sees("approve", chat).text)[1]
    assert code in daemon.command("channels").stdout
    assert "no such pairing code" in daemon.command("channels", "approve", "AAAAAAAA").stderr
    assert stranger.id in daemon.command("channels", "approve", code.lower()).stdout
    sees("may now talk", chat)
    platform.say(chat, stranger, "Hello")
    sees("Welcome", chat)
    assert daemon.command("channels", "revoke", "chat", stranger.id).returncode == 0
    platform.say(chat, stranger, "Again")
    wait_until(lambda: sees("approve", chat).text.count(code) == 0)
    assert len(model.calls) == 1


def test_a_bad_token_is_one_error_and_a_reload_mends_it(bot, platform, daemons, model, say, sees):
    bad = {key: "1:not-the-token" if "token" in key else value for key, value in platform.settings.items()}
    daemon = bot({f"channels.bad.{key}": value for key, value in bad.items()})
    [error] = wait_until(lambda: daemon.log("channel.refused"))
    assert error["channel"] == "bad"
    model.always_answer("Unharmed")
    say("Hello")
    sees("Unharmed")
    wait_until(lambda: any(one["healthy"] for one in daemon.http.get("/v1/channels").json()["channels"]))

    checks = {
        check["subject"]: check for check in json.loads(daemon.command("doctor", "--json").stdout)["checks"]
    }
    assert (checks["channel chat"]["ok"], checks["channel bad"]["ok"]) == (True, False)
    assert "connected on node a" in checks["channel chat"]["detail"]
    metrics = daemon.http.get("/metrics").text
    assert (
        'turnkeeper_channel_up{channel="chat"} 1' in metrics
        and 'turnkeeper_channel_up{channel="bad"} 0' in metrics
    )
    assert len([line for line in daemon.log() if line["level"] != "info"]) == 1
    assert not any(
        token in json.dumps([daemon.log(), checks]) for token in (bad["token"], platform.settings["token"])
    )

    daemon.configure({f"channels.chat.{key}": None for key in [*bad, "allow"]})
    daemon.configure({f"channels.bad.{key}": value for key, value in platform.settings.items()})
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(
        lambda: [one["healthy"] for one in daemon.http.get("/v1/channels").json()["channels"]] == [True]
    )


@only(Telegram)
def test_jobs_and_channels_come_back_after_redis_has_lost_everything(bot, model, say, sees, redis):
    job = {"jobs.daily.schedule.every": "100d", "jobs.daily.prompt": "report"}
    daemon = bot({"store.url": redis.url, "server.workers": 2} | job)
    model.always_answer("Before")
    say("One")
    sees("Before")
    redis.client().flushall()
    wait_until(lambda: {line["node"] for line in daemon.log("store.data_lost")} == {"a/1", "a/2"})
    wait_until(lambda: daemon.http.get("/v1/jobs/daily").status_code == 200)
    wait_until(lambda: daemon.http.get("/v1/channels").json()["channels"][0]["healthy"])
    model.always_answer("After")
    say("Two")
    sees("After")
    assert not any("One" in text for text in model.calls[-1].texts("user"))
