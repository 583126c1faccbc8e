"""The commands that every chat shares, through the route that `turnkeeper chat` uses."""

import pytest


@pytest.fixture
def session(start):
    return start({"agents.default.tools": ["shell"], "agents.default.approval": "always"}).session()


def command(session, text, **fields):
    return session.request("POST", "/commands", text=text, **fields).raise_for_status().json()["reply"]


def test_new_stops_the_turn_and_hides_all_that_came_before(session, model):
    session.send("old")
    call = model.next()
    session.send("waiting", "queue")
    assert "new conversation" in command(session, "/new", id="once")
    call.wait_until_abandoned()
    session.send("fresh")
    call = model.next()
    assert call.texts("user") == ["fresh"]
    assert command(session, "/new", id="once") is None
    call.answer("Hello")
    assert session.ending(2)["status"] == "completed"
    assert [message["content"] for message in session.get("/transcript")["messages"]] == ["fresh", "Hello"]


def test_undo_takes_back_one_message_at_a_time_even_while_busy(session, model):
    session.send("one")
    model.next().answer("1")
    session.ending()
    session.send("two")
    model.next()
    waiting = session.send("three", "queue")
    assert [message["text"] for message in session.get("/messages")["messages"]] == ["three"]
    command(session, "/undo")
    assert (session.receipt(waiting)["reason"], session.get()["state"]) == ("withdrawn", "running")
    command(session, "/undo")
    assert session.ending(2)["source"] == "user_stop"
    session.send("four")
    assert model.next().texts("user") == ["one", "four"]


def test_compact_summarises_once_before_the_next_call(session, model):
    session.send("Remember the number 7")
    model.next().answer("I will")
    session.ending()
    command(session, "/compact")
    session.send("Which number?")
    summarising = model.next()
    assert "Remember the number 7" in summarising.texts("user")[0]
    summarising.answer("The number is 7.")
    call = model.next()
    assert call.texts("user")[0].endswith("The number is 7.") and call.texts("user")[1:] == ["Which number?"]
    call.answer("7")
    session.send("Thanks", "queue")
    assert model.next().texts("user")[-1] == "Thanks"


def test_a_repeated_approve_does_not_answer_the_next_question(session, model):
    session.send("Do two things")
    model.next().use("shell", command="echo '```'")
    session.wait_for("approval.requested")
    assert "````\nshell\ncommand: \"echo '```'\"\n````" in command(session, "/status")
    assert command(session, "/approve", id="once") is None
    model.next().use("shell", command="echo second")
    session.wait_for("approval.requested", 2)
    command(session, "/approve", id="once")
    command(session, "/deny")
    assert [event["approved"] for event in session.events("approval.resolved")] == [True, False]
    assert command(session, "/approve") == "No call is waiting for approval."


def test_the_commands_that_only_tell(session, model):
    assert command(session, "/why") == "Nothing has been said here yet."
    model.always_answer("The answer")
    session.ask("one")
    session.ask("two")
    assert "80 in (64 cached), 14 out" in command(session, "/usage")
    assert (
        '"two"' in (story := command(session, "/WHY"))
        and "Ended: completed" in story
        and '"one"' not in story
    )
    assert command(session, "/last") == "The answer"
    assert "is idle" in command(session, "/status")
    assert command(session, "/stop") == "Nothing was running."
    assert "no command /stpo" in command(session, "/stpo") and "/compact" in command(session, "/help")
    for message in ("/etc/hosts is broken", "/tmp is full, what can I delete?"):
        assert session.request("POST", "/commands", text=message).status_code == 400


def test_a_repeated_approve_of_a_delegates_call_does_not_answer_its_parents(start, model):
    session = start({"agents.default.tools": ["shell", "delegate"]}).session()
    session.send("Do it")
    model.next().use("delegate", task="work")
    model.next().use("shell", command="rm -r one")
    session.wait_for("approval.requested")
    command(session, "/approve", id="once")
    model.next().answer("done")
    model.next().use("shell", command="rm -r two")
    session.wait_for("approval.requested", 2)
    command(session, "/approve", id="once")
    assert session.get()["approvals"]


def test_text_after_a_command_is_sent_or_said_to_be_left_out(session, model):
    command(session, "/new Deploy it")
    call = model.next()
    assert call.texts("user") == ["Deploy it"]
    call.use("shell", command="deploy production")
    session.wait_for("approval.requested")
    assert "Nothing was approved" in command(session, "/approve not yet")
    command(session, "/deny use staging")
    assert model.next().texts("user")[-1] == "use staging"
    assert "was not sent" in command(session, "/stop and rest")
    assert session.ending()["source"] == "user_stop"
