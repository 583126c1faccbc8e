"""Several workers on one port."""

import json
import os
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.e2e.test_monitoring import samples
from tests.support.daemon import KEY, TURNKEEPER, Session, wait_until


@pytest.fixture
def two(daemons, redis):
    return lambda settings=None: daemons({"store.url": redis.url, "server.workers": 2} | (settings or {}))


def pids(daemon):
    """Of the latest worker with each name."""
    return {line["node"]: line["pid"] for line in daemon.log("worker.ready")}


def replace_worker(daemon, name):
    os.kill(old := pids(daemon)[name], signal.SIGKILL)
    wait_until(lambda: pids(daemon)[name] != old)


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def clients_of_each(daemon):
    """By worker, a client whose open connection is to that one."""
    found = {}

    def connect():
        (client := daemon.client(KEY)).get("/healthz")
        for name, pid in pids(daemon).items():
            peers = {one.raddr.port for one in psutil.Process(pid).net_connections() if one.raddr}
            if client.get("/healthz").extensions["network_stream"].get_extra_info("client_addr")[1] in peers:
                found[name] = client
        return len(found) == 2

    wait_until(connect)
    return found


def turn_on_each(daemon, model):
    """By worker, a session with an open turn there, and its model call."""
    clients, found = clients_of_each(daemon), {}
    for number in range(20):
        name = next(name for name in clients if name not in found)
        Session(lambda: clients[name], f"s{number}").send("go")  # noqa: B023
        session, call = daemon.session(f"s{number}"), model.next()
        if found.setdefault(session.wait_for("turn.started")["node"], (session, call))[1] is not call:
            call.answer()
        if len(found) == 2:
            return found
    raise AssertionError("one worker ran every turn")


def test_workers_are_nodes_with_one_port_one_key_and_one_ready_line(two, tmp_path):
    daemon = two({"server.admin_key": None}).start()
    assert (tmp_path / "state/daemon.url").read_text().strip() == daemon.url
    key = (tmp_path / "state/admin.key").read_text().strip()
    for client in clients_of_each(daemon).values():
        nodes = client.get("/v1/nodes", headers={"authorization": f"Bearer {key}"}).json()["nodes"]
        assert [(node["name"], node["state"]) for node in nodes] == [("a/1", "up"), ("a/2", "up")]
    assert len(daemon.log("daemon.ready")) == 1


def test_a_stuck_or_dead_worker_holds_up_no_connection_and_its_turn_moves(two, model):
    daemon = two().start()
    session, _ = turn_on_each(daemon, model)["a/1"]
    model.always_answer()
    os.kill(stuck := pids(daemon)["a/1"], signal.SIGSTOP)
    assert [daemon.client(KEY).get("/readyz").status_code for _ in range(10)] == [200] * 10
    daemon.http = daemon.client(KEY)
    assert (samples(daemon)["worker_up", "1"], samples(daemon)["worker_up", "2"]) == (0, 1)
    os.kill(stuck, signal.SIGKILL)
    assert [daemon.client(KEY).get("/readyz").status_code for _ in range(10)] == [200] * 10
    assert session.ending()["status"] == "completed"
    wait_until(lambda: pids(daemon)["a/1"] != stuck)
    assert "signal 9" in daemon.log("worker.exited")[0]["cause"] and len(daemon.log("daemon.ready")) == 1


def test_a_worker_that_drains_alone_leaves_new_requests_to_its_sibling(two, model):
    daemon = two().start()
    session, call = turn_on_each(daemon, model)["a/1"]
    kept = clients_of_each(daemon)["a/1"]
    os.kill(leaver := pids(daemon)["a/1"], signal.SIGTERM)
    while not daemon.log("worker.draining"):
        assert kept.get("/readyz").status_code == 200
    assert [daemon.client(KEY).get("/readyz").status_code for _ in range(10)] == [200] * 10
    call.answer("finished")
    assert session.ending()["text"] == "finished"
    wait_until(lambda: pids(daemon)["a/1"] != leaver)


def test_a_signal_to_the_whole_group_drains_all_and_a_second_cuts_that_short(two, model, start, redis):
    daemon = two({"server.drain": 600}).start()
    turns = turn_on_each(daemon, model)
    os.killpg(daemon.process.pid, signal.SIGINT)
    wait_until(lambda: len(daemon.log("worker.draining")) == 2)
    turns["a/1"][1].answer("finished")
    wait_until(lambda: is_gone(pids(daemon)["a/1"]))
    assert turns["a/1"][0].ending()["text"] == "finished"
    assert daemon.http.get("/readyz").json()["error"]["code"] == "draining"
    daemon.process.terminate()
    assert daemon.process.wait(20) == 0
    assert [len(daemon.log(event)) for event in ("daemon.draining", "daemon.stopped", "worker.exited")] == [
        1,
        1,
        0,
    ]
    daemon.start()
    assert turns["a/2"][0].wait_for("turn.resumed")["source"] == "gateway_shutdown"


def test_killing_the_supervisor_leaves_no_worker(two):
    daemon = two().start()
    os.kill(pids(daemon)["a/1"], signal.SIGSTOP)
    daemon.kill()
    wait_until(lambda: all(map(is_gone, pids(daemon).values())))


def test_a_reload_reaches_all_and_a_replacement_runs_what_its_siblings_do(two):
    daemon = two().start()
    daemon.reload({"tenants.acme.keys": ["reloaded"]})
    wait_until(lambda: len(daemon.log("config.reloaded")) == 2)
    daemon.reload(
        {"tenants.acme.keys": ["rejected"], "agents.default.tools": ["no.such:tool"]}, "config.rejected"
    )
    wait_until(lambda: len(daemon.log("config.rejected")) == 2)
    daemon.configure({"tenants.acme.keys": ["only-on-disk"], "agents.default.tools": None})
    replace_worker(daemon, "a/1")
    for client in clients_of_each(daemon).values():
        assert [
            client.get("/v1/sessions", headers={"authorization": f"Bearer {key}"}).status_code
            for key in ("reloaded", "rejected", "only-on-disk")
        ] == [200, 401, 401]


def test_a_replacement_that_cannot_start_is_tried_ever_more_slowly_until_none_is_left(two, tmp_path):
    (module := tmp_path / "mine.py").write_text('def tool() -> str:\n    """Does nothing."""\n')
    daemon = two({"agents.default.tools": ["mine:tool"]}).start()
    module.write_text("raise RuntimeError('broken since')")
    os.kill(pids(daemon)["a/1"], signal.SIGKILL)
    exits = wait_until(lambda: daemon.log("worker.exited")[2:] and daemon.log("worker.exited"))
    assert [line["replaced_in_s"] for line in exits[:3]] == [0, 0.25, 0.5] and "broken since" in exits[1][
        "cause"
    ]
    assert daemon.http.get("/readyz").status_code == 200
    os.kill(pids(daemon)["a/2"], signal.SIGKILL)
    assert daemon.process.wait(20) == 1


def test_metrics_are_the_whole_daemons_through_any_worker_and_never_fall(two, model):
    daemon = two().start()
    turns = turn_on_each(daemon, model)

    def through_each():
        for client in clients_of_each(daemon).values():
            daemon.http = client
            yield samples(daemon)

    wait_until(lambda: samples(daemon)["running_turns",] == 2)
    for session, call in turns.values():
        call.answer()
        session.ending()
    wait_until(lambda: len(daemon.log("turn.ended")) == len(model.calls))
    before = [*through_each()]
    replace_worker(daemon, "a/1")
    after = [*through_each()]
    for found in before + after:
        assert (
            found["turns_total", "", "completed"]
            == found["first_token_seconds_count", "main"]
            == len(model.calls)
        )
        assert (found["store_up",], found["max_running_turns",], found["running_turns",]) == (1, 4000, 0)
        assert found["process_start_time_seconds",] == before[0]["process_start_time_seconds",]
    assert [found["worker_exits_total",] for found in before + after] == [0, 0, 1, 1]
    cpu = [found["process_cpu_seconds_total",] for found in before + after]
    assert cpu == sorted(cpu)


def test_a_failure_to_start_is_told_once(two, daemons, redis):
    def complaint(daemon):
        refused = daemon.command("serve")
        assert refused.returncode == 1
        [line] = refused.stderr.splitlines()
        return line

    assert "server.workers: more than one needs Redis" in complaint(daemons({"server.workers": 2}))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in complaint(two({"server.listen": f"127.0.0.1:{taken.getsockname()[1]}"}))
    assert "agents.default.tools" in complaint(two({"agents.default.tools": ["no.such:tool"]}))
    redis.client().config_set("requirepass", "secret")
    assert "cannot use Redis" in complaint(two())


LOUD = '''
import structlog
for _ in range(20):
    structlog.get_logger().warning("loud", text="x" * 100_000)

def tool() -> str:
    """Does nothing."""
'''


def test_long_lines_reach_a_pipe_whole(two, tmp_path):
    (tmp_path / "loud.py").write_text(LOUD)
    daemon = two({"agents.default.tools": ["loud:tool"]})
    command = [TURNKEEPER, "serve", *daemon.arguments]
    with subprocess.Popen(command, env=daemon.env, stderr=subprocess.PIPE) as process:
        try:
            # Nothing is read until both have their lines waiting.
            wait_until(lambda: (tmp_path / "state/daemon.url").exists())
            daemon.url = (tmp_path / "state/daemon.url").read_text().strip()
            wait_until(lambda: len(daemon.client(KEY).get("/v1/nodes").json().get("nodes", ())) == 2)
            events = []
            while events.count("loud") < 40:
                events.append(json.loads(process.stderr.readline())["event"])
        finally:
            process.kill()
