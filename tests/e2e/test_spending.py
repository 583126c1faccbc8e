"""Costs, budgets and the usage report."""

import csv
import io
import json

import pytest

from tests.support.daemon import wait_until
from tests.support.speech import transcriber, wav

# The stand-in's call has 8 fresh tokens, 32 cached and 7 of output, so it costs a dollar.
PRICE = {
    "models.main.price.input": 50_000,
    "models.main.price.cached_input": 10_000,
    "models.main.price.output": 40_000,
}
ACME = {"tenants.acme.keys": ["acme-key"]}


def report(daemon, key="acme-key", **query):
    return daemon.client(key).get("/v1/usage", params=query).raise_for_status().json()


def costs(daemon, by):
    return {row[by]: row.get("cost") for row in report(daemon, by=by)["usage"]}


def warnings(daemon):
    feed = daemon.client("acme-key").get("/v1/events").json()["events"]
    return [(one["name"], one.get("sender"), one["used"]) for one in feed if one["type"] == "budget.warned"]


def test_budgets_hold_warn_once_and_read_the_same_through_any_node(
    start, store_url, model, tmp_path, daemons
):
    model.always_answer()
    limits = {"tenants.acme.sender_spend_per_day": 2, "tenants.acme.spend_per_month": 5}
    first = start(settings := {"store.url": store_url} | ACME | PRICE | limits)
    second = first if store_url.startswith("sqlite") else start(settings, "b")
    senders = enumerate(["ada", "ada", "ada", "=bob()", "cy", None, "dee"])
    endings = [
        (first, second)[n % 2].session(f"s{n}", "acme-key").ask("go", sender=who) for n, who in senders
    ]
    assert [ending["usage"].get("cost") for ending in endings] == [1, 1, None, 1, 1, 1, None]
    assert "this sender has reached sender_spend_per_day" in endings[2]["notice"]
    assert "the tenant has reached spend_per_month" in endings[6]["notice"]
    wait_until(lambda: len(warnings(second)) >= 2)

    by_sender = report(first, by="sender")
    assert by_sender == report(second, by="sender")
    assert costs(first, "sender") == {"=bob()": 1, "ada": 2, "cy": 1, "dee": None}
    assert (costs(first, "agent"), costs(first, "model")) == ({"default": 5}, {"main": 5})
    [day] = by_sender["days"]
    assert (day["cost"], day["turns"], day["endings"]) == (5, 7, {"answered": 5, "budget_exhausted": 2})
    assert by_sender["limits"]["spend_per_month"]["used"] == 5
    assert report(first, sender="ada")["limits"]["sender_spend_per_day"]["used"] == 2
    page = report(first, by="sender", limit=3)
    assert page["usage"] + report(second, by="sender", after=page["next"])["usage"] == by_sender["usage"]
    text = second.client("acme-key").get("/v1/usage?by=sender", headers={"accept": "text/csv"}).text
    rows = [(row["sender"], row["cost"], row["answered"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows[0] == ("'=bob()", "1.000000000", "1") and rows[3:] == [("dee", "", "0")]
    assert sorted(one[:2] for one in warnings(first)) == [
        ("sender_spend_per_day", "ada"),
        ("spend_per_month", None),
    ]

    assert first.command("backup", tmp_path / "backup.gz").returncode == 0
    restored = daemons(settings | {"store.url": f"sqlite:///{tmp_path}/new.db"}, "c")
    assert restored.command("restore", tmp_path / "backup.gz").returncode == 0
    assert report(restored.start(), by="sender") == by_sender and warnings(restored) == warnings(first)

    exported = map(json.loads, first.client("acme-key").get("/v1/export?sender=ada").text.splitlines())
    assert [line["cost"] for line in exported if line["type"] == "sender_usage"] == [2]
    assert second.client("acme-key").delete("/v1/senders/ada").json()["erased"]
    assert "ada" not in costs(first, "sender") and report(first)["days"] == [day]
    assert [name for name, *_ in warnings(first)] == ["spend_per_month"]


def test_a_warning_is_repeated_only_for_a_new_limit(start, model):
    model.always_answer()
    daemon = start(ACME | PRICE | {"tenants.acme.tokens_per_day": 58})
    daemon.session("a", "acme-key").ask("go")
    assert wait_until(lambda: warnings(daemon)) == [("tokens_per_day", None, 47)]
    daemon.reload({"tenants.acme.spend_per_day": 2.5})
    daemon.session("b", "acme-key").ask("go")
    wait_until(lambda: ("spend_per_day", None, 2) in warnings(daemon))
    daemon.reload({"tenants.acme.spend_per_day": 3, "tenants.acme.tokens_per_day": 1000})
    daemon.session("c", "acme-key").ask("go")
    wait_until(lambda: ("spend_per_day", None, 3) in warnings(daemon))
    assert len(warnings(daemon)) == 3


def test_failed_attempts_delegates_and_jobs_count_once_for_their_sender(start, model):
    daemon = start(ACME | PRICE | {"agents.default.tools": ["delegate", "schedule"]})
    session = daemon.session(key="acme-key")
    session.send("go", sender="ada")
    model.next().frames({"error": {"message": "overloaded"}, "usage": {"prompt_tokens": 10}}).end()
    model.next().use(
        ("delegate", {"task": "help"}), ("schedule", {"action": "add", "prompt": "later", "after": "1s"})
    )
    model.next().answer()
    model.next().answer()
    assert session.ending()["usage"]["cost"] == 3.5
    daemon.reload({"models.main.price.output": 0})
    model.next().answer()
    assert session.ending(2)["usage"]["cost"] == 0.72
    assert costs(daemon, "sender") == {"ada": 4.22} and costs(daemon, "model") == {"main": 4.22}


def test_a_stopped_call_is_estimated_and_a_takeover_counts_nothing_twice(start, model, store_url):
    daemon = start(ACME | PRICE | {"store.url": store_url, "store.lease_ttl": 0.5})
    session = daemon.session(key="acme-key")
    session.send("go", sender="ada")
    model.next().use("anything")
    model.next()
    daemon.kill()
    session = daemon.start().session(key="acme-key")
    model.next()
    session.stop()
    usage = session.ending()["usage"]
    assert usage["estimated"] and usage["cost"] == pytest.approx(1 + (usage["input"] - 40) * 0.05)
    [row] = report(daemon, by="sender")["usage"]
    assert (row["cost"], row["endings"]) == (usage["cost"], {"user_stop": 1})


def test_a_recording_is_priced_by_the_minute_for_its_sender(start, model, receiver):
    model.always_answer()
    receiver.autopilot = lambda call: call.hear("Hello.")
    daemon = start(ACME | PRICE | transcriber(receiver) | {"models.speech.price.audio_minute": 0.6})
    daemon.session(key="acme-key").ask(None, files=[daemon.upload("note", wav(3), "acme-key")], sender="ada")
    assert costs(daemon, "model") == {"main": 1, "speech": 0.03} and costs(daemon, "sender") == {"ada": 1.03}


def test_one_senders_rate_costs_the_others_nothing(start, model):
    model.always_answer()
    daemon = start(
        ACME | {"tenants.acme.sender_messages_per_minute": 1, "tenants.acme.messages_per_minute": 2}
    )
    token = daemon.client("acme-key").post("/v1/tokens", json={"sender": "ada"}).json()["token"]
    daemon.session("a", "acme-key").send("one", sender="ada")
    refusal = daemon.session("b", token).request("POST", "/messages", text="two")
    assert refusal.status_code == 429 and 1 <= int(refusal.headers["retry-after"]) <= 60
    assert "sender_messages_per_minute" in refusal.text
    assert "cost" not in daemon.session("c", "acme-key").ask("three", sender="bob")["usage"]


def test_a_spending_limit_needs_prices(start, model):
    model.always_answer()
    other = {"models.other.base_url": model.url, "models.other.model": "m", "agents.free.model": "other"}
    daemon = start(PRICE | other)
    refusal = daemon.http.put("/v1/tenants/t", json={"agents": ["free"], "spend_per_day": 1})
    assert refusal.status_code == 400 and "models.other.price" in refusal.text
    assert daemon.command("tenants", "set", "t", "--spend-per-day", "2.50").returncode == 0
    key = daemon.http.post("/v1/tenants/t/keys").json()["key"]
    daemon.session("a", key).ask("go", sender="ada")
    shown = daemon.command("usage", "--tenant", "t", "--by", "sender").stdout
    assert "ada" in shown and "spend_per_day: $2.5000, of which $1.0000 is used" in shown
    assert json.loads(daemon.command("usage", "--tenant", "t", "--json").stdout)["usage"][0]["cost"] == 1

    daemon.reload({"agents.default.model": "other"})
    ending = daemon.session("b", key).ask("go")
    assert "the price of 'other' is not known" in ending["notice"] and len(model.calls) == 1
    daemon.reload({"tenants.default.spend_per_month": 9}, "config.rejected")
    assert "tenants.default.spend_per_month" in daemon.log("config.rejected")[0]["cause"]


def test_a_tenants_own_model_needs_a_price_too_and_is_no_label(daemon, model):
    model.always_answer()
    daemon.http.put(
        "/v1/tenants/t", json={"may_define": ["models", "agents"], "hosts": [model.url.split("/")[2]]}
    )
    tenant = daemon.client(key := daemon.http.post("/v1/tenants/t/keys").json()["key"])
    own, limit = {"base_url": model.url, "model": "m"}, {"agents": [], "spend_per_day": 5}
    tenant.put("/v1/config/models/homemade", json=own).raise_for_status()
    tenant.put("/v1/config/agents/poet", json={"model": "homemade"}).raise_for_status()
    assert "'homemade', whose price is not known" in daemon.http.put("/v1/tenants/t", json=limit).text
    tenant.put("/v1/config/models/homemade", json=own | {"price": {"input": 1000, "output": 0}})
    daemon.http.put("/v1/tenants/t", json=limit).raise_for_status()
    refusal = tenant.put("/v1/config/models/homemade", json=own)
    assert refusal.status_code == 400 and "spend_per_day" in refusal.text
    assert daemon.session("s", key).ask("go", agent="poet")["usage"]["cost"] == 0.04
    metrics = daemon.http.get("/metrics").text
    assert 'model="(tenants)"' in metrics and "homemade" not in metrics
