"""Retry, fallback and compaction, through real turns."""

import base64
import json

import pytest

from tests.support.daemon import wait_until

PNG = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n-pixels-").decode()
OVERFLOW = {
    "message": "This model's maximum context length is 2000 tokens.",
    "code": "context_length_exceeded",
}


@pytest.fixture
def spare(model):
    return {
        "models.main.fallback": ["spare"],
        "models.spare.base_url": model.url,
        "models.spare.model": "small",
    }


def test_a_cut_stream_is_retried_with_the_steers_that_came_meanwhile(daemon, model):
    session = daemon.session()
    live = session.live()
    session.send("go")
    call = model.next().say("Hal")
    first = live.until("text.delta")[-1]
    session.send("steer", "steer")
    call.hang_up()
    retry = model.next().say("Whole.")
    second = live.until("text.delta")[-1]
    assert (retry.texts("user"), retry.texts("assistant")) == (["go", "steer"], [])
    assert [(delta["step"], delta["attempt"], delta["offset"]) for delta in (first, second)] == [
        (1, 1, 0),
        (1, 2, 0),
    ]
    retry.answer("")
    assert session.ending()["text"] == "Whole."


def test_a_long_retry_after_goes_to_the_fallback_for_every_session(start, model, spare):
    daemon = start(spare)
    daemon.session().send("go")
    model.next().refuse(429, headers={"retry-after": "600"})
    model.next().answer()
    assert daemon.session().wait_for("model.responded")["model"] == "spare"
    daemon.session("other").send("go")
    assert model.next().body["model"] == "small"


def test_a_refusal_is_not_retried_and_its_echo_of_the_key_is_hidden(start, model):
    daemon = start({"models.main.api_key": "sk-very-secret"})
    daemon.session().send("go")
    model.next().refuse(401, {"message": "Incorrect API key provided: sk-very-secret"})
    ended = daemon.session().ending()
    assert ended["exit_reason"] == "provider_error" and len(model.calls) == 1
    assert ended["error"] == {"message": "Incorrect API key provided: [hidden]", "status": 401}
    assert "sk-very-secret" not in json.dumps(daemon.log())


def test_an_unreachable_model_is_named(start, model):
    daemon = start({"models.main.retries": 0})
    model.shutdown()
    model.server_close()
    assert f"cannot connect to 127.0.0.1:{model.server_port}" in daemon.session().ask("go")["notice"]


def test_a_stalled_call_is_retried(start, model):
    session = start({"models.main.stall_timeout": 1}).session()
    model.autopilot = lambda call: call.answer() if model.calls[1:] else model.unplayed.put(call)
    session.send("go")
    model.next().wait_until_abandoned()
    assert session.ending()["status"] == "completed"


def test_thoughts_that_were_shown_as_text_are_replaced_and_the_next_are_not_shown(daemon, model):
    session = daemon.session()
    live = session.live()
    session.send("2 + 2?")
    call = model.next().say("thoughts")
    shown = live.until("text.delta")[-1]
    call.say("</think>").say("4")
    answer = live.until("text.delta")[-1]
    assert [(delta["attempt"], delta["text"]) for delta in (shown, answer)] == [(1, "thoughts"), (2, "4")]
    call.answer("")
    assert live.until("turn.ended")[-1]["text"] == "4"
    session.send("3 + 3?")
    model.next().say("more")
    assert live.until("reasoning.delta")[-1]["text"] == "more"


def refusing(word, status=400, message="Bad request."):
    return lambda call: call.refuse(status, {"message": message}) if word in call.raw else call.answer()


def test_nothing_in_a_history_sticks_a_session(start, model):
    daemon = start({"models.main.retries": 0})
    photo = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": PNG}]
    for status, words in (
        (400, "Bad request."),
        (404, "No endpoints found"),
        (500, "image input is not supported"),
    ):
        model.autopilot, session = refusing(b"image_url", status, words), daemon.session(f"photo-{status}")
        ended = session.ask(None, content=photo)
        assert (ended["text"], ended["notice"]) == (
            "ok",
            "An image was left out, because the model refused it.",
        )
        calls = len(model.calls)
        assert "notice" not in session.ask("Hello.") and len(model.calls) == calls + 1

    for status in (400, 500):
        model.autopilot, session = refusing(b"poison", status), daemon.session(f"filtered-{status}")
        session.ask("I am Ada.")
        assert session.ask("poison")["exit_reason"] == "provider_error"
        assert "since the last answer was left out" in session.ask("Who am I?")["notice"]
        assert model.calls[-1].texts("user") == ["I am Ada.", "Who am I?"]

    daemon.kill()
    daemon.start()
    assert "left out" in session.ask("Again.")["notice"]
    calls = len(model.calls)
    assert "notice" not in session.ask("More.") and len(model.calls) == calls + 1
    assert model.calls[-1].texts("user") == ["I am Ada.", "Who am I?", "Again.", "More."]
    assert "poison" in json.dumps(session.get("/transcript"))


def test_an_overflow_that_is_not_explained_fails_one_turn_only(daemon, model):
    model.autopilot = lambda call: call.refuse(400, b"") if len(call.raw) > 8000 else call.answer()
    endings = [daemon.session().ask(f"{number} " + "words " * 250) for number in range(15)]
    assert [number for number, ended in enumerate(endings) if ended["status"] != "completed"] == [5]
    assert "Earlier messages were left out" in endings[6]["notice"]
    assert model.calls[-1].texts("user")[-2].startswith("13 ")


def test_a_provider_that_refuses_everything_costs_no_history(daemon, model):
    session = daemon.session()
    model.always_answer()
    session.ask("one")
    model.autopilot = refusing(b"")
    assert [session.ask(text)["status"] for text in ("two", "three")] == ["failed", "failed"]
    model.always_answer()
    assert "notice" not in session.ask("four")
    assert model.calls[-1].texts("user") == ["one", "two", "three", "four"]


def test_a_refusal_that_passes_at_the_wrong_moment_costs_no_history(daemon, model):
    session = daemon.session()
    session.send("one")
    model.next().refuse(403)
    session.ending()
    session.send("two")
    model.next().refuse(403)
    model.next().answer()
    assert "left out" in session.ending(2)["notice"]
    session.send("three")
    assert model.next().texts("user") == ["one", "two", "three"]


@pytest.mark.parametrize("status", [400, 503])
def test_an_image_that_only_the_fallback_refuses_is_kept_for_the_agents_own_model(
    start, model, spare, status
):
    session = start(spare | {"models.main.retries": 0}).session()
    model.autopilot = lambda call: (
        call.refuse(status) if call.body["model"] == "large" else refusing(b"image_url")(call)
    )
    assert "left out" in session.ask(None, content=[{"type": "image_url", "image_url": PNG}])["notice"]
    model.always_answer()
    session.ask("And now?")
    assert b"image_url" in model.calls[-1].raw


def test_a_refused_tool_output_goes_and_its_call_stays(daemon, model):
    session = daemon.session()
    session.send("go")
    model.next().use("missing")
    model.next().refuse(400)
    session.ending()
    model.autopilot = refusing(b"no tool named")
    assert session.ask("and now?")["status"] == "completed"
    assert b'"missing"' in model.calls[-1].raw and "left out" in model.calls[-1].texts("tool")[0]


def test_reasoning_that_is_refused_is_not_sent_again(daemon, model):
    session = daemon.session()
    session.send("go")
    model.next().frames({"choices": [{"delta": {"reasoning_details": [{"data": "stale"}]}}]}).use("missing")
    model.next().refuse(400, {"message": "Corrupted thought signature."})
    (retry := model.next()).answer()
    assert b"stale" not in retry.raw and "notice" not in session.ending()


def test_a_fallback_that_takes_images_gets_them(start, model, spare):
    model.autopilot = lambda call: call.answer("A cat.")
    session = start(spare | {"models.main.dialect.images": False}).session()
    assert "notice" not in session.ask(None, content=[{"type": "image_url", "image_url": PNG}])
    assert [call.body["model"] for call in model.calls] == ["small"]


def test_the_step_limit_ends_a_turn_and_leaves_a_valid_history(start, model):
    session = start({"agents.default.max_steps": 2}).session()
    session.send("go")
    model.next().use("missing")
    call = model.next()
    assert "no tool named 'missing'" in call.texts("tool")[0]
    session.send("unread", "steer")
    call.use("missing")
    assert session.ending()["exit_reason"] == "max_steps"
    assert model.next().texts("user") == ["go", "unread"]


def with_window(call):
    """Plays a model whose context holds 8,000 bytes."""
    if len(call.raw) > 8000:
        call.refuse(400, OVERFLOW)
    else:
        call.answer("The user is Ada." if "<conversation>" in call.texts("user")[-1] else "ok")


@pytest.mark.parametrize(("context_tokens", "refused"), [(1800, False), (128_000, True)])
def test_a_long_conversation_is_compacted(start, model, context_tokens, refused):
    daemon = start({"models.main.context_tokens": context_tokens})
    model.autopilot, session = with_window, daemon.session()
    for number in range(12):
        assert session.ask(f"{number} " + "words " * 250)["text"] == "ok"
    assert any(len(call.raw) > 8000 for call in model.calls) == refused
    before = model.calls[-1].texts("user")
    assert "The user is Ada." in before[0] and before[-1].startswith("11 ")
    assert len(session.get("/transcript")["messages"]) == 24
    daemon.kill()
    daemon.start()
    session.ask("again")
    assert model.calls[-1].texts("user") == [*before, "again"]


def test_a_message_that_can_never_fit_fails_once_and_the_session_goes_on(daemon, model):
    model.autopilot, session = with_window, daemon.session()
    assert session.ask("x" * 500_000)["exit_reason"] == "context_overflow" and len(model.calls) == 1
    assert session.ask("shorter")["text"] == "ok"


def test_compaction_inside_a_turn_keeps_its_messages_word_for_word(start, model):
    session = start({"models.main.context_tokens": 1000}).session()
    session.send("the task")
    call = model.next()
    session.send("the steer", "steer")
    call.use("missing", padding="x" * 4000)
    model.next().answer("A tool was tried.")
    after = model.next()
    assert (
        after.texts("user")[1:] == ["the task", "the steer"] and "A tool was tried." in after.texts("user")[0]
    )
    session.send("forget it", "rollback")
    assert model.next().body["messages"] == [{"role": "user", "content": "forget it"}]


def test_a_refused_summary_fails_the_turn_only_if_the_prompt_does_not_fit_without(start, model):
    session, filtered = start({"models.main.context_tokens": 1000}).session(), {"message": "content filter"}
    session.send("x" * 3400)
    model.next().answer(usage=None)
    session.send("and now?", "queue")
    model.next().refuse(400, filtered)
    whole = model.next()
    assert whole.texts("user") == ["x" * 3400, "and now?"]
    whole.answer("It fits.", usage=None)
    session.send("and then?", "queue")
    model.next().refuse(400, filtered)
    model.next().refuse(400, {"message": "This model's maximum context length is 1000 tokens"})
    model.next().refuse(400, filtered)
    wait_until(lambda: len(session.events("turn.ended")) == 3)
    assert [ending["exit_reason"] for ending in session.events("turn.ended")] == [
        "answered",
        "answered",
        "provider_error",
    ]
