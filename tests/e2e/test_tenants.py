"""Isolation, keys and limits, on both stores."""

import json

import pytest

from tests.support.daemon import Live, wait_until

OPEN = ("/healthz", "/readyz", "/openapi.json")
TWO = {"tenants.acme.keys": ["acme-key"], "tenants.bolt.keys": ["bolt-key"]}


@pytest.fixture
def nodes(start, store_url):
    """Two ways in. SQLite serves one node, so there both lead to it."""

    def start_nodes(settings):
        first = start(settings := {"store.url": store_url} | TWO | settings)
        return [first, first if store_url.startswith("sqlite") else start(settings, "b")]

    return start_nodes


def open_feed(client, after=0):
    request = client.build_request(
        "GET", f"/v1/events?after={after}", headers={"accept": "text/event-stream"}
    )
    return Live(client.send(request, stream=True))


def test_no_route_shows_or_changes_another_tenants_things(start, model, store_url):
    settings = {
        "store.url": store_url,
        "agents.default.tools": ["files"],
        "agents.default.approval": "always",
    }
    settings |= {f"tenants.{name}.may_define": ["agents"] for name in ("acme", "bolt")}
    daemon = start(TWO | settings)
    definition = {"extends": "default", "system": "private"}
    definition = daemon.client("acme-key").put("/v1/config/agents/private", json=definition).json()
    theirs = daemon.session("private", "acme-key")
    theirs.send("private words", id="private", sender="private")
    model.next().use("read_file", path="private")
    request = theirs.wait_for("approval.requested")
    job = {"schedule": {"every": "9d"}, "prompt": "private"}
    job["trigger"] = {"scheme": "github", "secret": "a private secret"}
    job = daemon.client("acme-key").put("/v1/jobs/private", json=job).raise_for_status().json()
    before = theirs.get(), theirs.events()
    model.always_answer()

    names = {
        "session": "private",
        "message": "private",
        "tenant": "acme",
        "kind": "agents",
        **request,
        "name": "private",
    }
    bodies = {"approvals": {"approve": True}, "messages": {"text": "mine"}}
    paths = daemon.http.get("/openapi.json").json()["paths"]
    # What makes the intruder's own session of that name goes last.
    operations = sorted(
        ((method, path) for path in paths for method in paths[path] if path not in OPEN),
        key=lambda operation: operation[0] == "put" or operation[1].endswith("/messages"),
    )
    for method, path in operations:
        url = path.format_map(
            {name: names.get(name, "private") for name in path.replace("}", "{").split("{")}
        )
        body = next((body for word, body in bodies.items() if f"/{word}" in path), {})
        assert daemon.client("none").request(method, url, json=body).status_code == 401, path
        response = daemon.client("bolt-key").request(method, url, json=body)
        creates = method == "put" or path.endswith("/messages")
        if path.startswith(("/v1/tenants", "/v1/health/tenants", "/metrics")):
            assert response.status_code == 403, path
        elif path.startswith("/hooks/"):
            assert response.status_code == 401, path
        elif path.startswith("/v1/senders/"):  # The intruder's own person of that id has nothing.
            assert response.status_code == 404 or response.json()["sessions"] == 0, path
        elif path == "/v1/grants":  # It names the model that both tenants were given.
            assert "private" not in response.text
        elif "{" in path and not creates and path != "/v1/config/{kind}":
            assert response.status_code in (400, 404), path
        elif not creates:
            assert "private" not in response.text and "main" not in response.text, path
    assert (theirs.get(), theirs.events()) == before
    assert daemon.client("acme-key").get("/v1/jobs/private").json() == job
    assert daemon.client("acme-key").get("/v1/config/agents").json() == {"agents": [definition]}
    daemon.session("private", "bolt-key").ending()
    assert model.calls[-1].texts("user") == ["mine"]


def test_a_tenant_uses_only_its_own_agents_even_through_a_delegate(start, model):
    daemon = start(TWO | {"agents.default.tools": ["delegate"], "agents.internal.model": "main"})
    session = daemon.session(key="acme-key")
    assert session.request("POST", "/messages", text="x", agent="internal").status_code == 403
    assert session.request("PUT", agent="internal").status_code == 403
    assert "internal" not in daemon.client("acme-key").get("/v1/models").text
    session.send("go")
    model.next().use("delegate", task="t", agent="internal")
    assert "no agent" in model.next().texts("tool")[0]


def test_an_unsandboxed_shell_must_be_given_to_a_tenant_in_so_many_words(daemons):
    shell = {"agents.default.tools": ["shell"]}
    assert "sandbox" in daemons(TWO | shell).command("check").stderr
    assert daemons(TWO | shell | {"agents.default.sandbox": "none"}).command("check").returncode == 0
    assert "sandbox" in daemons(shell).start().http.put("/v1/tenants/new", json={}).json()["error"]["message"]


def test_keys_overlap_are_hashed_and_are_revoked_everywhere(nodes, tmp_path):
    first, second = nodes({})
    assert (
        first.command(
            "tenants", "set", "cora", "--tokens-per-day", 5, env={"TURNKEEPER_URL": first.url}
        ).returncode
        == 0
    )
    old, new = (first.http.post("/v1/tenants/cora/keys").json() for _ in range(2))
    streams = [second.session(key=old["key"]).live(), open_feed(second.client(old["key"]))]
    assert [stream.response.status_code for stream in streams] == [200, 200]
    first.http.delete(f"/v1/tenants/cora/keys/{old['id']}").raise_for_status()
    assert [list(stream.events) for stream in streams] == [[], []]
    assert [second.client(key["key"]).get("/v1/sessions").status_code for key in (old, new)] == [401, 200]
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and new["key"].encode() in file.read_bytes()
    ]
    assert first.http.put("/v1/tenants/acme", json={}).status_code == 409


def test_tenants_are_found_by_a_part_of_their_name(start):
    daemon = start({f"tenants.{name}.keys": [] for name in ("z-shop", "Shop", "acme", "a-SHOP-2")})

    def find(**query):
        page = daemon.http.get("/v1/tenants", params=query).json()
        return [tenant["id"] for tenant in page["tenants"]], page["next"], page["total"]

    assert find(search="sHop", limit=2) == (["Shop", "a-SHOP-2"], "a-SHOP-2", 3)
    assert find(search="sHop", limit=1, after="a-SHOP-2") == (["z-shop"], None, 3)
    assert find(search=".*") == ([], None, 0) and find()[2] == 5
    daemon.http.put("/v1/tenants/b-shop", json={}).raise_for_status()
    assert find(after="acme", limit=1) == (["b-shop"], "b-shop", 6)


def test_erasing_a_tenant_erases_all_that_is_its_own(start, model, store_url, tmp_path):
    daemon = start(
        {"store.url": store_url, "agents.default.tools": ["files"], "agents.default.workspace": "work"}
    )

    def make():
        daemon.http.post("/v1/tenants", json={"id": "cora"}).raise_for_status()
        return daemon.http.post("/v1/tenants/cora/keys").json()["key"]

    daemon.session(key=(old := make())).send("go")
    model.next().use("write_file", path="a", content="x")
    call = model.next()
    assert daemon.http.delete("/v1/tenants/cora").json() == {"erased": True}
    call.wait_until_abandoned()
    assert daemon.client(old).get("/v1/sessions").status_code == 401 and not list(
        tmp_path.glob("work/**/cora")
    )
    client = daemon.client(make())
    assert [client.get(f"/v1/{path}").json()[path] for path in ("sessions", "events", "usage")] == [
        [],
        [],
        [],
    ]


def test_the_limit_on_running_turns_holds_across_nodes_and_lets_delegates_run(nodes, model):
    first, second = nodes({"tenants.acme.max_running_turns": 1, "agents.default.tools": ["delegate"]})
    first.session("x", "acme-key").send("first")
    model.next().use("delegate", task="child")
    child = model.next()
    second.session("y", "acme-key").send("second")
    second.session("z", "bolt-key").send("neighbour")
    assert (
        model.next().texts("user") == ["neighbour"]
        and second.session("y", "acme-key").get()["state"] == "waiting"
    )
    child.answer()
    one = model.next()
    second.session("w", "bolt-key").send("neighbour")
    assert model.next().texts("user") == ["neighbour"]
    one.answer()
    assert sorted(one.texts("user") + model.next().texts("user")) == ["first", "second"]


def test_the_message_rate_holds_across_nodes_but_never_for_a_stop(nodes):
    first, second = (node.session(key="acme-key") for node in nodes({"tenants.acme.messages_per_minute": 2}))
    first.send("one", id="m")
    second.send("two")
    refusal = first.request("POST", "/messages", text="three")
    assert refusal.status_code == 429 and 1 <= int(refusal.headers["retry-after"]) <= 60
    second.send("one", id="m")
    second.stop()


def test_the_budget_is_checked_before_every_call_and_usage_outlives_the_session(nodes, model):
    first, second = nodes({"tenants.acme.tokens_per_day": 100})
    model.autopilot = lambda call: call.use("anything")
    assert (
        first.session(key="acme-key").ask("go")["exit_reason"] == "budget_exhausted" and len(model.calls) == 3
    )
    first.session(key="acme-key").request("DELETE")
    assert (
        second.session(key="acme-key").ask("go")["exit_reason"] == "budget_exhausted"
        and len(model.calls) == 3
    )
    [usage] = second.client("acme-key").get("/v1/usage").json()["usage"]
    assert [usage[key] for key in ("model", "input", "cached_input", "output")] == ["main", 120, 96, 21]


def test_a_backlog_does_not_hide_another_tenants_work(start, model, store_url):
    daemon = start(TWO | {"store.url": store_url, "server.max_running_turns": 1})
    flood = daemon.client("acme-key")
    for number in range(20):
        flood.post(f"/v1/sessions/s{number % 5}/messages", json={"text": "flood", "mode": "queue"})
    call = model.next()
    daemon.session(key="bolt-key").send("quiet")
    call.answer()
    assert model.next().texts("user") == ["quiet"]


def test_the_feed_has_every_sessions_endings_and_drops_and_resumes(start, model, store_url):
    daemon = start({"store.url": store_url})
    live = open_feed(daemon.http)
    daemon.session("x").send("go")
    model.next()
    daemon.session("x").send("never", "queue")
    daemon.session("x").stop()
    seen = live.until("turn.ended")
    model.always_answer("private")
    daemon.session("y").ask("go")
    assert [(event["type"], event["session"]) for event in seen] == [
        ("message.dropped", "x"),
        ("turn.ended", "x"),
    ]
    page = daemon.http.get(f"/v1/events?after={seen[-1]['cursor']}").json()
    assert (
        page["events"]
        == live.until("turn.ended")
        == open_feed(daemon.http, seen[-1]["cursor"]).until("turn.ended")
    )
    daemon.session("y").request("DELETE")
    wait_until(lambda: "private" not in json.dumps(daemon.http.get("/v1/events").json()))
    assert daemon.http.get("/v1/events?after=99").status_code == 410
