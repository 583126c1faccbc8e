"""The pages of jobs, in Chromium."""

import hmac
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.support.console import accessibility_faults, fits_the_screen, press, row
from tests.support.daemon import wait_until

SECRET = "a secret of some length"
STATE = {"name", "next_due", "failures", "queued", "last_run", "configured"}


def field(page, label):
    return page.get_by_label(label, exact=True)


def saved(daemon, name):
    job = daemon.http.get(f"/v1/jobs/{name}").raise_for_status().json()
    return {key: value for key, value in job.items() if key not in STATE}


def test_a_job_is_made_with_a_preview_and_replaces_no_other(page, visit, start, webhook):
    daemon = start(webhook | {"agents.poet.model": "main", "jobs.filed.prompt": "From the file."})
    visit(daemon, "jobs/filed")
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Pause", "Run now"])
    page.get_by_role("link", name="Jobs", exact=True).click()
    press(page, "New job")
    expect(field(page, "Name")).to_be_focused()
    preview = field(page, "Next times")
    field(page, "Cron expression").fill("*/90 * * * *")
    expect(preview).to_contain_text("For an interval use `every`")
    field(page, "Cron expression").fill("30 9 * * mon")
    field(page, "Time zone").fill("Asia/Tokyo")
    expect(preview.get_by_role("listitem")).to_have_text([re.compile("^Mon.* 09:30 Asia/Tokyo$")] * 5)

    field(page, "Schedule").select_option("Once")
    field(page, "Time zone").fill("Europe/Berlin")
    for typed, instant in {
        "2100-03-28T02:30": "01:30",
        "2100-10-31T02:30": "00:30",
    }.items():  # A gap, a fold.
        field(page, "Day and time").fill(typed)
        at = datetime.fromisoformat(f"{typed[:11]}{instant}Z")
        shown = at.astimezone(ZoneInfo("Europe/Berlin")).isoformat()
        expect(preview.locator("time").first).to_have_attribute("datetime", shown)

    for label, option in {"Trigger": "GitHub", "Agent": "poet", "Deliver to": "hook"}.items():
        field(page, label).select_option(option)
    field(page, "After an outage").select_option("skip")
    typed = {"Name": "filed", "Prompt": "<b>Report</b>", "Secret": SECRET, "Session": "s", "Chat": "team"}
    typed |= {"Jitter": "30", "Timeout": "soon", "Wait for an approval": "1h", "Schema": '{"type": "object"}'}
    for label, text in typed.items():
        field(page, label).fill(text)
    for label, words, mended in ("Timeout", "Expected seconds", "10m"), ("Name", "that name already", "new"):
        press(page, "Create")
        expect(field(page, label)).to_have_accessible_description(re.compile(words))
        field(page, label).fill(mended)
    assert not accessibility_faults(page)
    press(page, "Create")
    expect(page.get_by_role("heading", level=1)).to_have_text("new")
    assert saved(daemon, "filed")["prompt"] == "From the file."
    assert saved(daemon, "new") == {
        "schedule": {"at": "2100-10-31T00:30:00.000Z", "timezone": "Europe/Berlin"},
        "trigger": {"scheme": "github"},
        "prompt": "<b>Report</b>",
        "schema": {"type": "object"},
        "agent": "poet",
        "session": "s",
        "deliver": {"channel": "hook", "to": "team"},
        "catch_up": "skip",
        "timeout": "10m",
        "jitter": 30,
        "approval_timeout": "1h",
        "paused": False,
    }


def test_an_edit_changes_only_what_was_touched_and_a_deletion_asks_first(page, visit, daemon):
    job = {"prompt": "Triage.", "trigger": {"scheme": "github", "secret": SECRET}, "timeout": "90"}
    job["schedule"] = {"at": "2100-01-01T09:00:00.5+05:30"}
    daemon.http.put("/v1/jobs/j", json=job).raise_for_status()
    visit(daemon, "jobs/j")
    press(page, "Edit")
    page.get_by_role("textbox", name="Prompt").fill("Triage well.")
    daemon.http.put("/v1/jobs/j", json=job | {"paused": True, "jitter": "5s"}).raise_for_status()
    meanwhile = saved(daemon, "j")
    press(page, "Save")
    expect(page.get_by_role("button", name="Edit")).to_be_focused()
    assert saved(daemon, "j") == meanwhile | {"prompt": "Triage well."}
    signature = "sha256=" + hmac.new(SECRET.encode(), b"{}", "sha256").hexdigest()
    hook = page.get_by_text("/hooks/default/j").inner_text()
    assert (
        daemon.http.post(hook, content=b"{}", headers={"x-hub-signature-256": signature}).status_code == 202
    )

    press(page, "Edit")
    field(page, "Schedule").select_option("No schedule")
    field(page, "Timeout").fill("")
    press(page, "Save")
    expect(page.get_by_text("For each event")).to_be_visible()
    assert not saved(daemon, "j").keys() & {"schedule", "timeout"}
    expect(page.get_by_text("1 event waiting")).to_be_visible()
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("1 waiting event")
    assert saved(daemon, "j")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("No jobs yet.")).to_be_visible()


def test_a_jobs_state_is_true_and_each_time_has_its_zone(page, visit, start, webhook, model, receiver):
    daemon = start(webhook)
    receiver.autopilot = lambda call: call.refuse(404)
    daily = {"schedule": {"cron": "0 9 * * *", "timezone": "Europe/Berlin"}, "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/digest", json=daily | {"prompt": "x" * 500, "jitter": "1h"}).raise_for_status()
    daemon.http.post("/v1/jobs/digest/runs").raise_for_status()
    model.next().answer()

    def save_one_shot():  # It is refused if its time has passed, and then tried again.
        soon = {"at": (datetime.now(UTC) + timedelta(seconds=0.3)).isoformat()}
        return daemon.http.put("/v1/jobs/one-shot", json={"schedule": soon, "prompt": "Go."}).is_success

    wait_until(save_one_shot)
    call = model.next()
    page.set_viewport_size({"width": 390, "height": 800})
    visit(daemon, "jobs")
    expect(row(page, "one-shot")).to_contain_text("Running")
    call.answer()
    expect(row(page, "one-shot")).to_contain_text("Done")
    digest = row(page, "0 9 * * *")
    expect(digest.locator("time")).to_contain_text("09:00 Europe/Berlin")
    expect(digest.locator(".bad")).to_have_text("Not delivered")
    expect(digest).to_contain_text("404")
    expect(page.locator(".badge.good")).to_have_count(0)
    expect(page.locator("time:not(.zoned)")).to_have_count(0)
    assert fits_the_screen(page) and not accessibility_faults(page)

    digest.get_by_role("link").click()
    expect(page.get_by_text("Not delivered")).to_be_visible()
    expect(page.locator("time")).to_contain_text(["Europe/Berlin"] * 2)
    assert fits_the_screen(page) and not accessibility_faults(page)
    receiver.autopilot = lambda call: call.refuse(200)
    [waiting] = daemon.http.get("/v1/deliveries").json()["deliveries"]
    daemon.http.post(f"/v1/deliveries/{waiting['id']}/retry")
    expect(page.locator(".facts .badge")).to_have_text(["Scheduled"])


def test_a_job_is_run_and_its_failed_delivery_retried(page, visit, start, webhook, model, receiver):
    model.always_answer("The report.")
    daemon = start(webhook)
    job = {"schedule": {"every": "7d"}, "prompt": "Report.", "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/digest", json=job).raise_for_status()
    visit(daemon, "jobs")
    page.get_by_role("link", name="digest").press("Enter")
    expect(page.get_by_role("main")).to_be_focused()
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("button", name="Run now").click()
    receiver.next().refuse(410)
    expect(row(page, "Completed")).to_contain_text("Failed")
    page.get_by_role("link", name="Jobs and deliveries").click()
    row(page, "answered 410").get_by_role("button", name="Retry").click()
    receiver.next().refuse(200)
    row(page, "Sent").get_by_role("link", name="See the turn").click()
    expect(page.locator(".answer")).to_have_text("The report.")
    page.get_by_role("link", name="Health").click()
    expect(row(page, "webhook")).to_contain_text("Outbound")


def test_a_job_with_no_schedule_shows_its_waiting_events(page, visit, daemon):
    job = {"prompt": "Triage.", "trigger": {"scheme": "github", "secret": "0123456789abcdef"}, "paused": True}
    daemon.http.put("/v1/jobs/triage", json=job).raise_for_status()
    daemon.http.post("/v1/jobs/triage/runs", json={"id": "first"}).raise_for_status()
    visit(daemon, "jobs")
    expect(row(page, "For each event")).to_contain_text("1 event waiting")
    page.get_by_role("link", name="triage").click()
    page.get_by_role("button", name="Resume").click()
    expect(row(page, "first")).to_contain_text("Running")
