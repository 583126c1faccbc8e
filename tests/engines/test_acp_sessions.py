"""What an ACP agent is told of our session, and what becomes of its process."""

import sys

import psutil
import pytest

from tests.e2e.test_http import PNG
from tests.support.acp import PROGRAM, shorten, statuses
from tests.support.daemon import wait_until

RESUMES = {"loadSession": True, "sessionCapabilities": {"resume": {}}}
LEAVE_A_CHILD = "__import__('subprocess').Popen(['sleep', '100'], start_new_session=True).pid"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_warm_agent_is_told_only_what_is_new(start, acp):
    session = start(acp.settings(system="Be brief.")).session()
    session.send("one")
    agent = acp.next({"promptCapabilities": {"image": True}})
    assert agent.texts == ["[Instructions for this conversation]\nBe brief.", "one"]
    agent.announce("c", "ls").finish("c", "a.txt").announce("c", "pwd").finish("c", "/").answer("Seen.")
    assert session.ending()["text"] == "Seen."
    assert [event["output"] for event in session.events("tool.finished")] == ["a.txt", "/"]

    session.request("POST", "/messages", content=[{"type": "image_url", "image_url": {"url": PNG}}])
    assert agent.prompted().blocks == [{"type": "image", "mimeType": "image/png", "data": PNG.split(",")[1]}]
    agent.answer()
    session.ending(2)

    session.request("PUT", instructions="In French.").raise_for_status()
    session.send("three", schema={"type": "integer"})
    assert "In French." in agent.prompted().texts[0] and "integer" in agent.texts[-1]
    assert "not accepted" in agent.answer("trois").prompted().texts[-1]
    agent.answer("3")
    assert session.ending(3)["output"] == 3


def test_a_redirect_cancels_unless_a_call_is_open(start, acp):
    session = start(acp.settings()).session()
    session.send("red")
    agent = acp.next()
    session.send("blue")
    assert agent.obey_cancel().prompted().texts == ["blue"]
    agent.announce("c", "paint")
    session.wait_for("tool.started")
    session.send("green")
    assert agent.finish("c").answer("Blue.").prompted().texts == ["green"]
    agent.answer("Green.")
    assert session.ending()["text"] == "Green." and statuses(session) == ["ok"]


def test_an_evicted_session_comes_back_in_the_best_way_that_the_agent_has(start, acp):
    daemon = start(acp.settings(max_processes=1))
    session = daemon.session()
    session.send("first")
    acp.next().answer("The first answer.")
    ways = [(RESUMES, False, "resume"), ({"loadSession": True}, False, "load"), (RESUMES, True, "new")]
    for number, (can, has_lost_it, way) in enumerate([*ways, ({}, False, "new")], 1):
        session.ending(number)
        daemon.session("other").send("make room")
        acp.next().answer()
        session.send("again")
        agent = acp.next(can, has_lost_it=has_lost_it).answer()
        assert agent.opened_by == f"session/{way}" and agent.texts[-1] == "again"
        if way == "new":
            assert "User: first\nYou: The first answer." in agent.texts[0]
        else:
            assert (agent.session, agent.texts) == ("theirs-1", ["again"])
    assert session.ending(5)["text"] == "ok" and "replayed" not in str(session.events()).lower()


def test_what_we_take_back_is_gone_from_their_session_too(start, acp):
    session = start(acp.settings()).session()
    session.send("kept")
    agent = acp.next().answer()
    session.send("undone", "queue")
    agent.prompted().answer()
    session.ending(2)

    def told_to_a_new_session():
        agent = acp.next()
        assert agent.opened_by == "session/new"
        return " ".join(agent.texts)

    session.request("POST", "/undo").raise_for_status()
    session.send("rolled back")
    assert "kept" in (told := told_to_a_new_session()) and "undone" not in told
    session.send("instead", "rollback")
    acp.started[-1].obey_cancel()
    assert "kept" in (told := told_to_a_new_session()) and "rolled back" not in told
    session.request("POST", "/commands", text="/new").raise_for_status()
    acp.started[-1].obey_cancel()
    session.send("fresh")
    assert told_to_a_new_session() == "fresh"
    acp.started[-1].answer()
    session.ending(5)
    session.request("DELETE").raise_for_status()
    session.send("reborn")
    assert told_to_a_new_session() == "reborn"


def test_a_crash_ends_its_processes_and_its_call_is_not_sent_again(start, acp):
    daemon = start(acp.settings() | {"store.lease_ttl": 1})
    (session := daemon.session()).send("deploy")
    agent = acp.next().announce("c", "deploy.sh")
    pids = agent.evaluate(f"[os.getpid(), {LEAVE_A_CHILD}]")
    agent.do("import time; time.sleep(100)")
    session.wait_for("tool.started")
    daemon.kill()
    wait_until(lambda: all(map(is_gone, pids)))

    daemon.start()
    agent = acp.next()
    assert agent.session == "theirs-1" and "deploy" not in agent.texts
    assert "deploy.sh" in agent.texts[0] and "unknown" in agent.texts[0] and "Go on" in agent.texts[-1]
    pids = agent.evaluate(f"[os.getpid(), {LEAVE_A_CHILD}]")
    agent.answer()
    assert session.ending()["status"] == "completed" and statuses(session) == ["unknown"]
    daemon.reload({"agents.default.system": "Changed."})
    wait_until(lambda: all(map(is_gone, pids)))


def test_one_that_ignores_a_cancel_is_killed_with_its_children(start, acp, tmp_path):
    session = start(acp.settings(scorers=[shorten(tmp_path, "CANCEL_GRACE_S")])).session()
    session.send("one")
    pids = acp.next().evaluate(f"[os.getpid(), {LEAVE_A_CHILD}]")
    session.stop()
    wait_until(lambda: all(map(is_gone, pids)))
    session.send("two")
    assert acp.next().texts == ["two"]


def test_a_process_that_has_missed_a_turn_on_another_node_is_not_used(start, acp, redis):
    settings = acp.settings() | {"store.url": redis.url, "server.max_running_turns": 1}
    first = start(settings, "a")
    first.session().send("one")
    stale = acp.next().answer()
    first.session().ending()
    first.session("blocker").send("keep this node busy")
    blocker = acp.next()

    second = start(settings, "b")
    second.session().send("two")
    acp.next().answer()
    second.session().ending(2)
    second.process.terminate()
    second.process.wait()
    blocker.answer()
    first.session().send("three")
    stale.wait_for_end()
    agent = acp.next()
    assert (agent.session, agent.texts) == (stale.session, ["three"])


@pytest.mark.parametrize("sandbox", ["none", "bubblewrap"])
def test_it_has_only_what_it_was_given(daemons, acp, sandbox):
    given = {"env.GIVEN": "yes", "network": True, "mounts": [sys.base_prefix, str(PROGRAM)]}
    daemon = daemons(acp.settings(sandbox=sandbox, **given))
    daemon.env["DAEMON_SECRET"] = "private"
    daemon.start().session().send("look around")
    agent = acp.next()
    env, folder, sees = agent.evaluate(f"[dict(os.environ), os.getcwd(), os.path.exists('{daemon.config}')]")
    assert env["GIVEN"] == "yes" and "DAEMON_SECRET" not in env and sees == (sandbox == "none")
    assert env["HOME"] == folder == agent.place["cwd"]
