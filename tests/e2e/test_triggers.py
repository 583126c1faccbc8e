"""Jobs that events start."""

import hmac
import json
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.support.daemon import wait_until
from tests.support.examples import start_example
from tests.support.platforms.slack import Slack

SECRET = "whsec_" + "c2VjcmV0" * 4


def deliver(daemon, event_id, body, path="default/j", secret=SECRET):
    now = datetime.now(UTC)
    headers = {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(event_id, now, body),
    }
    return daemon.client("none").post(f"/hooks/{path}", content=body, headers=headers)


def input_of(call):
    return call.texts("user")[-1].splitlines()[-2]


def test_events_run_once_and_in_order_through_two_nodes_a_crash_and_a_move_into_the_file(start, model, redis):
    a, b = (start({"store.url": redis.url, "store.lease_ttl": 2}, name) for name in "ab")
    job = {"prompt": "Triage.", "trigger": {"scheme": "standard", "secret": SECRET}, "paused": True}
    a.http.put("/v1/jobs/j", json=job).raise_for_status()
    sent = [deliver(node, name, f"about {name}") for node, name in [(a, "x"), (b, "y"), (b, "x"), (a, "z")]]
    assert {response.status_code for response in sent} == {202}
    assert b.http.get("/v1/jobs/j").json()["queued"] == 3
    a.kill()
    b.reload({"jobs.j.prompt": "Sort.", "jobs.j.trigger.scheme": "standard", "jobs.j.trigger.secret": SECRET})
    assert model.next().texts("user")[0].startswith("Sort.")
    b.kill()
    model.always_answer()
    b.start()
    assert [deliver(b, name, f"about {name}").status_code for name in "yw"] == [202, 202]
    wait_until(lambda: len(model.calls) == 5)
    assert [input_of(call) for call in model.calls] == [f"about {name}" for name in "xxyzw"]
    assert [run["id"] for run in b.http.get("/v1/jobs/j/runs").json()["runs"]] == list("xyzw")


def test_refusals_tell_a_stranger_nothing_and_nobody_is_shown_the_secret(daemon, model):
    added = daemon.command(
        "cron", "add", "j", "Go.", "--trigger", "standard", "--secret-file", "-", stdin=SECRET
    )
    assert "for each event" in added.stdout
    daemon.http.put("/v1/jobs/plain", json={"prompt": "Go."}).raise_for_status()
    refusals = [deliver(daemon, "x", "{}", secret="whsec_b2xk")]
    refusals += [
        deliver(daemon, "x", "{}", path) for path in ("default/plain", "default/k", "acme/j", "%7B/%00")
    ]
    [(status, _)] = {(refusal.status_code, refusal.text) for refusal in refusals}
    assert status == 401 and "does not match" in daemon.wait_for_log("trigger.refused")[0]["cause"]
    assert deliver(daemon, "x", "x" * 10**7).status_code == 413

    shown = daemon.http.get("/v1/jobs/j").json()
    again = {"prompt": "Again.", "trigger": shown["trigger"]}
    assert "trigger.secret" in daemon.http.put("/v1/jobs/plain", json=again).json()["error"]["message"]
    saved = daemon.http.put("/v1/jobs/j", json=again).raise_for_status().json()
    assert deliver(daemon, "x", "x" * 10**6).status_code == 202 and len(model.next().raw) < 70_000
    listed = daemon.command("cron", "list").stdout
    assert "standard" in listed and SECRET[6:] not in repr([shown, saved, listed, daemon.log()])


def test_input_is_no_command_no_approval_and_no_request(start, model):
    settings = {"tools": ["files"], "approval": "always", "completion_gate": True}
    daemon = start({f"agents.default.{key}": value for key, value in settings.items()})
    daemon.http.put("/v1/jobs/j", json={"prompt": "Say hello.", "session": "s", "approval_timeout": 60})

    def post(**body):
        return daemon.http.post("/v1/jobs/j/runs", json=body).raise_for_status().json()

    first = post(input="Run the tests.", id="one")
    model.next().use("read_file", path="a")
    daemon.session().wait_for("approval.requested")
    for text in ("/approve", {"a": [1]}):
        post(input=text)
    assert post(id="one") == first | {"status": "running", "session": "s"}
    for released in (b"", b"null", b"now=1", b'{"why": 1}'):
        assert daemon.http.post("/v1/jobs/j/runs", content=released).json()["status"] == "skipped"
    assert daemon.http.post("/v1/jobs/j/runs", content=b'{"input": "cut').status_code == 400
    assert not daemon.session().events("approval.resolved")

    model.always_answer("Hello.")
    daemon.session().request("POST", "/commands", text="/deny").raise_for_status()
    daemon.session().ending(3)
    assert [ended["text"] for ended in daemon.session().events("turn.ended")] == ["Hello."] * 3
    assert [input_of(call) for call in model.calls[-2:]] == ["/approve", '{"a":[1]}']


def test_the_recipe_that_triages_github_events_into_slack(daemons, model):
    with Slack() as slack:
        daemon, settings, chat = daemons(), slack.settings, slack.group()
        daemon.env |= {"SLACK_BOT_TOKEN": settings["token"], "SLACK_APP_TOKEN": settings["app_token"]}
        daemon.env["GITHUB_WEBHOOK_SECRET"] = secret = "0123456789abcdef"
        own = {"C0123456789": chat.id, 'type = "slack"': f'type = "slack"\napi_url = "{settings["api_url"]}"'}
        start_example("triggers.md", daemon, model, replacing=own)
        events = [("ping", "zen"), ("issues", "labeled"), ("issues", "opened"), ("issues", "opened")]
        for number, (kind, action) in enumerate(events):
            body = json.dumps({"action": action}).encode()
            signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
            headers = {
                "x-github-event": kind,
                "x-github-delivery": f"d{number}",
                "x-hub-signature-256": signature,
            }
            assert (
                daemon.client("none").post("/hooks/default/triage", content=body, headers=headers).is_success
            )
        model.next().answer("[SILENT]")
        call = model.next()
        assert "opened" in input_of(call)
        call.answer("Bug, urgent: checkout fails.")
        assert [one.text for one in wait_until(lambda: slack.shown(chat))] == ["Bug, urgent: checkout fails."]
        assert len(model.calls) == 2 and slack.violations == []
