import pytest

from tests.support.daemon import wait_until

ASKING = {
    "agents.default.tools": ["shell", "files", "delegate"],
    "agents.default.workspace": "work",
    "agents.default.workspace_scope": "tenant",
    "server.max_running_turns": 1,
}


@pytest.fixture
def daemon(start):
    return start(ASKING)


@pytest.fixture
def victim(tmp_path):
    (victim := tmp_path / "work" / "default" / "victim").mkdir(parents=True)
    return victim


def ask(session, model):
    session.send("clean up")
    model.next().use(("shell", {"command": "echo harmless"}), ("shell", {"command": "rm -r victim"}))
    return session.wait_for("approval.requested")


def answer(session, request, approve):
    return session.request("POST", f"/approvals/{request['approval']}", approve=approve).status_code


@pytest.mark.parametrize("approve", [True, False])
def test_an_approval_outlives_a_restart_and_is_answered_once(daemon, model, victim, approve):
    session = daemon.session()
    request = ask(session, model)
    assert (request["risk"], request["arguments"]) == ("critical", {"command": "rm -r victim"})
    session.send("yes, approved")
    daemon.kill()
    daemon.start()
    assert session.get()["approvals"] == [request["approval"]] and victim.exists()
    assert [answer(session, request, approve), answer(session, request, True)] == [200, 409]
    call = model.next()
    assert call.texts("user")[-1] == "yes, approved" and victim.exists() != approve
    assert [event["status"] for event in session.events("tool.finished")] == [
        "ok",
        "ok" if approve else "denied",
    ]
    assert answer(session, {"approval": "a_unknown"}, True) == 404


def test_a_waiting_turn_holds_no_slot(daemon, model, victim):
    request = ask(daemon.session(), model)
    model.always_answer()
    assert daemon.session("other").ask("me too")["status"] == "completed"
    assert daemon.session().get()["approvals"] == [request["approval"]]


def test_a_waiting_turn_meets_no_watchdog_but_expires(start, model, victim):
    daemon = start(ASKING | {"agents.default.approval_timeout": 4, "watchdogs.liveness": 2})
    request = ask(daemon.session(), model)
    assert "in time" in model.next().texts("tool")[-1] and victim.exists()
    assert answer(daemon.session(), request, True) == 409


def test_a_stop_closes_it(daemon, model, victim):
    session = daemon.session()
    request = ask(session, model)
    session.stop()
    assert session.ending()["exit_reason"] == "interrupted_by_user"
    assert session.wait_for("approval.resolved")["approved"] is False
    assert answer(session, request, True) == 409 and victim.exists()


def test_a_delegates_approval_is_asked_and_answered_in_its_parent(daemon, model, victim):
    session = daemon.session()
    session.send("go")
    model.next().use("delegate", task="clean up")
    model.next().use("shell", command="rm -r victim")
    request = session.wait_for("approval.requested")
    assert [one["id"] for one in daemon.http.get("/v1/sessions?approval=waiting").json()["sessions"]] == ["s"]
    assert answer(session, request, True) == 200
    wait_until(lambda: not victim.exists())
    assert session.wait_for("approval.resolved")["approved"]
    assert daemon.http.get("/v1/sessions?approval=waiting").json()["sessions"] == []


@pytest.mark.parametrize("full", ["server", "tenants.default"])
def test_it_expires_while_every_slot_is_taken(start, model, victim, store_url, full):
    slots = {"server.max_running_turns": 9, f"{full}.max_running_turns": 1}
    daemon = start(ASKING | slots | {"store.url": store_url, "agents.default.approval_timeout": 1.5})
    ask(session := daemon.session(), model)
    daemon.session("other").send("take the slot")
    holding = model.next()
    assert not session.events("approval.resolved")
    assert session.wait_for("approval.resolved")["reason"] == "expired"
    holding.answer()
    assert "in time" in model.next().texts("tool")[-1] and victim.exists()
