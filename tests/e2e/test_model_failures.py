"""Retry, fallback and compaction, through real turns."""

import json

import pytest

from tests.support.daemon import wait_until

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
