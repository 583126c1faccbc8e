"""A daemon on a Redis that is replicated, locked down, full, or a Cluster with a primary that hangs."""

import signal
from itertools import count

import pytest

from ops.rig.sentinel import SentinelGroup
from persistence.redis.scripts import ALL_TENANTS
from tests.support.daemon import wait_until
from tests.support.programs import require_program
from tests.support.redis_servers import redis_cluster, redis_server, server_of


def test_a_failover_loses_nothing_that_was_acknowledged_and_no_tool_runs_ahead(start, model, tmp_path):
    require_program("redis-server", "redis-server")
    with SentinelGroup(tmp_path, sentinels=1) as group:
        settings = {"store.replicas": 1, "store.lease_ttl": 2, "agents.default.tools": ["shell"]}
        daemon = start({"store.url": group.url} | settings)
        session, trace = daemon.session(), tmp_path / "ran"
        session.send("kept")
        call = model.next()
        with group.replicas_cut_off():
            call.use("shell", command=f"touch {trace}")
            for _ in range(2):
                refusal = session.request("POST", "/messages", text="again", id="m", mode="queue")
                assert refusal.status_code == 503 and "store.replicas is 1" in refusal.text
            assert not trace.exists()
            model.always_answer()
            group.fail_over().start()
        wait_until(
            lambda: session.request("POST", "/messages", text="again", id="m", mode="queue").is_success
        )
        wait_until(lambda: model.calls[-1].texts("user") == ["kept", "again"])


@pytest.mark.parametrize(
    "how",
    [("--rename-command", "INFO", ""), ("--user", "default", "on", "nopass", "~*", "&*", "+@all", "-info")],
)
def test_info_is_not_needed(start, model, tmp_path, how):
    with redis_server(tmp_path, *how) as redis:
        daemon = start({"store.url": redis.url})
        model.always_answer()
        assert daemon.session().ask("go")["status"] == "completed"
        [line] = [line for line in daemon.command("doctor").stdout.splitlines() if "store" in line]
        assert line.startswith("ok") and "INFO is disabled or forbidden" in line


def test_sessions_can_be_erased_from_a_full_redis_even_by_a_node_that_starts_on_it(start, redis, model):
    first = start({"store.url": redis.url})
    first.session("busy").send("go")
    model.next()
    model.always_answer()
    first.session("idle").ask("go")
    with redis.client() as client:
        client.config_set("maxmemory", 1)
        refusal = first.session("idle").request("POST", "/messages", text="more")
        assert refusal.status_code == 503 and "maxmemory" in refusal.text
        assert first.session("busy").request("DELETE").is_success
        assert start({"store.url": redis.url}, "b").session("idle").request("DELETE").is_success
        assert not client.keys("*:session:*")


def test_a_hung_primary_leaves_the_node_ready_and_other_tenants_turns_running(start, model, tmp_path):
    with redis_cluster(tmp_path, primaries=2) as servers:
        victim = server_of(servers, ALL_TENANTS)
        names = (f"t{number}" for number in count())
        stuck = next(name for name in names if server_of(servers, name) is victim)
        spared = next(name for name in names if server_of(servers, name) is not victim)
        keys = {f"tenants.{name}.keys": [f"key-of-tenant-{name}"] for name in (stuck, spared)}
        daemon = start({"store.url": victim.url} | keys)
        theirs, ours = (daemon.session(key=f"key-of-tenant-{name}") for name in (stuck, spared))
        theirs.send("go")
        held_up = model.next()
        ours.send("go")
        running = model.next()
        victim.process.send_signal(signal.SIGSTOP)
        held_up.wait_until_abandoned()
        running.answer()
        assert ours.ending()["status"] == "completed"
        model.always_answer()
        assert ours.ask("more")["status"] == "completed"
        assert daemon.http.get("/readyz").status_code == 200
        assert "turn.resumed" not in [event["type"] for event in ours.events()]
        victim.process.send_signal(signal.SIGCONT)
        wait_until(lambda: theirs.request("GET").json().get("state") == "idle")
