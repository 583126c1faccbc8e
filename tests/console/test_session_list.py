"""Finding a session: the list's order, filters and search."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.console import accessibility_faults, fits_the_screen

LONG_NAMES = [f"{'customer-support-' * 5}{number}" for number in (123, 124)]


@pytest.fixture
def names(page):
    return page.locator(".session-list .name")


def entry(page, name):
    return page.locator(".session-list li a").filter(has=page.get_by_text(name, exact=True))


def test_order_states_and_filters(page, visit, start, model, names):
    daemon = start({"agents.other.model": "main"})
    daemon.session("broken").send("Fail", sender="ada")
    model.next().refuse(400)
    daemon.session("broken").ending()
    daemon.session("working").send("Hold", agent="other")
    held = model.next()
    for number in range(55):
        daemon.session(f"s{number:02}").request("PUT", title=f"Title {number}").raise_for_status()
    page.route("**/v1/events?*", lambda route: route.abort())  # As if the failure had left the feed.
    visit(daemon, "sessions")
    expect(names).to_have_text(["working", *(f"s{number:02}" for number in range(54, 4, -1))])
    expect(entry(page, "working")).to_contain_text("HoldRunning")
    assert accessibility_faults(page) == []

    page.get_by_text("Filter and sort").click()
    page.get_by_label("Order").select_option("By name")
    expect(names.first).to_have_text("broken")
    expect(entry(page, "broken")).to_contain_text("Failed")
    page.set_viewport_size({"width": 1280, "height": 500})
    names.last.scroll_into_view_if_needed()
    page.get_by_role("button", name="Next").click()
    expect(names.first).to_have_text("s49")
    assert page.locator(".session-list .scroll").evaluate("list => list.scrollTop") == 0
    page.set_viewport_size({"width": 1280, "height": 800})

    for label, choice in {"State": "Busy", "Agent": "other"}.items():
        page.get_by_label(label, exact=True).select_option(choice)
        expect(names).to_have_text(["working"])
        page.get_by_role("button", name="Clear").click()
        expect(names).to_have_count(51)
    page.get_by_label("Owner", exact=True).fill("ada")
    page.keyboard.press("Enter")
    expect(names).to_have_text(["broken"])
    page.get_by_label("Last ending").select_option("Interrupted")
    expect(page.get_by_text("No session matches.")).to_be_visible()
    assert accessibility_faults(page) == []
    page.go_back()
    entry(page, "broken").click()
    page.get_by_role("link", name=re.compile("Timeline of turn")).click()
    page.reload()
    expect(names).to_have_text(["broken"])
    expect(page.locator(".session > header")).to_contain_text("Failed")

    page.goto(f"{daemon.url}/#/sessions")
    expect(names.first).to_have_text("working")
    entry(page, "s53").hover()
    daemon.session("s10").request("PUT", title="Moved")
    expect(entry(page, "s10")).to_contain_text("Moved")
    expect(names.nth(2)).to_have_text("s53")
    entry(page, "working").focus()
    page.mouse.move(900, 400)
    held.answer()
    expect(entry(page, "working")).not_to_contain_text("Running")
    daemon.session("s11").request("PUT", title="Moved")
    expect(entry(page, "s11")).to_contain_text("Moved")
    expect(entry(page, "working")).to_be_focused()
    expect(names.first).to_have_text("working")
    page.get_by_label("Find a session").focus()
    expect(names.first).to_have_text("s11")


def test_search(page, visit, daemon, names):
    titles = {"long-chat": "<b>Été</b> à Rome", "trip": "Paris", "trip-2": "Rome"}
    for name, title in (titles | dict.fromkeys(LONG_NAMES, "x" * 200)).items():
        daemon.session(name).request("PUT", title=title).raise_for_status()

    def find_nothing_at_first(route):
        if parse_qs(urlsplit(route.request.url).query).get("after"):
            return route.continue_()
        return route.fulfill(json={"sessions": [], "next": "9999999999999-s"})

    page.route("**/v1/sessions?*search=*", find_nothing_at_first)
    visit(daemon, "sessions")
    field, heading = page.get_by_label("Find a session"), page.get_by_role("heading", level=1)
    for text, opened in {"long": "long-chat", "trip": "trip", "éTÉ": "long-chat"}.items():
        field.fill(text)
        field.press("Enter")
        expect(heading).to_have_text(opened)
    expect(entry(page, "long-chat")).to_contain_text(titles["long-chat"])

    field.fill("nothing")
    field.press("Enter")
    expect(page.get_by_role("link", name="Start a session named “nothing”")).to_be_visible()
    field.fill("ROME")
    field.press("Enter")
    expect(entry(page, "trip-2")).to_be_focused()
    expect(heading).to_have_text("long-chat")
    page.keyboard.press("ArrowDown")
    expect(entry(page, "long-chat")).to_be_focused()

    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{daemon.url}/#/sessions?search=support")
    expect(field).to_have_value("support")
    for end in ("-support-123", "-support-124"):
        expect(names.get_by_text(end, exact=True)).to_be_in_viewport(ratio=1)
    assert fits_the_screen(page) and accessibility_faults(page) == []
