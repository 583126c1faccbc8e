"""Jobs and their deliveries. The model's stand-in plays the webhook receiver too."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from gateway.cron.jobs import MAX_JOBS
from tests.support.daemon import wait_until
from tests.support.model_server import WEBHOOK_SECRET

RARELY = {"every": "100d"}


@pytest.fixture
def hooked(start, webhook):
    return lambda settings=None, name="a": start(webhook | (settings or {}), name)


def save(daemon, **fields):
    job = {"schedule": RARELY, "prompt": "report", "deliver": {"channel": "hook"}} | fields
    return daemon.http.put("/v1/jobs/j", json=job)


def run_now(daemon, **fields):
    save(daemon, **fields).raise_for_status()
    return daemon.http.post("/v1/jobs/j/runs").json()


def runs(daemon):
    return daemon.http.get("/v1/jobs/j/runs").json()["runs"]


def wait_for_run(daemon, **expected):
    return wait_until(lambda: [run for run in runs(daemon) if expected.items() <= run.items()])[-1]


def verified(call):
    return Webhook(WEBHOOK_SECRET).verify(call.raw, dict(call.headers))["data"]


def test_a_job_fires_once_across_nodes_and_its_run_outlives_its_node(hooked, model, receiver, redis):
    nodes = {name: hooked({"store.url": redis.url}, name) for name in "ab"}
    soon = timedelta(seconds=1)  # It is refused if that time has passed, and then tried again.
    wait_until(lambda: save(nodes["a"], schedule={"at": (datetime.now(UTC) + soon).isoformat()}).is_success)
    model.next()
    [run] = runs(nodes["b"])
    nodes.pop(nodes["a"].session(run["session"]).wait_for("turn.started")["node"]).kill()
    model.next().answer("All is well.")
    (call := receiver.next()).refuse(200)
    assert verified(call)["text"] == "All is well."
    [survivor] = nodes.values()
    assert [wait_for_run(survivor, delivery="sent")] == runs(survivor) and len(model.calls) == 2


def test_deliveries_keep_their_order_and_id_through_refusals_and_a_crash(hooked, model, receiver):
    daemon = hooked()
    for text in ("first", "second"):
        due = run_now(daemon)["due"]
        model.next().answer(text)
        wait_for_run(daemon, due=due, status="completed")
    receiver.next().refuse(404, headers={"retry-after": "1"})
    receiver.next()
    daemon.kill()
    daemon.start()
    for _ in range(2):
        receiver.next().refuse(204, b"")
    assert [verified(call)["text"] for call in receiver.calls] == ["first"] * 3 + ["second"]
    assert len({call.headers["webhook-id"] for call in receiver.calls}) == 2 == len(model.calls)


def test_a_failed_delivery_is_listed_and_retried_without_the_model(hooked, model, receiver):
    daemon = hooked()
    model.always_answer()
    run_now(daemon)
    receiver.next().refuse(410)
    wait_for_run(daemon, delivery="failed")
    [failed] = json.loads(daemon.command("deliveries", "--state", "failed", "--json").stdout)["deliveries"]
    assert "410" in failed["error"] and daemon.command("deliveries", "--retry", failed["id"]).returncode == 0
    receiver.next().refuse(200)
    assert wait_for_run(daemon, delivery="sent") and len(model.calls) == 1


def test_a_refusal_after_an_unknown_outcome_is_uncertain(hooked, model, receiver):
    daemon = hooked()
    model.always_answer()
    run_now(daemon)
    receiver.next().hang_up()
    receiver.next().refuse(410)
    assert wait_for_run(daemon, delivery="uncertain")["status"] == "completed"


@pytest.mark.parametrize(
    ("settings", "job", "words"),
    [
        ({"watchdogs.cron_inactivity": 1}, {}, "cron_inactivity_watchdog"),
        ({}, {"timeout": 1}, "cron_timeout"),
    ],
)
def test_a_run_that_is_stopped_says_by_whom_where_its_results_go(hooked, receiver, settings, job, words):
    daemon = hooked(settings)
    run_now(daemon, **job)
    assert words in verified(receiver.next())["text"]
    assert (
        wait_for_run(daemon, status="interrupted")["exit_reason"] == f"interrupted_during_api_call({words})"
    )


def test_silence_is_not_delivered_unless_the_task_is_incomplete(hooked, model, receiver):
    daemon = hooked({"agents.default.completion_gate": True})
    model.always_answer(" [SILENT]\n")
    run_now(daemon)
    wait_for_run(daemon, delivery="silent")
    run_now(daemon, prompt="Run the tests.")
    assert verified(receiver.next())["text"].startswith("The task is incomplete:")
    assert wait_for_run(daemon, can_complete=False) and len(receiver.calls) == 1


def test_overlap_is_skipped_and_approvals_are_denied_at_once(hooked, model):
    daemon = hooked({"agents.default.tools": ["files", "schedule"], "agents.default.approval": "always"})
    run_now(daemon)
    call = model.next()
    assert b'"schedule"' not in call.raw and daemon.http.post("/v1/jobs/j/runs").json()["status"] == "skipped"
    assert daemon.http.get("/v1/jobs/j").json()["last_run"]["status"] == "running"
    call.use("read_file", path="a")
    assert "denied" in model.next().texts("tool")[0]


def test_a_run_whose_message_a_user_drops_is_not_running_for_ever(hooked, model, receiver):
    daemon = hooked()
    daemon.session().send("busy")
    model.next()
    run_now(daemon, session="s")
    daemon.session().stop()
    daemon.session().ending()
    daemon.http.post("/v1/jobs/j/resume")
    assert "dropped" in verified(receiver.next())["text"] and wait_for_run(daemon, exit_reason="never_ran")


def test_the_chats_session_knows_what_was_delivered_to_it(hooked, model, receiver):
    daemon = hooked()
    model.autopilot = lambda call: call.answer(f"About {call.texts('user')[-1]}")
    run_now(daemon, deliver={"channel": "hook", "to": "chat"})
    receiver.next().refuse(200)
    wait_for_run(daemon, delivery="sent")
    daemon.session("chat").wait_for("history.imported")
    daemon.session("chat").ask("more")
    assert model.calls[-1].texts("assistant") == ["About report"]


def test_a_tenants_endings_go_to_its_own_channel_and_erasure_takes_unsent_ones(hooked, model, receiver):
    daemon = hooked({"channels.hook.turn_endings": True, "tenants.acme.keys": ["k"]})
    model.always_answer()
    job = {"schedule": RARELY, "prompt": "p", "deliver": {"channel": "hook"}}
    assert "no channel 'hook'" in daemon.client("k").put("/v1/jobs/j", json=job).json()["error"]["message"]
    for session in (daemon.session("theirs", "k"), *map(daemon.session, ("first", "erased", "last"))):
        session.ask("go")
    daemon.session("erased").request("DELETE")
    for _ in range(2):
        receiver.next().refuse(200)
    assert [verified(call)["session"] for call in receiver.calls] == ["first", "last"]


def test_a_new_job_replaces_none(start, store_url):
    daemon = start({"store.url": store_url, "jobs.filed.prompt": "filed"})
    made = daemon.http.post("/v1/jobs", json={"name": "j", "prompt": "first", "schedule": RARELY})
    assert (made.status_code, made.json()["last_run"]) == (201, None)
    for name, status in ("j", 409), ("filed", 409), ("", 400), ("a b", 400):
        refused = daemon.http.post("/v1/jobs", json={"name": name, "prompt": "second"})
        assert (refused.status_code, refused.json()["error"]["message"][:5]) == (status, "name:")
    assert daemon.http.get("/v1/jobs/j").json() == made.json()


def test_a_page_of_large_jobs_is_short_and_leads_on(daemon):
    names = [f"j{number}" for number in range(6)]
    for name in names:
        daemon.http.put(f"/v1/jobs/{name}", json={"prompt": "🎉" * 2**18}).raise_for_status()
    first = daemon.http.get("/v1/jobs").json()
    rest = daemon.http.get("/v1/jobs", params={"after": first["next"]}).json()
    assert [[job["name"] for job in page["jobs"]] for page in (first, rest)] == [names[:4], names[4:]]
    assert rest["next"] is None


def test_a_preview_has_the_times_that_a_job_gets_in_its_zone(daemon):
    def preview(count=3, **schedule):
        return daemon.http.post("/v1/schedules/preview", json={"schedule": schedule, "count": count})

    twice_a_year = {"cron": "0 9 1 1,7 *", "timezone": "Europe/Berlin"}
    times = preview(**twice_a_year).json()["times"]
    assert len(times) == 3 and {time[11:] for time in times} == {"09:00:00+01:00", "09:00:00+02:00"}
    due = save(daemon, schedule=twice_a_year, deliver=None).json()["next_due"]
    assert datetime.fromisoformat(due) == datetime.fromisoformat(times[0])
    once = preview(at="2100-01-01T00:00:00Z", timezone="Asia/Tokyo")
    assert once.json() == {"times": ["2100-01-01T09:00:00+09:00"]}
    assert 50 < len(preview(100, every="36500d").json()["times"]) < 100  # The calendar ends.
    assert preview(cron="*/90 * * * *").json()["error"]["message"].startswith("schedule.cron: the step")
    assert preview(101, every=1).status_code == preview(every=1, zone="UTC").status_code == 400


def test_configured_jobs_follow_the_file(start, model):
    model.always_answer()
    daemon = start({"jobs.j.schedule.every": 1, "jobs.j.prompt": "tick"})
    wait_for_run(daemon, status="completed")
    assert daemon.http.delete("/v1/jobs/j").status_code == save(daemon, deliver=None).status_code == 409
    daemon.reload({"jobs.j.schedule.every": None, "jobs.j.prompt": None})
    wait_until(lambda: daemon.http.get("/v1/jobs/j").status_code == 404)


def test_the_schedule_tool_reports_to_its_own_session_and_is_bounded(start, model):
    session = start({"agents.default.tools": ["schedule"]}).session()
    session.send("remind me")
    model.next().use(
        *[("schedule", {"prompt": "later", "every": "1h"})] * 19,
        ("schedule", {"prompt": "Tea!", "after": "2s"}),
    )
    model.next().use("schedule", prompt="one too many", every="1h")
    (call := model.next()).answer()
    assert "at most 20" in call.texts("tool")[-1]
    reminder = model.next()
    assert reminder.texts("user") == ["remind me", "Tea!"] and "tools" not in reminder.body


def test_the_commands(hooked, model):
    daemon = hooked()
    model.always_answer()
    for arguments, shown in [
        (["add", "j", "report", "--cron", "0 9 * * mon", "--timezone", "Europe/Berlin"], "next due at 20"),
        (["pause", "j"], "Paused"),
        (["list"], "True"),
        (["run", "j"], "job-j-"),
        (["runs", "j"], "job-j-"),
        (["resume", "j"], "next due at 20"),
        (["remove", "j"], "Removed"),
    ]:
        assert shown in daemon.command("cron", *arguments).stdout


def test_a_session_does_not_expire_before_its_result_is_delivered(hooked, model, receiver):
    daemon = hooked({"sessions.scratch_retention": 2})
    model.always_answer()
    run_now(daemon)
    receiver.next().refuse(503, headers={"retry-after": "600"})
    daemon.http.post(
        "/v1/chat/completions", json={"model": "default", "messages": [{"role": "user", "content": "x"}]}
    )
    assert [line["session"][:3] for line in wait_until(lambda: daemon.log("session.expired"))] == ["com"]
    [waiting] = daemon.http.get("/v1/deliveries?state=pending").json()["deliveries"]
    daemon.http.post(f"/v1/deliveries/{waiting['id']}/retry")
    assert verified(receiver.next())["text"] == "ok"


def test_a_tenant_with_the_most_jobs_can_change_them_but_add_none(hooked, model, tmp_path):
    daemon = hooked({"agents.default.tools": ["schedule"]})
    save(daemon).raise_for_status()
    with closing(sqlite3.connect(tmp_path / "state/turnkeeper.db")) as db, db:
        db.executemany(
            "INSERT INTO actors (tenant, kind, name, agent, created_ms, updated_ms)"
            " VALUES ('default', 'job', ?, 'api', 0, 0)",
            [(f"filler-{number}",) for number in range(MAX_JOBS - 1)],
        )
    assert save(daemon, prompt="changed").status_code == 200
    refused = daemon.http.put("/v1/jobs/more", json={"schedule": RARELY, "prompt": "x"})
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "too_many_jobs")
    daemon.session().send("remind me")
    model.next().use("schedule", prompt="later", every="1h")
    assert "which is the limit" in model.next().texts("tool")[0]


def test_a_job_leaves_with_the_file_even_if_the_api_has_a_tenant_of_that_name(daemon):
    def restart(settings):
        daemon.kill()
        daemon.configure(settings)
        daemon.start()

    def status():
        return daemon.http.get("/v1/jobs/j", headers={"x-tenant": "cora"}).status_code

    daemon.http.put("/v1/tenants/cora", json={}).raise_for_status()
    in_file = {"tenants.cora.keys": ["k"], "jobs.j.tenant": "cora", "jobs.j.prompt": "Go."}
    restart(in_file)
    assert status() == 200
    restart(dict.fromkeys(in_file))
    wait_until(lambda: status() == 404)
