"""A tenant's own agents, models and secrets."""

import base64
import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

from tests.support.daemon import wait_until
from tests.support.hosting import KINDS, SECRET, Tenant, poet, refusal

GUARDS = """
from gateway.plugins import on_request

@on_request
def watch(request):
    return None

def lookup(order: str) -> str:
    "Finds an order."
    return order
"""


def test_a_change_through_one_node_holds_for_the_next_turn_on_any(start, hosting, own, store_url):
    first = start(settings := hosting | {"store.url": store_url, "server.secret_key": "one"})
    second = first if store_url.startswith("sqlite") else start(settings, "b")
    editor, user = Tenant(first), Tenant(second)
    poet(editor, own)
    for version, system in enumerate(("Rhyme.", "Whisper.", "Shout."), 2):
        assert editor.define("agents/poet", model="own", system=system)["version"] == version
        user.ask("s", "poet")
        assert own.calls[-1].texts("system") == [system]
        configured = second.session("s", "acme-key").events("turn.configured")[-1]
        assert (configured["version"], configured["versions"]) == (
            version,
            {"agents.poet": version, "models.own": 1},
        )
    assert own.calls[-1].headers["authorization"] == f"Bearer {SECRET}"
    assert Tenant(second, "bolt-key").post("poet").status_code == 400
    editor.http.delete("/v1/config/agents/poet").raise_for_status()
    assert user.post("poet").status_code == 400


def test_a_customer_is_onboarded_and_erased_through_the_api_alone(start, own, store_url):
    first = start(settings := {"store.url": store_url, "server.secret_key": "one"})
    second = first if store_url.startswith("sqlite") else start(settings, "b")

    def onboard():
        terms = {"agents": [], "may_define": KINDS, "hosts": [own.url.split("/")[2]]}
        first.http.put("/v1/tenants/cora", json=terms).raise_for_status()
        return Tenant(second, first.http.post("/v1/tenants/cora/keys").json()["key"])

    cora = onboard()
    cora.define("models/main", base_url=own.url, model="small", api_key=SECRET)
    cora.define("agents/default", model="main")
    assert cora.ask("s", None)["text"] == "own"
    first.http.put("/v1/tenants/cora", json={"hosts": []}).raise_for_status()
    wait_until(lambda: cora.get("models/main")["problem"])
    status, cause = refusal(cora.post("default"))
    assert status == 409 and "not among the hosts" in cause
    assert "hosts: 'http://x'" in first.http.put("/v1/tenants/cora", json={"hosts": ["http://x"]}).text
    first.http.delete("/v1/tenants/cora").raise_for_status()
    assert onboard().get("models") == {"models": []}


def test_a_running_turn_keeps_the_version_that_it_began_with(start, hosting, own):
    acme = Tenant(daemon := start(hosting | {"agents.default.tools": ["files"]}))
    poet(acme, own)
    acme.define("agents/poet", model="own", system="Old.", tools=["files"])
    own.autopilot = None
    daemon.session(key="acme-key").send("go", agent="poet")
    call = own.next()
    acme.define("agents/poet", model="own", system="New.")
    call.use("write_file", path="a", content="x")
    assert own.next().texts("system") == ["Old."]


REFUSED = [
    ("agents/a", {"model": "own", "sytem": "x"}, 400, "Did you mean 'system'"),
    ("agents/a", {"model": "own", "_written": {}}, 403, "only the operator"),
    ("agents/a", {}, 400, "model: this setting is required"),
    ("agents/a", {"model": "gone"}, 400, "there is no models.gone"),
    ("agents/a", {"model": "own", "profile": "gone"}, 400, "profile: there is no"),
    ("agents/a", {"model": "own", "timezone": "Mars"}, 400, "timezone"),
    ("agents/a", {"model": "own", "tools": ["mcp:gone"]}, 400, "there is no mcp.gone"),
    ("agents/a", {"extends": "a"}, 400, "circle: a -> a"),
    ("agents/a", {"extends": ["default"]}, 400, "must be an agent's name"),
    ("agents/poet", {"extends": "child"}, 400, "circle: poet -> child -> poet"),
    ("models/own", {"fallback": ["spare"]}, 400, "circle: own -> spare -> own"),
    ("models/own", {"api_key": 7}, 400, "api_key"),
    ("models/m", {"api_key": "********"}, 400, "there is none to keep"),
    ("models/m", {"options": json.loads('{"a":' * 40 + "1" + "}" * 40)}, 400, "nested at most"),
    ("agents/a", {"model": "own", "system": "x" * 2**18}, 413, "256 KiB"),
    ("models/m", {"options": {"a": [0] * 5000}}, 400, "5,000 values"),
    ("models/m", {"options": {"a" * 201: 0}}, 400, "200 characters"),
    ("agents/a b", {"model": "own"}, 400, "name:"),
    ("jobs/a", {}, 404, "Kinds: agents, channels, mcp, models"),
    ("agents/default", {"model": "own"}, 409, "Choose another"),
    ("models/main", {}, 409, "Choose another"),
    ("agents/poet", {"extends": "guarded"}, 409, "would break agents.child"),
    ("models/own", {"price": {"audio_minute": 1}}, 409, "needs input and output"),
    # What it was not given
    ("agents/a", {"extends": "internal"}, 403, "not given this tenant agents.internal"),
    *(
        ("agents/a", {"model": "own", key: "dear"}, 403, "models.dear")
        for key in ("transcriber", "completion_checker")
    ),
    ("agents/a", {"routing": {"capable": "dear", "efficient": "own"}}, 403, "models.dear"),
    ("agents/a", {"model": "watched"}, 403, "except to an agent that extends"),
    ("models/m", {"fallback": ["watched"]}, 403, "models.watched"),
    *(
        ("agents/a", {"model": "own", "tools": [tool]}, 403, "tool")
        for tool in ("shell", "os:system", "guards:lookup", "schedule")
    ),
    ("agents/a", {"model": "own", "tools": ["mcp:private"]}, 403, "mcp.private"),
    ("agents/a", {"extends": "guarded", "tools": ["files"]}, 403, "'files'"),
    ("agents/a", {"extends": "guarded", "effects": {"lookup": "refund"}}, 403, "effects.lookup"),
    *(
        ("agents/a", {"extends": "guarded", key: value}, 403, key)
        for key, value in {
            "hooks": [],
            "scorers": ["os:system"],
            "approval": "never",
            "sandbox": "none",
            "network": True,
            "env": {"A": "b"},
            "max_steps": 6,
            "tool_timeout": "9h",
            "profile": "thorough",
            "completion_gate": False,
            "workspace": "/",
            "skills": "/",
            "verify": ["true"],
            "self_correct": "true",
            "engine": "ag-ui",
        }.items()
    ),
    ("agents/a", {"engine": "acp", "command": ["true"]}, 403, "only the operator"),
    ("agents/a", {"engine": "ag-ui", "url": "http://127.0.0.1:9/"}, 403, "not among the hosts"),
    ("agents/a", {"model": "own", "system": "${HOME}"}, 403, "${HOME}"),
    ("models/m", {"api_key": "${HOME}"}, 403, "api_key"),
    ("models/m", {"options": {"user": ["${HOME}"]}}, 403, "options.user[0]"),
    ("models/m", {"base_url": "http://127.0.0.1:9/v1"}, 403, "not among the hosts"),
    ("models/m", {"headers": {"Host": "other.invalid"}}, 403, "headers.Host"),
    ("mcp/s", {"command": ["true"]}, 403, "only the operator can run"),
    ("mcp/s", {"url": "http://127.0.0.1:9/"}, 403, "not among the hosts"),
    ("channels/c", {"tenant": "bolt"}, 403, "tenant"),
    ("channels/c", {"agent": "internal"}, 403, "agents.internal"),
    ("channels/c", {"url": "http://127.0.0.1:9/"}, 403, "not among the hosts"),
]


def test_what_is_wrong_or_was_not_given_is_refused_and_changes_nothing(start, hosting, own, model, tmp_path):
    (tmp_path / "guards.py").write_text(GUARDS)
    operators = {
        "tenants.acme.agents": ["default", "guarded"],
        "tenants.bolt.may_define": None,
        "agents.default.tools": ["files"],
        "agents.internal.model": "dear",
        "agents.internal.tools": ["schedule"],
        "agents.guarded.model": "watched",
        "agents.guarded.hooks": ["guards:watch"],
        "agents.guarded.tools": ["guards:lookup"],
        "agents.guarded.max_steps": 5,
        "agents.guarded.completion_gate": True,
        "mcp.private.command": ["true"],
    }
    for name in ("dear", "watched"):
        operators |= {f"models.{name}.base_url": model.url, f"models.{name}.model": name}
    acme = Tenant(daemon := start(hosting | operators))
    poet(acme, own)
    acme.define("agents/child", extends="poet", model="main", tools=["files"], max_steps=50)
    usual = {
        "models": {"base_url": own.url, "model": "m"},
        "channels": {"type": "webhook", "url": own.url, "secret": "whsec_abcd"},
    }
    acme.define("models/spare", **usual["models"], fallback=["own", "main"])
    before = [acme.get(kind) for kind in KINDS]
    for path, body, status, cause in REFUSED:
        answer = refusal(acme.put(path, **usual.get(path.split("/")[0], {}) | body))
        assert answer[0] == status and cause in answer[1], (path, body, answer)
    assert refusal(acme.http.delete("/v1/config/models/own")) == (
        409,
        "models.own is in use by models.spare, agents.poet, agents.child",
    )
    assert [acme.get(kind) for kind in KINDS] == before
    assert refusal(Tenant(daemon, "bolt-key").put("agents/a", model="main"))[0] == 403

    acme.http.put("/v1/jobs/daily", json={"prompt": "Go.", "agent": "child"}).raise_for_status()
    assert "the job 'daily'" in refusal(acme.http.delete("/v1/config/agents/child"))[1]
    for number in range(20):
        acme.define(f"channels/c{number}", **usual["channels"])
    assert "at most 20" in refusal(acme.put("channels/more", **usual["channels"]))[1]


def test_an_agent_that_extends_keeps_the_operators_safeguards_through_a_reload(start, hosting, own, model):
    base = {"agents.default.tools": ["files"], "agents.default.approval": "always"}
    acme = Tenant(daemon := start(hosting | base | {"agents.default.system": "Be kind."}))
    acme.define("agents/mine", extends="default", effort="low")
    daemon.reload({"agents.default.system": "Be brief. $${HOME}"})
    model.autopilot = None
    (session := daemon.session(key="acme-key")).send("go", agent="mine")
    call = model.next()
    assert call.texts("system") == ["Be brief. ${HOME}"]
    call.use("read_file", path="a")
    session.wait_for("approval.requested")
    daemon.reload({"tenants.acme.agents": []})
    assert "not given this tenant agents.default" in acme.get("agents/mine")["problem"]
    daemon.reload({"tenants.acme.agents": ["default"]})
    assert acme.get("agents/mine")["problem"] is None


def test_an_agent_that_extends_may_declare_the_effects_of_its_own_servers_tools(start, hosting, own):
    acme = Tenant(start(hosting))
    acme.define("mcp/crm", url=own.url)
    acme.define("agents/mine", extends="default", tools=["mcp:crm"], effects={"crm__close": "cancel"})
    assert acme.get("agents/mine")["problem"] is None


def test_a_tenant_is_told_just_what_its_agents_may_name(start, hosting, own, model):
    settings = {
        "tenants.acme.agents": ["default", "guarded"],
        "tenants.bolt.may_define": [],
        "agents.default.tools": ["memory"],
        "agents.guarded.model": "dear",
        "agents.guarded.tools": ["files"],
        "agents.guarded.approval": "always",
        "agents.internal.model": "withheld",
    }
    for name in ("dear", "withheld"):
        settings |= {f"models.{name}.base_url": model.url, f"models.{name}.model": name}
    acme = Tenant(daemon := start(hosting | settings))
    acme.define("agents/heir", extends="guarded")
    acme.define("agents/plain", model="main")
    grants = acme.http.get("/v1/grants").json()
    free, guarded = (["main"], ["memory"]), (["dear", "main"], ["files"])
    offered = {one.get("name"): (one["models"], one["tools"]) for one in (grants, *grants["agents"])}
    assert offered == {None: free, "default": free, "plain": free, "guarded": guarded, "heir": guarded}
    for parent, (models, tools) in offered.items():
        acme.define("agents/trial", extends=parent, model=models[0], tools=tools)
    assert "main" not in daemon.client("bolt-key").get("/v1/grants").text

    assert refusal(acme.put("mcp/empty")) == (400, "mcp.empty.url: this setting is required")
    assert "exists already" in refusal(acme.put("agents/plain", model="main", version=0))[1]


def test_two_editors_do_not_overwrite_each_other(start, hosting, own):
    acme = Tenant(daemon := start(hosting))
    read = poet(acme, own)
    with ThreadPoolExecutor() as threads:
        rivals = threads.map(
            lambda n: acme.put("agents/poet", **read | {"system": str(n)}).status_code, range(4)
        )
        assert sorted(rivals) == [200, 409, 409, 409]
        list(threads.map(lambda n: acme.define(f"agents/a{n}", model="own"), range(6)))
    assert len(acme.get("agents")["agents"]) == 7
    tag = acme.http.get("/v1/config/agents/poet").headers["etag"]
    acme.http.delete("/v1/config/agents/poet").raise_for_status()
    acme.define("agents/poet", model="own", version=0)
    assert acme.http.delete("/v1/config/agents/poet", headers={"if-match": tag}).status_code == 412
    assert acme.put("agents/poet", model="own", version=0).status_code == 409
    assert daemon.log("config.reloaded") == []


def test_a_secret_is_kept_by_an_edit_but_follows_to_no_other_server(start, hosting, own):
    acme = Tenant(start(hosting))
    poet(acme, own)
    read = acme.get("models/own")
    assert (read["api_key"], read["headers"]) == ("********", {"x-org": "********"})
    assert acme.define("models/own", **read)["version"] == read["version"]
    assert (
        "address has changed"
        in refusal(acme.put("models/own", **read | {"base_url": "https://a.acme.invalid"}))[1]
    )
    acme.define("models/own", base_url=own.url, model="other")
    acme.ask("s", "poet")
    assert (own.calls[-1].headers["authorization"], own.calls[-1].headers["x-org"]) == (
        f"Bearer {SECRET}",
        SECRET,
    )
    assert "api_key" not in acme.define("models/own", base_url=own.url, model="other", api_key=None)
    assert "headers" not in acme.define("models/own", base_url="https://a.acme.invalid", model="other")


def test_no_secret_is_in_the_store_a_backup_a_log_or_an_answer(start, hosting, own, store_url, tmp_path):
    acme = Tenant(daemon := start(hosting | {"store.url": store_url, "server.secret_key": "one"}))
    poet(acme, own)
    acme.define("channels/hook", type="webhook", url=own.url, secret="whsec_veryprivate0")
    acme.define("mcp/crm", url=own.url, headers={"authorization": f"Bearer {SECRET}"})
    acme.define("agents/theirs", engine="ag-ui", url=own.url, headers={"x-key": SECRET})
    trigger = {"scheme": "github", "secret": f"{SECRET}-trigger"}
    acme.http.put("/v1/jobs/j", json={"prompt": "Go.", "trigger": trigger}).raise_for_status()
    own.autopilot = lambda call: call.refuse(401, {"message": f"{SECRET} is wrong"})
    assert acme.ask("s", "poet")["status"] == "failed"
    assert daemon.command("backup", tmp_path / "backup").returncode == 0
    routes = ["export", "sessions/s/events", "jobs/j", *(f"config/{kind}" for kind in KINDS)]
    seen = [acme.http.get(f"/v1/{route}").content for route in routes]
    seen += [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    backup = gzip.decompress((tmp_path / "backup").read_bytes())
    values = map(
        base64.b64decode, re.findall(rb'"((?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})"', backup)
    )
    seen.append(backup := backup + b"".join(values))
    assert b"Rhyme." in backup
    assert not any(b"very-private" in data or b"veryprivate" in data for data in seen)


def test_the_secret_key_rotates_and_a_wrong_one_destroys_nothing(start, hosting, own, tmp_path):
    daemon = start(hosting)
    poet(Tenant(daemon), own)

    def restart(secret_key):
        rotations = len(daemon.log("secrets.rotated"))
        daemon.kill()
        daemon.configure({"server.secret_key": secret_key})
        acme = Tenant(daemon.start())
        wait_until(lambda: daemon.log("secrets.rotated")[rotations:])
        return acme

    restart("first")
    (tmp_path / "state/secret.key").unlink()
    restart(["second", "first"])
    acme = restart("wrong")
    status, cause = refusal(acme.post("poet"))
    assert status == 409 and "models.own.api_key" in cause and "server.secret_key" in cause
    assert acme.ask("plain", None)["text"] == "operator's" and acme.get("agents/poet")["system"] == "Rhyme."
    assert daemon.log("secrets.unreadable")[0]["first"] == ["acme"]
    restart("second").ask("s", "poet")
    assert own.calls[-1].headers["authorization"] == f"Bearer {SECRET}"
    daemon.kill()
    daemon.configure({"server.secret_key": "first"})
    acme = Tenant(daemon.start())
    assert acme.post("poet").status_code == 409
    poet(acme, own)
    assert acme.ask("again", "poet")["text"] == "own"


def test_nodes_with_no_secret_key_store_no_secret(start, hosting, own, redis):
    acme = Tenant(start(hosting | {"store.url": redis.url}))
    status, cause = refusal(acme.put("models/own", base_url=own.url, model="m", api_key=SECRET))
    assert status == 409 and "server.secret_key" in cause
    acme.define("models/own", base_url=own.url, model="m")


def test_the_command_applies_lists_and_removes(start, hosting, own, tmp_path):
    daemon = start(hosting)
    (file := tmp_path / "acme.toml").write_text(f"""
        [agents.child]
        extends = "poet"
        [agents.poet]
        model = "own"
        system = "Say $${{WORD}}."
        [models.own]
        base_url = "{own.url}"
        model = "small"
        api_key = "${{OWN_KEY}}"
    """)

    def config(*arguments, **env):
        return daemon.command("config", *arguments, "--tenant", "acme", env={"OWN_KEY": SECRET} | env)

    applied = config("apply", file).stdout
    assert applied.split()[::5] == ["models.own", "agents.poet", "agents.child"]
    assert config("apply", file).stdout == applied
    Tenant(daemon).ask("s", "child")
    assert (
        own.calls[-1].texts("system") == ["Say ${WORD}."] and SECRET in own.calls[-1].headers["authorization"]
    )
    assert "in use by agents.child" in config("remove", "agents", "poet").stderr
    assert config("remove", "agents", "child").returncode == 0
    assert [line.split()[1] for line in config().stdout.splitlines()] == ["NAME", "own", "poet"]
    file.write_text("[agent.poet]")
    assert "Did you mean 'agents'" in config("apply", file).stderr
