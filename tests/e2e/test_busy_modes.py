"""What a message does to a session that is already working."""

import pytest

from actors.session.core.decide import MAX_REDIRECTS_IN_A_ROW


@pytest.fixture
def session(daemon):
    return daemon.session()


@pytest.fixture
def call(session, model):
    """A model call that has shown "Paris is " and waits."""
    live = session.live()
    session.send("Where is the Louvre?")
    call = model.next().say("Paris is ")
    live.until("text.delta")
    return call


def test_a_redirect_aborts_the_call_and_keeps_what_was_shown(session, model, call):
    steer, redirect = session.send("Be brief.", "steer"), session.send("I mean the Prado.")
    call.wait_until_abandoned()
    again = model.next()
    assert [message["content"] for message in again.body["messages"]] == [
        "Where is the Louvre?",
        "Paris is ",
        "Be brief.\n\n---\n\nI mean the Prado.",
    ]
    again.answer("Madrid.")
    ended = session.ending()
    assert (ended["text"], ended["usage"]["estimated"]) == ("Madrid.", True) and ended["usage"]["input"] > 40
    assert [session.receipt(message)["as"] for message in (steer, redirect)] == ["steer", "redirect"]


def test_a_stream_of_redirects_lets_the_turn_finish(session, model, call):
    for number in range(MAX_REDIRECTS_IN_A_ROW):
        session.send(f"no, {number}")
        call = model.next()
    late = session.send("one more")
    call.answer("Done.")
    assert session.ending()["text"] == "Done."
    assert model.next().texts("user")[-1] == "one more"
    assert session.receipt(late)["as"] == "turn"


def test_a_steer_follows_the_results_of_the_whole_batch(session, model, call):
    steer = session.send("Also the Orsay.", "steer")
    call.use(("look", {}), ("find", {}))
    assert [message["role"] for message in model.next().body["messages"][-3:]] == ["tool", "tool", "user"]
    assert session.receipt(steer)["as"] == "steer"


def test_unread_steers_go_ahead_of_the_queue(session, model, call):
    for text, mode in [
        ("Q1", "queue"),
        ("C1", "collect"),
        ("S1", "steer"),
        ("Q2", "queue"),
        ("C2", "collect"),
    ]:
        session.send(text, mode)
    model.always_answer()
    call.answer()
    session.ending(5)
    turns = {}
    for event in session.events("message.applied")[1:]:
        turns.setdefault(event["turn"], []).append(event["text"])
    assert list(turns.values()) == [["S1"], ["Q1"], ["C1", "C2"], ["Q2"]]


@pytest.mark.parametrize(("mode", "remembered"), [("interrupt", ["Where is the Louvre?"]), ("rollback", [])])
def test_an_interrupting_message_runs_next_and_keeps_the_queue(session, model, call, mode, remembered):
    queued = session.send("later", "queue")
    session.send("now", mode)
    call.wait_until_abandoned()
    assert model.next().texts("user") == [*remembered, "now"]
    ended = session.ending()
    assert (ended["source"], ended["exit_reason"]) == ("user_message", "interrupted_during_api_call")
    assert session.receipt(queued)["state"] == "pending"


def test_reject_stores_nothing(session, call):
    assert session.request("POST", "/messages", text="x", mode="reject", id="r").status_code == 409
    assert session.request("GET", "/messages/r").status_code == 404


def test_the_agents_own_mode_is_the_default(start, model):
    session = start({"agents.strict.model": "main", "agents.strict.busy": "reject"}).session()
    session.send("one", agent="strict")
    assert session.request("POST", "/messages", text="two").json()["error"]["code"] == "busy"
    assert (
        session.request("POST", "/messages", text="two", agent="default").json()["error"]["code"]
        == "other_agent"
    )


def test_a_stop_closes_the_connection_and_drops_only_what_came_before(daemon, session, model, call):
    before = session.send("before", "queue")
    session.stop()
    session.send("after")
    call.wait_until_abandoned()
    assert model.next().texts("user") == ["Where is the Louvre?", "after"]
    assert session.receipt(before) == {"id": before, "state": "dropped", "reason": "user_stop"}
    ended = session.ending()
    assert (ended["text"], ended["notice"]) == ("Paris is ", "Stopped by the user (user_stop).")
    [line] = daemon.wait_for_log("turn.interrupted")
    assert [line[key] for key in ("source", "tenant", "session", "turn")] == [
        "user_stop",
        "default",
        "s",
        ended["turn"],
    ]


def test_a_stop_can_keep_pending_messages_or_name_its_turn(session, model, call):
    session.send("kept", "queue")
    first = session.get()["turn"]
    session.stop(keep_pending=True, turn=first)
    second = model.next()
    waiting = session.send("still wanted", "queue")
    session.stop(turn=first)
    second.answer()
    assert session.ending(2)["status"] == "completed"
    assert model.next().texts("user")[-1] == "still wanted" and session.receipt(waiting)["state"] == "applied"


def test_a_stop_of_an_idle_session_changes_nothing(session, model):
    model.always_answer()
    session.ask("one")
    session.stop()
    assert session.ask("two")["status"] == "completed" and len(session.events()) == 8


def test_a_pending_message_can_be_withdrawn(session, model, call):
    session.send("oops", "steer", id="a/b é")
    assert session.request("DELETE", "/messages/a/b é").json()["reason"] == "withdrawn"
    assert session.wait_for("message.dropped")["message"] == "a/b é"
    call.use("look")
    assert "oops" not in model.next().texts("user")
    first = session.events("message.applied")[0]["message"]
    assert session.request("DELETE", f"/messages/{first}").status_code == 409


def test_undo_takes_back_one_user_message_at_a_time(session, model, call):
    assert session.request("POST", "/undo").status_code == 409
    session.send("I mean the Prado.")
    model.next().answer("Madrid.")
    session.ending()
    session.request("POST", "/undo").raise_for_status()
    assert [message["content"] for message in session.get("/transcript")["messages"]] == [
        "Where is the Louvre?",
        "Paris is ",
    ]
    session.request("POST", "/undo").raise_for_status()
    session.send("Hello.")
    assert model.next().body["messages"] == [{"role": "user", "content": "Hello."}]


def test_a_full_node_makes_turns_wait_but_still_stops_them(start, model):
    daemon = start({"server.max_running_turns": 1, "sessions.mailbox_limit": 1})
    daemon.session("first").send("hold the slot")
    call = model.next()
    stopped, waiting = daemon.session("stopped"), daemon.session("waiting")
    stopped.send("never")
    waiting.send("next")
    refusal = stopped.request("POST", "/messages", text="too many")
    assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
    stopped.stop()
    stopped.wait_for("message.dropped")
    assert waiting.get()["state"] == "waiting"
    call.answer()
    assert model.next().texts("user") == ["next"]


def test_a_rollback_never_takes_a_message_that_was_still_pending(start, model):
    daemon = start({"server.max_running_turns": 1})
    daemon.session("first").send("hold the slot")
    call, session = model.next(), daemon.session()
    session.send("pending", "queue")
    session.send("urgent", "rollback")
    call.answer()
    model.next().answer()
    assert model.next().texts("user") == ["urgent", "pending"]
