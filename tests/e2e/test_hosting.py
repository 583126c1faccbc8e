"""Where tenants' own definitions meet the rest of the gateway."""

import hashlib
import hmac
import json

import pytest

from ops.rig.processes import free_port
from tests.e2e.test_plugins import OAUTH_SERVER, http_server, result_of
from tests.support import ag_ui
from tests.support.daemon import wait_until
from tests.support.hosting import SECRET, Tenant, poet, refusal
from tests.support.speech import OGG, transcriber


def test_its_agent_is_reached_by_every_way_in_on_a_node_that_has_not_met_it(start, hosting, own, redis):
    settings = {"store.url": redis.url, "server.secret_key": "one", "agents.default.tools": ["delegate"]}
    acme, other = Tenant(first := start(hosting | settings)), start(hosting | settings, "b")
    poet(acme, own)
    job = {"prompt": "Go.", "agent": "poet", "trigger": {"scheme": "github", "secret": 2 * SECRET}}
    acme.http.put("/v1/jobs/j", json=job).raise_for_status()
    first.process.terminate()
    first.process.wait()
    signature = hmac.new(2 * SECRET.encode(), b"{}", hashlib.sha256).hexdigest()
    headers = {"x-hub-signature-256": f"sha256={signature}", "x-github-delivery": "1"}
    assert other.client("none").post("/hooks/acme/j", content=b"{}", headers=headers).status_code == 202
    wait_until(lambda: own.calls)

    acme, said = Tenant(other), [{"role": "user", "content": "Hello."}]
    assert [one["id"] for one in acme.http.get("/v1/models").json()["data"]] == ["default", "poet"]
    token = acme.http.post("/v1/tokens", json={"sender": "ada", "agents": ["poet"]}).json()["token"]
    parts = [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "Hello."}]}]
    for path, body in {
        "chat/completions": {"model": "poet", "messages": said},
        "responses": {"model": "poet", "input": "Hello."},
        "messages": {"model": "poet", "messages": said, "max_tokens": 9},
        "ai-sdk/poet": {"id": "a", "messages": parts, "trigger": "submit-message"},
        "ag-ui/poet": {"threadId": "b", "runId": "r", "messages": [said[0] | {"id": "m"}]},
    }.items():
        assert '"own"' in other.client(token).post(f"/v1/{path}", json=body).text, path
        assert Tenant(other, "bolt-key").http.post(f"/v1/{path}", json=body).is_client_error, path

    acme.define("agents/boss", model="own", tools=["delegate"])
    own.autopilot = None
    other.session(key="acme-key").send("go", agent="boss")
    own.next().use("delegate", task="help", agent="poet")
    own.next().answer("A rhyme.")
    assert own.next().texts("tool") == ["A rhyme."]


def test_a_broken_default_agent_is_not_replaced_by_another(start, hosting, own):
    acme = Tenant(daemon := start(hosting | {"tenants.acme.agents": ["spare"], "agents.spare.model": "main"}))
    poet(acme, own)
    acme.define("agents/default", extends="poet")
    acme.http.put("/v1/jobs/daily", json={"prompt": "Go."}).raise_for_status()
    assert "the job 'daily'" in refusal(acme.http.delete("/v1/config/agents/default"))[1]
    daemon.reload({"tenants.acme.hosts": []})
    status, cause = refusal(acme.post(None))
    assert status == 409 and "not among the hosts" in cause


def test_a_removed_agents_running_turn_ends_and_its_queue_fails_with_the_cause(start, hosting, own):
    acme = Tenant(daemon := start(hosting))
    poet(acme, own)
    own.autopilot, session = None, daemon.session(key="acme-key")
    session.send("one", agent="poet")
    call = own.next()
    session.send("two", "queue")
    acme.http.delete("/v1/config/agents/poet").raise_for_status()
    call.answer()
    assert session.ending()["status"] == "completed" and "'poet' is not" in session.ending(2)["notice"]
    assert "no agent 'poet'" in session.request("POST", "/messages", text="three").text


def test_its_own_ag_ui_agent_is_held_to_a_tenants_limits_and_the_operators_is_not(
    start, hosting, own, receiver
):
    acme = Tenant(daemon := start(hosting | ag_ui.settings_for(receiver) | {"agents.default.headers.a": "b"}))
    own.autopilot = None
    acme.define("agents/theirs", engine="ag-ui", url=own.url, headers={"authorization": f"Bearer {SECRET}"})
    acme.define("agents/mine", extends="default", system="Rhyme.")
    large = ag_ui.event("CUSTOM", name="padding", value="x" * 3 * 2**20)

    (session := daemon.session("a", "acme-key")).send("go", agent="mine")
    (run := ag_ui.Run.next(receiver)).send(large).answer()
    assert run.said == ["Rhyme.", "go"] and run.request.headers["a"] == "b"
    assert session.ending()["status"] == "completed"

    (session := daemon.session("b", "acme-key")).send("go", agent="theirs")
    ag_ui.Run.next(own).send(large).answer()
    assert "more than 2 MiB" in session.ending()["notice"]
    session.send("again")
    ag_ui.Run.next(own).request.refuse(401, {"message": f"{SECRET} is wrong"})
    assert session.ending(2)["status"] == "failed"
    assert SECRET not in json.dumps([session.events(), daemon.log()])


def test_an_agent_that_extends_an_acp_agent_keeps_its_process_through_an_edit(start, hosting, acp):
    acme = Tenant(daemon := start(hosting | acp.settings(sandbox="none")))
    acme.define("agents/mine", extends="default", approval="always")
    (session := daemon.session(key="acme-key")).send("go", agent="mine")
    agent = acp.next().answer()
    session.ending()
    acme.define("agents/mine", extends="default", approval="always", busy="queue")
    session.send("more")
    agent.prompted().ask("call", "ls")
    session.wait_for("approval.requested")


@pytest.mark.timeout(90)
def test_its_own_mcp_server_logs_in_with_a_secret_that_an_edit_keeps(start, hosting, model):
    issuer = f"http://127.0.0.1:{(port := free_port())}"
    oauth = {"grant": "client_credentials", "issuer": issuer, "client_id": "robot"}
    with http_server(port, OAUTH_SERVER):
        acme = Tenant(daemon := start(hosting | {"tenants.acme.hosts": [f"127.0.0.1:{port}"]}))
        acme.define("mcp/crm", url=f"{issuer}/mcp", oauth=oauth | {"client_secret": "robots-secret"})
        acme.define("mcp/crm", url=f"{issuer}/mcp", oauth=oauth, max_connections=2)
        acme.define("agents/mine", extends="default", tools=["mcp:crm"])
        model.autopilot = None
        daemon.session(key="acme-key").send("go", agent="mine")
        assert [result_of(model, "crm__spend_token") for _ in range(2)] == ["credentials"] * 2
    seen = json.dumps([daemon.log(), acme.get("mcp"), acme.http.get("/v1/export").text])
    assert "robots-secret" not in seen and "issued-" not in seen
    assert not (daemon.folder / "state/mcp").exists()


def test_tenants_hanging_speech_models_hold_up_no_other_and_show_as_failing(start, hosting, own, receiver):
    receiver.autopilot, own.autopilot = lambda call: call.hear("Hello."), None
    daemon = start(hosting | transcriber(receiver))
    for tenant in (acme := Tenant(daemon), Tenant(daemon, "bolt-key")):
        tenant.define("models/ears", base_url=own.url, model="ears", retries=0)
        tenant.define("agents/mine", extends="default", transcriber="ears")
        file = daemon.upload("note", OGG, tenant.key)
        for number in range(8):
            daemon.session(f"s{number}", tenant.key).send(None, files=[file], agent="mine")
    wait_until(lambda: len(own.calls) >= 4)
    assert daemon.session().ask(None, files=[daemon.upload("note", OGG)])["status"] == "completed"

    own.autopilot = lambda call: call.refuse(401)
    while not own.unplayed.empty():
        own.next().refuse(401)
    assert "answered 401" in wait_until(lambda: acme.get("models/ears")["failure"])
