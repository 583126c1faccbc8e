import pytest

from actors.tools.delegate import MAX_DELEGATES_IN_A_TURN
from tests.support.daemon import wait_until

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


def test_a_jobs_timeout_ends_a_run_whose_delegate_has_the_only_slot(start, model):
    daemon = start(DELEGATING | {"server.max_running_turns": 1})
    model.autopilot = lambda call: (
        call.say("Counting") if call.texts("user") == ["t"] else call.use("delegate", task="t")
    )
    job = {"schedule": {"every": "1h"}, "prompt": "go", "timeout": 2, "session": "s"}
    daemon.http.put("/v1/jobs/j", json=job).raise_for_status()
    daemon.http.post("/v1/jobs/j/runs").raise_for_status()
    [child] = wait_until(lambda: children(daemon))
    assert daemon.session().ending()["source"] == child.ending()["source"] == "cron_timeout"


def test_an_answer_is_collected_after_a_reload_took_the_tool_away(daemon, model):
    child = delegate(daemon, model)
    daemon.reload({"agents.default.tools": []})
    child.answer("Seven.")
    assert model.next().texts("tool") == ["Seven."]


def test_erasing_a_delegate_that_has_not_begun_wakes_its_parent(start, model, store_url):
    daemon = start(DELEGATING | {"server.max_running_turns": 1, "store.url": store_url})
    daemon.session().send("go")
    parent = model.next()
    daemon.session("other").send("ahead of the delegate")
    parent.use("delegate", task="t")
    other = model.next()
    assert other.texts("user") == ["ahead of the delegate"]
    children(daemon)[0].request("DELETE").raise_for_status()
    other.answer()
    assert model.next().texts("tool") == ["The delegate's session was erased."]


HANGS_ONCE = """
import pathlib, threading
from gateway.plugins import on_tool_result

@on_tool_result
def hang(result):
    if not (mark := pathlib.Path(__file__).with_name("hanging")).exists():
        mark.touch()
        threading.Event().wait()
"""


def test_a_crash_while_the_answer_passes_a_hook_does_not_stall_the_parent(daemons, model, tmp_path):
    (tmp_path / "hangs_once.py").write_text(HANGS_ONCE)
    daemon = daemons(DELEGATING | {"agents.default.hooks": ["hangs_once:hang"], "store.lease_ttl": 1})
    daemon.env["PYTHONPATH"] = str(tmp_path)
    delegate(daemon.start(), model).answer("Seven.")
    wait_until((tmp_path / "hanging").exists)
    daemon.kill()
    daemon.start()
    assert model.next().texts("tool") == ["Seven."]
