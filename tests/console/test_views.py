"""Signing in, and the views around the chat, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.console import fits_the_screen, row
from tests.support.daemon import KEY
from tests.support.model_server import ModelServer


def test_the_printed_link_signs_in_once(page, daemons, tmp_path):
    daemon = daemons()
    daemon.arguments = ["--listen", "127.0.0.1:0"]
    daemon.start("sh", "-c", f'exec "$@" > {tmp_path}/printed', "sh")
    link = re.search(r"Open the console: (\S+)", (tmp_path / "printed").read_text())[1]
    page.goto(link)
    expect(page.get_by_text("Nothing needs attention.")).to_be_visible()
    assert "code" not in page.url
    page.reload()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("This link has been used")
    page.get_by_label("Key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("There is no such key.")


def test_it_works_under_a_path_prefix(page, daemon, model):
    def proxy(route):
        if "/agents/" not in route.request.url:
            return route.abort()
        return route.continue_(url=route.request.url.replace("/agents/", "/"))

    model.always_answer("Through the proxy.")
    page.route("**/*", proxy)
    page.goto(f"{daemon.url}/agents/#/sessions/s")
    page.get_by_label("Key").fill(KEY)
    page.keyboard.press("Enter")
    page.get_by_label("Message", exact=True).fill("Hello.")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_text("Through the proxy.")


def test_one_look_finds_a_turn_that_a_watchdog_ended_also_on_a_phone(page, visit, start):
    daemon = start({"watchdogs.liveness": 0.5})
    page.set_viewport_size({"width": 360, "height": 700})
    visit(daemon, "")
    session = daemon.session("night-" * 30)
    session.send("x" * 300)
    incident = page.get_by_label("Turns that did not complete").get_by_role("link")
    expect(incident).to_contain_text("Stopped by the liveness watchdog")
    expect(incident).to_have_attribute("href", re.compile(f"/turns/{session.ending()['turn']}$"))
    assert fits_the_screen(page)
    incident.click()
    page.reload()
    expect(page.get_by_text("turn_liveness_watchdog", exact=True)).to_be_in_viewport()
    assert fits_the_screen(page)
    page.get_by_role("button", name="Chat").click()
    expect(page.locator(".message")).to_be_visible()
    assert fits_the_screen(page)


def test_a_job_is_run_and_its_failed_delivery_retried(page, visit, start, model):
    model.always_answer("The report.")
    with ModelServer() as receiver:
        channel = {"type": "webhook", "url": receiver.url, "secret": "whsec_c2VjcmV0"}
        daemon = start({f"channels.team.{key}": value for key, value in channel.items()})
        job = {"schedule": {"every": "7d"}, "prompt": "Report.", "deliver": {"channel": "team"}}
        daemon.http.put("/v1/jobs/digest", json=job).raise_for_status()
        visit(daemon, "jobs")
        page.get_by_role("link", name="digest").click()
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
