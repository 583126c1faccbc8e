"""The pages of people, in Chromium."""

import json

from playwright.sync_api import expect

from tests.support.console import DOLLAR_A_CALL, accessibility_faults, fits_the_screen, row

ADA = "Ada/../?a=1&b#<i>%41 é" + "x" * 100


def test_a_person_is_found_exported_and_erased(page, visit, start, model):
    daemon = start(DOLLAR_A_CALL | {"agents.default.tools": ["memory"]})
    daemon.session("hers").send("Note this.", sender=ADA)
    model.next().use(*[("memory", {"action": "add", "text": text}) for text in ("Likes tea", "<b>Rows</b>")])
    model.next().answer()
    daemon.session("hers").ending()
    model.always_answer()
    for sender in "bob", ADA:
        daemon.session("his").ask("Hello.", sender=sender)
    page.set_viewport_size({"width": 390, "height": 800})
    visit(daemon, "people")
    expect(page.locator("tbody").get_by_role("link")).to_have_text([ADA, "bob"])
    assert fits_the_screen(page) and not accessibility_faults(page)
    page.get_by_role("searchbox").fill("aDA")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(ADA)
    page.reload()
    expect(row(page, "hers")).to_contain_text("Note this.")
    expect(page.locator(".totals")).to_contain_text("$3.00")

    memories = page.get_by_label("Memories").get_by_role("listitem")
    memories.filter(has_text="Likes tea").get_by_role("button").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(memories.locator("p")).to_have_text(["<b>Rows</b>"])
    assert fits_the_screen(page) and not accessibility_faults(page)

    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    lines = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert lines[0]["sender"] == ADA
    assert [line["text"] for line in lines if line["type"] == "memory"] == ["<b>Rows</b>"]
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.route("**/v1/export?*", lambda route: route.fulfill(body=json.dumps(lines[0])))
    page.get_by_role("button", name="Export").click()
    expect(page.get_by_role("alert")).to_contain_text("not whole")
    page.get_by_role("button", name="Dismiss").click()

    held = []
    page.route("**/v1/senders/*", lambda route: held.append(route))
    page.get_by_role("button", name="Erase").click()
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    erasure = page.get_by_label("Erasure")
    expect(erasure).to_contain_text("Erasing…")
    held[0].fulfill(response=held[0].fetch(), json={"erased": False})  # As when it takes over 5 s.
    expect(erasure).to_contain_text("Erased with 1 session.")
    expect(erasure.get_by_role("link")).to_have_text(["his"])
    expect(page.locator(".empty")).to_have_count(3)
    assert [session["id"] for session in daemon.http.get("/v1/sessions").json()["sessions"]] == ["his"]

    page.get_by_role("link", name="People", exact=True).click()
    page.get_by_role("searchbox").fill("tg:4711")
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text(["No agent has a note", "None is listed", "used nothing"])
