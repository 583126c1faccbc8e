"""A tenant's health, and the admin's list of the tenants that are affected."""

import json

from tests.support.daemon import wait_until
from tests.support.platforms.telegram import Telegram

ACME = {"tenants.acme.keys": ["acme-key"], "server.secret_key": "a-secret-key-for-the-tests-0123456789"}
SECRET = "sk-very-private"


def health(client):
    return client.get("/v1/health").raise_for_status().json()


def problems(client, count):
    def found():
        listed = health(client)["problems"]
        return len(listed) == count and [{(one["kind"], one["name"]): one for one in listed}]

    return wait_until(found)[0]


def expect_affected(daemon, expected):
    def listed():
        tenants = daemon.http.get("/v1/health/tenants").json()["tenants"]
        return {one["tenant"]: (one["severity"], one["problems"]) for one in tenants}

    wait_until(lambda: listed() == expected)


def run_job(daemon, name, **fields):
    daemon.http.put(f"/v1/jobs/{name}", json={"prompt": "Report."} | fields).raise_for_status()
    daemon.http.post(f"/v1/jobs/{name}/runs").raise_for_status()


def deliveries(daemon, **query):
    return daemon.http.get("/v1/deliveries", params=query).raise_for_status().json()["deliveries"]


def test_what_waits_runs_and_has_ended_badly_is_the_same_through_any_node(start, model, store_url):
    settings = ACME | {"store.url": store_url, "agents.default.tools": ["files"]}
    daemon = start(settings | {"agents.default.approval": "always"})
    other = start(settings, "b") if store_url.startswith("redis") else daemon
    acme = other.client("acme-key")
    assert daemon.command("health").stdout == "Nothing is wrong.\n"

    failed, stopped, running = (daemon.session(name, "acme-key") for name in ("failed", "stopped", "running"))
    failed.send("Go.")
    model.next().refuse(401)
    failed.ending()
    expect_affected(other, {"acme": ("warning", {"turns": 1})})
    stopped.send("Go.")
    model.next()
    stopped.stop()
    stopped.ending()
    running.send("Go.")
    model.next()
    (calling := daemon.session("calling", "acme-key")).request("PUT", tools=[{"name": "colour"}])
    calling.send("Go.")
    model.next().use("colour")
    calling.wait_for("tool.requested")

    found = health(acme)
    assert found == health(daemon.client("acme-key"))
    assert [(one["id"], one["last_ending"]["source"]) for one in found["endings"]] == [
        ("stopped", "user_stop"),
        ("failed", None),
    ]
    assert {one["id"] for one in found["running"]} == {"running", "calling"}
    assert [(one["session"]["id"], one["tool"]) for one in found["calls"]] == [("calling", "colour")]
    assert found["status"] == "warning" and "1 session " in found["problems"][0]["cause"]
    assert (health(other.http)["status"], health(other.http)["endings"]) == ("ok", [])

    failed.send("Again.")
    model.next().answer()
    failed.ending(2)
    assert health(acme)["status"] == "ok"
    expect_affected(other, {})


def test_an_approval_and_a_budget_with_its_limit(start, model):
    tools = {"agents.default.tools": ["files"], "agents.default.approval": "always"}
    daemon = start(ACME | tools | {"tenants.acme.tokens_per_day": 55})
    acme, session = daemon.client("acme-key"), daemon.session(key="acme-key")
    session.send("Go.")
    model.next().use("read_file", path="a")
    approval = session.wait_for("approval.requested")["approval"]
    expect_affected(daemon, {"acme": ("warning", {"budget": 1})})
    assert [(one["id"], one["tool"]) for one in health(acme)["approvals"]] == [(approval, "read_file")]

    session.request("POST", f"/approvals/{approval}", approve=True)
    model.next().answer()
    expect_affected(daemon, {"acme": ("failing", {"budget": 1})})
    [budget] = health(acme)["budgets"]
    assert (budget["used"], budget["limit"], health(acme)["approvals"]) == (94, 55, [])
    printed = daemon.command("health", "--tenant", "acme")
    assert printed.returncode == 1 and "94 tokens of 55 tokens" in printed.stdout
    assert "tenant acme  budget: 1" in daemon.command("health", "--all").stdout


def test_failing_jobs_and_deliveries_show_until_they_work(start, model, receiver, webhook, store_url):
    daemon = start(webhook | {"store.url": store_url})
    run_job(daemon, "broken")
    model.next().refuse(401)
    model.always_answer()
    receiver.autopilot = lambda call: call.refuse(404)
    for name in ("first", "behind"):
        run_job(daemon, name, deliver={"channel": "hook"})
        wait_until(lambda: deliveries(daemon, job=name))  # noqa: B023
    expect_affected(daemon, {"default": ("failing", {"job": 1, "delivery": 1, "channel": 1, "turns": 1})})
    wait_until(lambda: problems(daemon.http, 4)["delivery", "hook"]["jobs"] == ["first", "behind"])
    [channel] = daemon.http.get("/v1/channels").json()["channels"]
    assert not channel["healthy"] and "answered 404" in channel["detail"]

    receiver.autopilot = lambda call: call.refuse(200)
    daemon.http.post(f"/v1/deliveries/{deliveries(daemon, state='pending')[0]['id']}/retry")
    assert ("job", "broken") in problems(daemon.http, 2)
    daemon.http.delete("/v1/jobs/broken").raise_for_status()
    assert [one["kind"] for one in health(daemon.http)["problems"]] == ["turns"]


def test_failed_deliveries_are_found_behind_others_and_not_once_retried(start, model, receiver, webhook):
    daemon = start(webhook | {"channels.hook.turn_endings": True})
    model.always_answer()
    for status in (410, 200, 410, 200, 200):
        daemon.session().ask("Go.")
        receiver.next().refuse(status)
    wait_until(lambda: not deliveries(daemon, state="pending"))
    page = daemon.http.get("/v1/deliveries?state=failed&limit=1").json()
    failed = page["deliveries"] + deliveries(daemon, state="failed", after=page["next"])
    assert [one["id"][-2:] for one in failed] == [".3", ".1"]
    beyond_the_newest = failed[0]["id"].removesuffix(".3") + ".99"
    assert deliveries(daemon, state="failed", after=beyond_the_newest) == failed
    assert deliveries(daemon, channel="hoo") == [] and len(deliveries(daemon, channel="hook")) == 5

    daemon.http.post(f"/v1/deliveries/{failed[0]['id']}/retry")
    receiver.next().refuse(200)
    wait_until(lambda: len(deliveries(daemon, state="sent")) == 4)
    assert deliveries(daemon, state="failed", replaced=False) == failed[1:]
    replacements = [one["replaced_by"] for one in deliveries(daemon, state="failed")]
    assert replacements == [deliveries(daemon, state="sent")[0]["id"], None]


def test_a_tenants_own_model_fails_until_a_success_on_any_node_or_an_edit(start, model, redis):
    a, b = (start(ACME | {"store.url": redis.url}, name) for name in "ab")
    terms = {"may_define": ["agents", "models", "mcp"], "hosts": [model.url.split("/")[2]]}
    a.http.put("/v1/tenants/cora", json=terms).raise_for_status()
    key = a.http.post("/v1/tenants/cora/keys", json={}).json()["key"]
    cora, own = b.client(key), {"base_url": model.url, "model": "small", "api_key": SECRET}
    cora.put("/v1/config/models/own", json=own).raise_for_status()
    cora.put("/v1/config/agents/poet", json={"model": "own"}).raise_for_status()

    def failure(path="models/own"):
        return cora.get(f"/v1/config/{path}").json()["failure"]

    def fail():
        model.autopilot = lambda call: call.refuse(401, {"message": f"{SECRET[:9]}... is wrong"})
        a.session(key=key).ask("Go.", agent="poet")
        assert wait_until(failure).endswith(" answered 401 Unauthorized")

    fail()
    expect_affected(b, {"cora": ("failing", {"model": 1, "turns": 1})})
    assert SECRET[:9] not in json.dumps(health(cora))
    model.always_answer()
    b.session(key=key).ask("Go.")
    wait_until(lambda: not failure())
    expect_affected(b, {})
    fail()
    assert cora.put("/v1/config/models/own", json=own | {"model": "other"}).json()["failure"] is None

    a.http.put("/v1/tenants/cora", json=terms | {"hosts": []}).raise_for_status()
    assert {("model", "own"), ("agent", "poet")} < problems(cora, 3).keys()
    a.http.delete("/v1/tenants/cora").raise_for_status()
    expect_affected(b, {})


def test_a_tenants_own_mcp_server_that_fails_shows_though_its_turns_complete(start, model, receiver):
    terms = {"tenants.acme.may_define": ["agents", "mcp"], "tenants.acme.hosts": [receiver.url.split("/")[2]]}
    daemon = start(ACME | terms)
    acme, server = daemon.client("acme-key"), {"url": receiver.url, "headers": {"x-key": SECRET}}
    acme.put("/v1/config/mcp/crm", json=server).raise_for_status()
    acme.put("/v1/config/agents/seller", json={"model": "main", "tools": ["mcp:crm"]}).raise_for_status()
    model.always_answer()
    receiver.autopilot = lambda call: call.refuse(403, {"code": -1, "message": f"not {SECRET}"})
    assert daemon.session(key="acme-key").ask("Go.", agent="seller")["status"] == "completed"
    cause = problems(acme, 1)["mcp", "crm"]["cause"]
    assert "403" in cause and SECRET not in cause
    assert acme.get("/v1/config/mcp").json()["mcp"][0]["failure"] == cause


def test_a_bot_that_listens_but_cannot_send_is_not_connected(start, model):
    with Telegram() as telegram:
        daemon = start(
            ACME
            | {"tenants.acme.may_define": ["channels"], "tenants.acme.hosts": [telegram.url.split("/")[2]]}
        )
        acme = daemon.client("acme-key")
        acme.put("/v1/config/channels/bot", json=telegram.settings).raise_for_status()
        wait_until(lambda: telegram.connected)
        telegram.fail("server_error", times=2)
        telegram.say(chat := telegram.direct(telegram.alice), telegram.alice, "Let me in.")
        found = problems(acme, 3)
        assert found["delivery", "bot"]["to"] == chat.id and found["pairing", "bot"]["severity"] == "waiting"
        [channel] = acme.get("/v1/channels").json()["channels"]
        assert channel["state"] == "failing" and "cannot send" in channel["detail"]
        assert acme.get("/v1/config/channels/bot").json()["failure"] == channel["detail"]

        assert list(problems(acme, 1)) == [("pairing", "bot")]
        expect_affected(daemon, {})
        telegram.revoke()
        expect_affected(daemon, {"acme": ("failing", {"channel": 1})})
