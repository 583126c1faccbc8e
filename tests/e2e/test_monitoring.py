import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.daemon import run_command, wait_until

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "ops/deploy"


def samples(daemon):
    return {
        (sample.name.removeprefix("turnkeeper_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(daemon.http.get("/metrics").text)
        for sample in family.samples
    }


def test_the_metrics_count_what_happened(daemon, model):
    session = daemon.session()
    session.send("one")
    call = model.next().say("Working")
    session.send("two", "queue")
    session.send("three", "queue")
    call.answer()
    call = model.next()
    daemon.reload({"watchdogs.liveness": 1})
    call.refuse(400)
    assert session.ending(3)["unanswered"] == {"model": "main", "attempts": 1}
    daemon.wait_for_log("turn.interrupted")
    found = samples(daemon)
    assert found["turns_total", "", "completed"] == found["turns_total", "", "failed"] == 1
    assert found["turns_total", "turn_liveness_watchdog", "interrupted"] == 1
    assert found["message_wait_seconds_count", "turn"] == 3
    assert found["first_token_seconds_count", "main"] == 1
    assert (found["tokens_total", "cached_input", "main"], found["tokens_total", "output", "main"]) == (32, 7)
    assert found["mailbox_depth_bucket", "1.0"] < found["mailbox_depth_count",]
    assert found["agent_cache_lookups_total", "hit"] + found["agent_cache_lookups_total", "miss"] == 3
    assert found["store_seconds_count", "write"] and found["event_loop_lag_seconds_count",]
    assert (found["store_up",], found["leases_lost_total",]) == (1, 0)
    of_turns = [line for line in daemon.log() if line["event"].startswith(("turn.", "model."))]
    assert len(of_turns) == 4 and all({"tenant", "session", "turn"} <= line.keys() for line in of_turns)


def test_a_store_that_is_away_shows_in_the_metrics_and_in_the_turns_log(start, model, redis):
    daemon = start({"store.url": redis.url})
    daemon.session().send("one")
    call = model.next()
    redis.kill()
    call.answer()
    [lost] = daemon.wait_for_log("turn.interrupted")
    assert lost["turn"] in [line.get("turn") for line in daemon.log("store.unavailable")]
    found = samples(daemon)
    assert (found["store_up",], found["leases_lost_total",]) == (0, 1)


def test_the_docs_and_the_alerts_name_the_metrics_that_there_are(start, redis):
    daemon = start({"store.url": redis.url, "server.workers": 2})

    def named(text):
        return {re.sub("_(bucket|count)$", "", name) for name in re.findall(r"turnkeeper_\w+", text)}

    exported = set(re.findall(r"# TYPE (turnkeeper_\w+)", daemon.http.get("/metrics").text))
    alerts = (DEPLOY / "alerts.yaml").read_text()
    assert named((ROOT / "docs/monitoring.md").read_text()) == exported >= named(alerts)
    assert set(re.findall(r"alert: (\w+)", alerts)) == set(
        re.findall(r"`(Turnkeeper\w+)`", (ROOT / "docs/runbook.md").read_text())
    )


def test_any_node_lists_them_all(start, redis):
    a, b = (start({"store.url": redis.url}, name) for name in "ab")

    def listed():
        return [(node["name"], node["state"]) for node in a.http.get("/v1/nodes").json()["nodes"]]

    wait_until(lambda: listed() == [("a", "up"), ("b", "up")])
    b.process.terminate()
    b.process.wait()
    assert listed() == [("a", "up")]


def test_only_the_admin_can_act_for_another_tenant(start, model):
    daemon = start({"tenants.acme.keys": ["acme-key"]})
    daemon.session("theirs", "acme-key").send("Hello")
    assert daemon.http.get("/v1/sessions/theirs").status_code == 404
    assert daemon.http.get("/v1/sessions/theirs", headers={"x-tenant": "acme"}).status_code == 200
    assert "theirs" in daemon.command("sessions", "--tenant", "acme").stdout
    assert daemon.http.get("/v1/sessions", headers={"x-tenant": "_system"}).status_code == 404
    tenant = daemon.client("acme-key")
    assert tenant.get("/v1/sessions", headers={"x-tenant": "default"}).status_code == 403
    assert tenant.get("/v1/nodes").status_code == 403


def test_the_example_configuration_is_valid(tmp_path):
    names = re.findall(r"^    ([A-Z_]+): ", (DEPLOY / "compose.yaml").read_text(), re.MULTILINE)
    env = dict.fromkeys(names, "x") | {
        "STORE_URL": "redis://127.0.0.1:1/0",
        "OBJECTS_URL": "file:///var/lib/turnkeeper/objects",
        "MODEL_URL": "http://127.0.0.1:1",
    }
    checked = run_command(tmp_path, "check", "--config", DEPLOY / "turnkeeper.toml", env=env)
    assert checked.returncode == 0, checked.stderr
