"""Several nodes on one Redis."""

import json
import signal

import pytest

from ops.rig.processes import free_port
from tests.support.certificates import self_signed
from tests.support.daemon import wait_until
from tests.support.redis_servers import redis_server


@pytest.fixture
def pair(start, redis):
    return lambda settings=None: [start({"store.url": redis.url} | (settings or {}), name) for name in "ab"]


def begin(nodes, model):
    """Gives the node that runs the turn, the other one, and the model's call."""
    nodes[0].session().send("go")
    call, holder = model.next(), nodes[0].session().wait_for("turn.started")["node"]
    return *sorted(nodes, key=lambda node: node.settings["server.node"] != holder), call


def test_the_other_node_streams_redirects_and_stops(pair, model):
    holder, other, call = begin(pair(), model)
    own = holder.session().live()
    call.say("So far")
    own.until("text.delta")
    live = other.session().live()
    assert live.until("text.delta")[-1]["text"] == "So far"
    other.session().send("no")
    call.wait_until_abandoned()
    again = model.next().say("Then")
    assert live.until("text.delta")[-1]["text"] == "Then"
    other.session().stop()
    again.wait_until_abandoned()
    assert live.until("turn.ended")[-1]["source"] == "user_stop"


def test_lost_notifications_only_delay(pair, model, redis):
    _, other, call = begin(pair(), model)
    live = other.session().live()
    redis.client().execute_command("ACL", "SETUSER", "default", "-subscribe")
    redis.client().client_kill_filter(_type="pubsub")
    other.session().stop()
    call.wait_until_abandoned()
    assert live.until("turn.ended")[-1]["source"] == "user_stop"


def test_a_full_node_leaves_its_messages_to_another(pair, model):
    first, _ = pair({"server.max_running_turns": 1})
    for name in "xy":
        first.session(name).send("go")
        model.next()
    assert {first.session(name).wait_for("turn.started")["node"] for name in "xy"} == {"a", "b"}


def test_turns_that_alternate_between_nodes_share_one_history(pair, model):
    nodes = pair()
    model.always_answer()
    for number in range(6):
        nodes[number % 2].session().ask(str(number))
        assert model.calls[-1].texts("user") == [str(earlier) for earlier in range(number + 1)]


@pytest.mark.parametrize(
    ("how", "source"), [(signal.SIGKILL, "turn_lease_lost"), (signal.SIGTERM, "gateway_shutdown")]
)
def test_a_survivor_takes_the_turn_over(pair, model, how, source):
    holder, other, _ = begin(pair({"server.drain": 0}), model)
    live = other.session().live()
    other.session().send("steer", "steer")
    holder.process.send_signal(how)
    resumed = model.next()
    resumed.answer()
    assert resumed.texts("user") == ["go", "steer"] and live.until("turn.resumed")[-1]["source"] == source


def test_flushed_scripts_dropped_connections_and_a_short_pause_interrupt_nothing(start, redis, model):
    session = start({"store.url": redis.url, "store.lease_ttl": 10}).session()
    session.send("go")
    call = model.next()
    with redis.client() as client:
        client.script_flush()
        client.client_kill_filter(_type="normal")
        client.client_pause(4000)
    call.answer()
    assert wait_until(lambda: session.request("GET").json().get("state") == "idle")
    assert [event["type"] for event in session.events()][2:] == ["model.responded", "turn.ended"]


def test_while_redis_is_away_nothing_is_acknowledged_and_then_work_resumes(start, redis, model):
    daemon = start({"store.url": redis.url})
    daemon.session().send("go")
    call = model.next()
    redis.kill()
    assert daemon.session().request("POST", "/messages", text="x").status_code == 503
    assert "store" in daemon.http.get("/readyz").json()["error"]["message"]
    call.wait_until_abandoned()
    redis.start()
    assert model.next().texts("user") == ["go"]
    assert [line["source"] for line in daemon.wait_for_log("turn.interrupted")] == ["turn_lease_lost"]


def test_a_cache_that_is_ahead_of_a_store_which_lost_writes_is_dropped(start, model, tmp_path):
    with redis_server(tmp_path, "--save", "") as redis:
        daemon = start({"store.url": redis.url})
        model.always_answer()
        daemon.session().ask("kept")
        redis.client().save()
        daemon.session().ask("lost")
        redis.kill()
        redis.start()
        daemon.session().ask("new")
        assert model.calls[-1].texts("user") == ["kept", "new"]
        assert "appendonly is off" in daemon.log("store.risk")[0]["notice"]


def test_an_acl_user_over_tls(daemons, model, tmp_path):
    (certificate, key), port = self_signed(tmp_path), free_port()
    tls = [
        "--tls-port",
        port,
        "--tls-cert-file",
        certificate,
        "--tls-key-file",
        key,
        "--tls-auth-clients",
        "no",
    ]
    user = ["--user", "tk", "on", ">p@ss-word", "~turnkeeper:*", "&turnkeeper:*", "+@all", "-@dangerous"]
    with redis_server(tmp_path, *tls, *user, "--requirepass", "other"):
        url = f"rediss://tk:p%40ss-word@127.0.0.1:{port}/2?ssl_ca_certs={certificate}"
        daemon = daemons({"store.url": url}).start()
        model.always_answer()
        assert daemon.session().ask("go")["status"] == "completed"
        assert daemon.session().live().until("turn.ended") and "ss-word" not in json.dumps(daemon.log())
        refusal = daemons({"store.url": url.replace("p%40ss", "wrong")}, "b").command("serve").stderr
        assert "password" in refusal and "wrong-word" not in refusal and "Traceback" not in refusal


def test_a_sentinel_failover_is_followed(start, model, tmp_path):
    with (
        redis_server(tmp_path, "--repl-diskless-sync-delay", 0) as primary,
        redis_server(tmp_path, "--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        wait_until(lambda: replica.client().info()["master_link_status"] == "up")
        (config := tmp_path / "sentinel.conf").write_text(
            f"sentinel monitor main 127.0.0.1 {primary.port} 1\nsentinel down-after-milliseconds main 1000\n"
        )
        with redis_server(tmp_path, "--sentinel", config=config) as sentinel:
            wait_until(
                lambda: [one for one in sentinel.client().sentinel_slaves("main") if one["master-port"]]
            )
            session = start({"store.url": f"redis+sentinel://127.0.0.1:{sentinel.port}/main"}).session()
            session.send("go")
            model.next()
            written = primary.client().info()["master_repl_offset"]
            wait_until(lambda: replica.client().info()["master_repl_offset"] >= written)
            primary.kill()
            wait_until(lambda: session.request("POST", "/messages", text="after", id="m").status_code == 202)
            model.always_answer()
            wait_until(lambda: model.calls[-1].texts("user") == ["go", "after"])
