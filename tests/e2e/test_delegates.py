import pytest

from actors.tools.delegate import MAX_DELEGATES_IN_A_TURN

DELEGATING = {
    "agents.default.tools": ["delegate"],
    "agents.helper.model": "main",
    "agents.helper.system": "Help.",
}


@pytest.fixture
def daemon(start):
    return start(DELEGATING)


def children(daemon):
    names = [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]]
    return [daemon.session(name) for name in names if name.startswith("delegate-")]


def delegate(daemon, model):
    daemon.session().send("go")
    model.next().use("delegate", task="count them", agent="helper")
    return model.next()


def test_a_delegate_answers_in_the_only_slot_and_its_usage_counts(start, model):
    daemon = start(DELEGATING | {"server.max_running_turns": 1})
    child = delegate(daemon, model)
    assert [message["content"] for message in child.body["messages"]] == ["Help.", "count them"]
    daemon.session().send("and be quick")
    child.answer("Seven.")
    parent = model.next()
    assert (parent.texts("tool"), parent.texts("user")[-1]) == (["Seven."], "and be quick")
    parent.answer()
    assert daemon.session().ending()["usage"]["input"] == 3 * 40
    daemon.session().request("DELETE")
    assert children(daemon) == []


@pytest.mark.parametrize("source", ["user_stop", "user_message"])
def test_a_hard_interrupt_reaches_it_with_the_same_source(daemon, model, source):
    child = delegate(daemon, model)
    daemon.session().stop() if source == "user_stop" else daemon.session().send("new", "interrupt")
    child.wait_until_abandoned()
    assert children(daemon)[0].ending()["source"] == source
    assert source in daemon.session().wait_for("tool.finished")["output"]


def test_a_delegate_is_not_started_twice_by_a_crash(daemon, model):
    delegate(daemon, model)
    daemon.kill()
    daemon.start()
    model.next().answer("Seven.")
    assert model.next().texts("tool") == ["Seven."] and len(children(daemon)) == 1


def test_a_hung_delegate_meets_its_own_watchdog_and_the_parent_goes_on(start, model):
    delegate(start(DELEGATING | {"watchdogs.liveness": 2}), model)
    assert "turn_liveness_watchdog" in model.next().texts("tool")[0]


def test_depth_is_bounded(daemon, model):
    model.autopilot = lambda call: (
        call.answer(*call.texts("tool")) if call.texts("tool") else call.use("delegate", task="t")
    )
    assert "at most 2 deep" in daemon.session().ask("go")["text"] and len(children(daemon)) == 2


def test_number_is_bounded_and_delegates_run_together(daemon, model):
    daemon.session().send("go")
    model.next().use(*[("delegate", {"task": "t"})] * (MAX_DELEGATES_IN_A_TURN + 1))
    for _ in range(2):
        for call in [model.next() for _ in range(MAX_DELEGATES_IN_A_TURN // 2)]:
            call.answer()
    *answers, refusal = model.next().texts("tool")
    assert answers == ["ok"] * MAX_DELEGATES_IN_A_TURN and "at most" in refusal


def test_an_interrupt_reaches_a_parent_whose_delegate_has_the_only_slot(start, model):
    daemon = start(DELEGATING | {"server.max_running_turns": 1})
    child = delegate(daemon, model)
    assert daemon.session().get()["state"] == "running"
    daemon.session().send("new", "interrupt")
    child.wait_until_abandoned()
    assert model.next().texts("user")[-1] == "new"


def test_the_gate_sees_what_a_delegate_changed_across_a_restart(start, model):
    daemon = start(DELEGATING | {"agents.default.completion_gate": True, "agents.helper.tools": ["files"]})
    delegate(daemon, model).use("write_file", path="a.txt", content="7")
    model.next()
    daemon.kill()
    daemon.start()
    model.next().answer("Written.")
    assert daemon.session().wait_for("tool.finished")["changed"] == ["a.txt"]
