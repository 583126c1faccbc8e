"""What every adapter lets people do to a turn that is at work."""

from tests.channels.marks import only
from tests.support.daemon import wait_until
from tests.support.platforms.telegram import Telegram

ASKS = {"agents.default.tools": ["shell"], "agents.default.approval": "always"}


def test_a_busy_session_says_what_became_of_each_message(bot, platform, model, say, sees, dm):
    bot()
    say("Plan a trip")
    first = model.next().say("To Paris")
    sees("To Paris")
    say("No, to Rome")
    first.wait_until_abandoned()
    second = model.next()
    sees("Redirected")
    say("/steer by train")
    sees("reads it before its next step")
    say("/queue and book it")
    sees("Queued")
    say("/stop")
    second.wait_until_abandoned()
    sees("Stopped by the user")
    sees("Dropped 2 waiting messages")
    assert not [message for message in platform.shown(dm) if "Paris" in message.text or "…" in message.text]


@only(Telegram)
def test_a_chat_keeps_the_checked_answer_alone_though_its_user_writes_on(bot, platform, model, say, sees, dm):
    bot({"agents.default.completion_checker": "main"})
    say("Pay it")
    model.next().answer("I paid.")
    model.next().answer('{"unsupported": ["I paid."]}')
    model.next().answer("I cannot pay.")
    check = model.next()
    say("Thanks")
    sees("next step")
    check.answer('{"unsupported": []}')
    model.next().answer("You are welcome.")
    model.next().answer('{"unsupported": []}')
    sees("You are welcome.")
    shown = [message.text for message in platform.shown(dm)]
    assert "I cannot pay." in shown and not any("I paid." in text for text in shown)


def test_only_an_allowed_person_can_approve_steer_or_stop(bot, platform, model, sees, tmp_path):
    bot(ASKS)
    thread = platform.thread(platform.group())
    platform.say(thread, platform.alice, "Do it", mention=True)
    model.next().use("shell", command=f"touch {tmp_path}/ran")
    question = sees(f"touch {tmp_path}/ran", thread)
    assert question.buttons == ["Approve", "Deny"]

    for text in ("/approve", "/stop", "do something else"):
        platform.say(thread, platform.stranger, text, mention=True)
    press = platform.press(question, "Approve", platform.stranger)
    assert wait_until(lambda: press.notices) == ["You are not allowed to answer this."]
    assert not (tmp_path / "ran").exists()

    press = platform.press(question, "Approve", platform.bob)
    call = model.next()
    assert (tmp_path / "ran").exists() and len(call.texts("user")) == 1
    wait_until(lambda: press.answered and "Approved." in question.text and not question.buttons)
    press = platform.press(question, "Deny", platform.alice)
    assert "already decided" in wait_until(lambda: press.notices)[0]


def test_a_message_behind_an_approval_is_told_so_and_a_stop_takes_the_buttons_away(bot, model, say, sees):
    bot(ASKS)
    say("Do it")
    model.next().use("shell", command="true")
    question = sees("wants to run")
    say("Hello?")
    sees("needs /approve or /deny")
    say("/stop")
    wait_until(lambda: "did not run" in question.text and not question.buttons)


def test_a_message_that_is_refused_is_not_met_with_silence(bot, model, say, sees):
    bot({"agents.default.busy": "reject"})
    say("one")
    model.next()
    say("two")
    sees("not accepted: the agent is busy")


@only(Telegram)
def test_a_message_that_waits_for_a_slot_is_told_so(bot, platform, model, say, sees):
    bot({"server.max_running_turns": 1})
    platform.say(platform.direct(platform.bob), platform.bob, "A long job")
    model.next()
    say("Hello?")
    sees("until the agent has room")


@only(Telegram)
def test_a_message_gets_its_receipt_while_a_delegate_has_the_only_slot(bot, model, say, sees):
    bot({"server.max_running_turns": 1, "agents.default.tools": ["delegate"]})
    say("Go")
    model.next().use("delegate", task="t")
    model.next()
    say("Also this")
    sees("reads it before its next step")
