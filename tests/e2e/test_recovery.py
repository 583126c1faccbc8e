"""Crashes, shutdowns, watchdogs and a store that fails."""

import resource
import signal
import sqlite3
from contextlib import closing


def test_a_turn_and_its_mail_survive_kill_9(daemon, model):
    session = daemon.session()
    session.send("first")
    model.next().say("Lost half")
    steer = session.send("steer", "steer")
    session.send("queued", "queue", id="q")
    daemon.kill()
    daemon.start()
    live = session.live()
    resumed = model.next()
    assert resumed.body["messages"] == [{"role": "user", "content": "first\n\n---\n\nsteer"}]
    resumed.say("Whole")
    assert live.until("text.delta")[-1]["attempt"] == 2
    resumed.answer("")
    session.send("queued", "queue", id="q")
    model.next().answer()
    session.ending(2)
    assert session.receipt(steer)["as"] == "steer" and not session.get()["busy"]
    assert [event["source"] for event in session.events("turn.resumed")] == ["turn_lease_lost"]


def test_a_turn_that_keeps_losing_its_node_is_ended_in_that_name(start, model):
    daemon = start({"sessions.max_resumes": 1})
    daemon.session().send("poison")
    for _ in range(2):
        model.next()
        daemon.kill()
        daemon.start()
    assert daemon.session().ending()["exit_reason"] == "interrupted_by_system(turn_lease_lost)"
    assert [line["source"] for line in daemon.wait_for_log("turn.interrupted")] == ["turn_lease_lost"]


def test_a_frozen_daemon_gives_up_its_turn_when_it_wakes(start, model, redis):
    frozen = start({"store.url": redis.url})
    frozen.session().send("go")
    call = model.next()
    other = start({"store.url": redis.url}, "b")
    frozen.process.send_signal(signal.SIGSTOP)
    model.next().answer("from b")
    other.session().ending()
    call.answer("from a")
    frozen.process.send_signal(signal.SIGCONT)
    assert frozen.wait_for_log("turn.interrupted")[0]["source"] == "turn_lease_lost"
    assert [event["text"] for event in other.session().events("model.responded")] == ["from b"]


def test_sigterm_lets_a_turn_finish_and_takes_no_more(daemon, model):
    session = daemon.session()
    session.send("go")
    session.send("next", "queue")
    call, live = model.next(), session.live()
    daemon.process.terminate()
    daemon.wait_for_log("daemon.draining")
    assert (
        daemon.http.get("/readyz").status_code
        == session.request("POST", "/messages", text="x").status_code
        == 503
    )
    call.answer("finished")
    assert live.until("turn.ended")[-1]["text"] == "finished"
    assert (daemon.process.wait(20), len(model.calls)) == (0, 1)
    daemon.start()
    assert model.next().texts("user")[-1] == "next"


def test_a_turn_that_outlasts_the_drain_is_handed_back_at_no_cost(start, model):
    daemon = start({"server.drain": 0, "store.lease_ttl": "1h", "sessions.max_resumes": 0})
    daemon.session().send("go")
    model.next()
    daemon.process.terminate()
    assert daemon.process.wait(20) == 0
    session = daemon.start().session()
    model.next().answer()
    assert session.ending()["status"] == "completed"
    assert session.events("turn.resumed")[0]["source"] == "gateway_shutdown"


def test_a_watchdog_names_itself_and_hands_steers_on(start, model):
    daemon = start({"watchdogs.liveness": 1.5})
    session = daemon.session()
    session.send("go")
    call = model.next()
    daemon.reload({"watchdogs.liveness": None})
    session.send("hello?", "steer")
    call.wait_until_abandoned()
    model.next().answer()
    ended = session.ending()
    assert ended["exit_reason"] == "interrupted_during_api_call(turn_liveness_watchdog)"
    assert "liveness watchdog" in ended["notice"] and session.ending(2)["status"] == "completed"
    assert [line["source"] for line in daemon.wait_for_log("turn.interrupted")] == ["turn_liveness_watchdog"]


def test_a_locked_store_refuses_openly_and_loses_nothing(daemon, model):
    session = daemon.session()
    session.send("accepted")
    call = model.next()
    with closing(sqlite3.connect(daemon.folder / "state" / "turnkeeper.db")) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        refusal = session.request("POST", "/messages", text="refused")
        assert refusal.status_code == 503 and "locked" in refusal.json()["error"]["message"]
        call.wait_until_abandoned()
        assert daemon.http.get("/healthz").status_code == 200
    resumed = model.next()
    assert resumed.texts("user") == ["accepted"]
    resumed.answer()
    assert session.ending()["status"] == "completed"


def test_a_disk_that_takes_no_more_refuses_openly_and_recovers(daemon, model):
    model.always_answer()
    session = daemon.session()
    session.ask("before")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    refusal = session.request("POST", "/messages", text="refused")
    assert refusal.status_code == 503 and "disk" in refusal.json()["error"]["message"]
    assert daemon.http.get("/readyz").status_code == 503
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    session.ask("after")
    assert model.calls[-1].texts("user") == ["before", "after"]
