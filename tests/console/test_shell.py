"""What holds on every page: one press does one thing, and a tenant's things stay that tenant's."""

import re

from playwright.sync_api import expect

from tests.support.console import accessibility_faults, click_twice
from tests.support.daemon import wait_until

TWO = {"tenants.acme.keys": ["acme-key"], "tenants.bolt.keys": ["bolt-key"]}


def test_a_double_click_approves_only_what_was_on_the_screen(page, visit, start, model):
    daemon = start({"agents.default.tools": ["files"], "agents.default.approval": "always"})
    (session := daemon.session()).send("go")
    model.next().use(("read_file", {"path": "first"}), ("read_file", {"path": "second"}))
    visit(daemon)
    card = page.get_by_label("Approval of read_file")
    approve = card.get_by_role("button", name="Approve")
    click_twice(page, approve.first, lambda: expect(card).to_have_text([re.compile("second")]))
    card.get_by_role("button", name="Deny").click()
    session.wait_for("approval.resolved", 2)
    assert [event["approved"] for event in session.events("approval.resolved")] == [True, False]


def test_a_double_click_pauses_a_job_or_runs_it_once(page, visit, daemon, model):
    model.always_answer()
    daemon.http.put("/v1/jobs/j", json={"schedule": {"every": "7d"}, "prompt": "Go."}).raise_for_status()
    visit(daemon, "jobs/j")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url.split("/")[-1]))
    pause, resume, run = (page.get_by_role("button", name=name) for name in ("Pause", "Resume", "Run now"))
    click_twice(page, pause, expect(resume).to_be_visible)
    click_twice(page, run, expect(page.get_by_text("Completed")).to_be_visible)
    resume.click()
    expect(pause).to_be_visible()
    assert posts == ["pause", "runs", "resume"]


def test_nothing_outlives_a_sign_out_in_any_tab(page, visit, start, model):
    model.always_answer("A private answer.")
    visit(daemon := start(TWO), "sessions/private", "acme-key")
    other = page.context.new_page()
    other.goto(page.url)
    for tab in page, other:
        tab.get_by_label("Message", exact=True).fill("A private draft.")
    daemon.session("private", "acme-key").ask("Hello.")
    expect(page.get_by_role("status").last).to_contain_text("A private answer.")
    notices = page.locator("link[href$='/notices.js']").evaluate("link => link.href")
    page.evaluate("url => import(url).then(({ showError }) => showError('A private toast.'))", notices)
    expect(page.get_by_role("alert")).to_contain_text("A private toast.")

    page.get_by_role("button", name="Sign out").click()
    for tab in page, other:
        expect(tab.get_by_label("Key")).to_be_visible()
    assert accessibility_faults(page) == []
    visit(daemon, "sessions", "bolt-key")
    for tab in page, other:
        expect(tab.get_by_role("banner")).to_contain_text("bolt")
        kept = tab.evaluate("JSON.stringify([localStorage, sessionStorage, location.href])")
        assert "private" not in tab.content() + kept and "acme" not in kept


def test_a_browser_may_keep_only_the_files_of_this_version(daemon):
    script = re.search(r'src="(.*main.js)"', daemon.http.get("/").text)[1]
    addresses = ["", script, "console/@older/main.js", "console/main.js"]
    answers = [daemon.http.get(f"/{address}").raise_for_status() for address in addresses]
    assert ["immutable" in answer.headers["cache-control"] for answer in answers] == [
        False,
        True,
        False,
        False,
    ]


def test_a_link_to_another_tenants_page_says_so(page, visit, start):
    daemon = start(TWO)
    daemon.session("same", "acme-key").request("PUT").raise_for_status()
    visit(daemon, "sessions/same?tenant=bolt", "acme-key")
    expect(page.get_by_role("main")).to_contain_text("for the tenant bolt, and you are signed in as acme")
    page.goto(f"{daemon.url}/#/tenants/default")
    expect(page.get_by_role("main")).to_contain_text("for the tenant default")
    page.get_by_role("link", name="Sessions", exact=True).click()
    page.get_by_role("link", name="same").click()
    wait_until(lambda: page.evaluate("location.hash") == "#/sessions/same?tenant=acme")
