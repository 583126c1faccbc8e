"""A start without the store, a store that has lost its data, and a second daemon on one file."""

import signal
import socket

import pytest

from gateway.runtime.store_loss import MARK, LossDetector
from ops.rig.processes import free_port, wait_for_port
from tests.support.daemon import KEY, wait_until

JOB = {"jobs.daily.schedule.every": "100d", "jobs.daily.prompt": "report"}


@pytest.fixture
def launch(daemons):
    """Starts a daemon, and waits only for its port."""

    def launch_daemon(settings):
        port = free_port()
        daemon = daemons({"server.listen": f"127.0.0.1:{port}"} | settings).launch()
        wait_for_port(port, daemon.process)
        daemon.url = f"http://127.0.0.1:{port}"
        daemon.http = daemon.client(KEY)
        return daemon

    return launch_daemon


def assert_waits(daemon, cause):
    assert daemon.http.get("/healthz").json() == {"status": "ok"}
    for refusal in (daemon.http.get("/readyz"), daemon.session().request("POST", "/messages", text="x")):
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert cause in refusal.json()["error"]["message"]
    assert not daemon.log("daemon.ready")


@pytest.mark.parametrize("workers", [1, 2])
def test_a_daemon_waits_for_redis_and_then_becomes_ready(launch, redis, model, workers):
    redis.kill()
    daemon = launch({"store.url": redis.url, "server.workers": workers} | JOB)
    assert_waits(daemon, "Connection refused")
    assert "Connection refused" in daemon.log("store.unavailable")[0]["cause"]
    redis.start()
    wait_until(lambda: daemon.http.get("/readyz").status_code == 200)
    model.always_answer()
    assert daemon.session().ask("go")["status"] == "completed"
    assert daemon.http.get("/v1/jobs/daily").status_code == 200


def test_a_daemon_waits_for_a_redis_that_refuses_writes(launch, redis):
    redis.client().config_set("min-replicas-to-write", 1)
    daemon = launch({"store.url": redis.url} | JOB)
    assert_waits(daemon, "NOREPLICAS")
    redis.client().config_set("min-replicas-to-write", 0)
    wait_until(lambda: daemon.http.get("/readyz").status_code == 200)


def test_a_redis_that_hangs_holds_up_neither_probes_nor_a_stop(launch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"redis://127.0.0.1:{silent.getsockname()[1]}/0?socket_timeout=600"
        daemon = launch({"store.url": url})
        assert_waits(daemon, "being opened")
        daemon.process.terminate()
        assert daemon.process.wait(20) == 0


@pytest.mark.parametrize(("ending", "complaint"), [("/99", "DB index"), ("/0?socket_timeout=x", "timeout")])
def test_what_waiting_cannot_mend_ends_the_start(daemons, redis, ending, complaint):
    refused = daemons({"store.url": redis.url.removesuffix("/0") + ending}).command("serve")
    assert refused.returncode == 1 and complaint in refused.stderr and "Traceback" not in refused.stderr


def test_a_newer_format_that_comes_back_ends_the_wait(launch, redis, tmp_path):
    redis.client().set("turnkeeper:{*}:format", 99)
    redis.kill()
    daemon = launch({"store.url": redis.url})
    daemon.wait_for_log("store.unavailable")
    redis.start()
    assert daemon.process.wait(20) == 1
    assert "Upgrade Turnkeeper" in (tmp_path / "a.log").read_text()


def test_a_second_daemon_on_one_sqlite_file_is_refused_but_commands_are_not(daemon, daemons, model, tmp_path):
    refused = daemons(name="b").command("serve")
    assert refused.returncode == 1 and f"another daemon (process {daemon.process.pid})" in refused.stderr
    assert (tmp_path / "state/daemon.url").read_text().strip() == daemon.url
    assert daemon.command("backup", tmp_path / "saved").returncode == 0
    model.always_answer()
    assert "ok    store" in daemon.command("doctor").stdout


def test_a_successor_starts_while_its_predecessor_drains(start, model):
    (old := start()).session().send("go")
    call = model.next()
    old.process.send_signal(signal.SIGTERM)
    new = start(name="b")
    new.session().send("next", "queue")
    call.answer("from the old one")
    assert new.session().ending()["text"] == "from the old one"
    assert old.process.wait(20) == 0
    assert model.next().texts("user") == ["go", "next"]


async def test_every_node_notices_a_loss_once(store):
    nodes = [LossDetector(store) for _ in range(3)]

    async def notices():
        return [await node.has_lost_data() for node in nodes]

    assert await notices() == [False] * 3
    earlier = await store.read_document(MARK)
    assert await notices() == [False] * 3
    await store.write_document(MARK, earlier.value)
    assert [await notices(), await notices()] == [[True] * 3, [False] * 3]
    await store.delete_document(MARK)
    assert not await LossDetector(store).has_lost_data()  # One that has just started cannot know.
    assert [await notices(), await notices()] == [[True] * 3, [False] * 3]
