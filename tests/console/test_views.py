"""Signing in, and the views around the chat, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support.console import fits_the_screen
from tests.support.daemon import KEY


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
    page.get_by_role("link", name="Chat", exact=True).click()
    expect(page.locator(".message")).to_be_visible()
    assert fits_the_screen(page)
