"""How every adapter shows what the agent says."""

from tests.channels.marks import only
from tests.support.daemon import wait_until
from tests.support.platforms.telegram import Telegram

FAMILY = "👨‍👩‍👧‍👦"
PARAGRAPHS = [f"Paragraph {number}: " + "word " * 380 + "end." for number in range(5)]


def paragraphs_in(platform, chat):
    return [
        p for message in platform.shown(chat) for p in message.text.split("\n\n") if p.startswith("Paragraph")
    ]


def deliveries(daemon, state):
    return daemon.http.get(f"/v1/deliveries?state={state}").json()["deliveries"]


def test_a_preview_grows_and_becomes_the_answer(bot, platform, model, say, sees, dm):
    bot()
    say("Tell me")
    call = model.next()
    wait_until(lambda: platform.typing(dm) or platform.shown(dm))
    call.say("First words.")
    preview = sees("First words.")
    call.say(" More words.")
    sees("More words.")
    call.answer(" **The end.**")
    wait_until(lambda: preview.text == "First words. More words. The end.")
    assert platform.shown(dm) == [preview] and preview.bold == ["The end."]


def test_markdown_is_rendered_and_can_ping_nobody(bot, platform, model, say, sees):
    bot()
    bob = platform.bob.id
    pings = f"@everyone @here @bob_smith <!channel> <@{bob}> [x](tg://user?id={bob}) `@here` **@bob_smith**"
    literal = r"2 \* 3 \* 4 < 5 & snake_case_name <b>not bold</b> ||x||"
    model.always_answer(
        f"# Title\n\n{pings}\n\n{literal} [docs](https://example.com/a_b)\n\n```sh\na && b <c>\n```"
    )
    say("Go")
    message = sees("Title")
    assert message.pings == []
    assert (message.bold[0], message.links, message.code) == (
        "Title",
        ["https://example.com/a_b"],
        ["a && b <c>"],
    )
    assert literal.replace("\\", "") in message.text


def test_a_long_answer_arrives_whole_with_its_code_and_emoji(bot, platform, model, say, sees, dm):
    bot()
    code = "\n".join(f"    total += step({number})  # *{number}* <& 🎉" for number in range(230))
    model.always_answer(
        "\n\n".join([*PARAGRAPHS[:4], f"```python\n{code}\n```", FAMILY * 700, "That is all."])
    )
    say("Everything, please")
    sees("That is all.")
    shown = platform.shown(dm)
    assert len(model.calls) == 1 and sum(len(message.text) for message in shown) > 20_000
    assert paragraphs_in(platform, dm) == PARAGRAPHS[:4]
    assert "\n".join(block for message in shown for block in message.code) == code
    assert sum(message.text.count(FAMILY) for message in shown) == 700


def test_a_429_in_the_middle_repeats_no_part(bot, platform, model, say, dm):
    daemon = bot()
    platform.fail("throttle", after=1, retry_after=2)
    model.always_answer("\n\n".join(PARAGRAPHS))
    say("Go")
    [delivery] = wait_until(lambda: deliveries(daemon, "sent"))
    assert delivery["attempts"] == 2
    assert paragraphs_in(platform, dm) == PARAGRAPHS


def test_a_send_with_an_unknown_outcome_is_never_doubled(bot, platform, model, say, sees, dm):
    daemon = bot()
    platform.fail("lost_reply", after=1)
    model.always_answer("\n\n".join(PARAGRAPHS))
    say("Go")
    if platform.settings["type"] == "discord":  # It recognises a repeat, so the doubt is settled.
        wait_until(lambda: deliveries(daemon, "sent"))
    else:
        sees("may not have arrived")
        assert len(deliveries(daemon, "uncertain")) == 1
    assert paragraphs_in(platform, dm) == PARAGRAPHS


def test_a_crash_while_sending_doubles_nothing(bot, platform, model, say, sees, dm):
    daemon = bot({"store.lease_ttl": 1})
    platform.fail("hold")
    model.always_answer("Only once")
    say("Go")
    wait_until(lambda: platform.holding)
    daemon.kill()
    daemon.start()
    wait_until(lambda: not deliveries(daemon, "pending") and deliveries(daemon, "sent"))
    assert [message.text for message in platform.shown(dm)].count("Only once") == 1


def test_a_failure_and_a_watchdog_are_named(bot, model, say, sees):
    daemon = bot()
    say("one")
    model.next().refuse(400, {"message": "no such *model*"})
    sees("The model failed with status 400: no such *model*")
    daemon.reload({"watchdogs.liveness": 0.5})
    say("two")
    assert "user" not in sees("turn_liveness_watchdog").text


def test_a_job_reports_to_a_chat_whose_agent_then_knows_of_it(bot, model, say, sees, dm):
    daemon = bot()
    job = {"schedule": {"every": "1h"}, "prompt": "Report", "deliver": {"channel": "chat"}}
    assert "deliver.to" in daemon.http.put("/v1/jobs/j", json=job).json()["error"]["message"]
    daemon.http.put("/v1/jobs/j", json=job | {"deliver": {"channel": "chat", "to": dm.id}}).raise_for_status()
    daemon.http.post("/v1/jobs/j/runs")
    model.next().answer("Sales are up")
    sees("Sales are up")
    wait_until(lambda: deliveries(daemon, "sent"))
    say("Why?")
    assert model.next().texts("assistant") == ["Sales are up"]


def test_a_turn_that_ends_during_a_drain_is_still_answered(bot, platform, model, say, sees):
    daemon = bot()
    say("Go")
    call = model.next().say("Nearly")
    sees("Nearly")
    daemon.process.terminate()
    wait_until(lambda: daemon.log("daemon.draining"))
    call.answer(" done.")
    sees("Nearly done.")
    assert daemon.process.wait(10) == 0


@only(Telegram)
def test_a_turn_whose_delegate_answers_during_a_drain_is_still_answered(bot, model, say, sees):
    daemon = bot({"agents.default.tools": ["delegate"]})
    say("Go")
    model.next().use("delegate", task="t")
    child = model.next()
    daemon.process.terminate()
    daemon.wait_for_log("daemon.draining")
    child.answer()
    model.next().answer("All done.")
    sees("All done.")
    assert daemon.process.wait(10) == 0


@only(Telegram)
def test_an_outage_that_hides_the_answers_fate_is_owned_up_to_once_it_is_over(
    bot, platform, model, say, sees
):
    bot()
    platform.fail("server_error", times=2)
    model.always_answer("The answer")
    say("Go")
    sees("may not have arrived")
    say("/last")
    sees("The answer")


@only(Telegram)
def test_erasing_a_session_takes_its_buttons_and_its_unsent_replies(bot, platform, model, say, sees, dm):
    daemon = bot({"agents.default.tools": ["shell"], "agents.default.approval": "always"})
    say("Go")
    model.next().use("shell", command="echo secret")
    question = sees("wants to run")
    platform.fail("throttle", retry_after=3)
    say("/status")
    wait_until(lambda: [one for one in deliveries(daemon, "pending") if one["error"]])
    daemon.http.delete(f"/v1/sessions/chat:{dm.id}").raise_for_status()
    wait_until(lambda: not question.buttons and not deliveries(daemon, "pending"))
    assert platform.shown(dm) == [question] and "secret" not in question.text
