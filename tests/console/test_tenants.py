"""The admin's pages for tenants, in Chromium."""

import json
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.console import accessibility_faults, expect_mistake, fill, fits_the_screen, press, row


def test_the_admin_sees_every_tenant_and_a_tenant_only_itself(page, visit, daemon, model):
    model.always_answer()
    daemon.http.put("/v1/tenants/acme", json={"tokens_per_day": 1000}).raise_for_status()
    key = daemon.http.post("/v1/tenants/acme/keys").json()
    daemon.session("theirs", key["key"]).ask("Hello.")
    daemon.session("ours").ask("Hello.")
    names = page.locator(".session-list .name")
    visit(daemon, "tenants")
    expect(row(page, "acme")).to_contain_text("1,000 tokens a day")
    row(page, "acme").get_by_role("link", name="Sessions").click()
    expect(names).to_have_text(["theirs"])
    page.get_by_label("Tenant", exact=True).select_option("default")
    expect(names).to_have_text(["ours"])

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    visit(daemon, "sessions", key["key"])
    expect(names).to_have_text(["theirs"])
    page.get_by_role("link", name="Usage").click()
    expect(row(page, "Tokens a day")).to_contain_text("47 of 1,000")
    page.get_by_role("link", name="Health").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(["Channels", "Deliveries"])
    daemon.http.delete(f"/v1/tenants/acme/keys/{key['id']}").raise_for_status()
    expect(page.get_by_text("The daemon no longer knows your key.")).to_be_visible()


def test_the_list_leads_to_any_tenant_and_asks_nothing_for_each(page, visit, start):
    daemon = start({f"tenants.t{number:03}.keys": [f"key-{number}"] for number in range(130)})
    asked = set()
    page.on("request", lambda request: asked.update(re.findall(r"/v1/(\w+)", request.url)))
    visit(daemon, "tenants")
    expect(page.get_by_text("131 tenants")).to_be_visible()
    press(page, "Next")
    expect(row(page, "t024")).to_be_visible()
    page.get_by_label("Find a tenant").fill("129")
    expect(page.get_by_role("row")).to_have_count(2)
    assert "usage" not in asked and accessibility_faults(page) == []

    page.get_by_role("link", name="t129").click()
    expect(page.get_by_role("main")).to_contain_text("defined in the configuration, so it cannot be changed")
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Export"])
    places = page.get_by_label("This tenant").get_by_role("link")
    assert [link.get_attribute("href") for link in places.all()] == [
        f"#/{view}?tenant=t129" for view in ("overview", "sessions", "jobs", "setup", "usage")
    ]
    places.get_by_text("Setup").click()
    expect(page.get_by_label("Tenant", exact=True)).to_have_value("t129")


def test_a_tenant_is_made_changed_given_keys_exported_and_erased(page, visit, start):
    daemon = start(
        {"models.main.price.input": 1, "models.main.price.output": 2, "agents.extra.model": "main"}
    )
    page.add_init_script("delete Navigator.prototype.clipboard")  # As on plain HTTP.
    page.set_viewport_size({"width": 390, "height": 800})
    visit(daemon, "tenants")
    expect(page.get_by_role("link", name="Tenants", exact=True)).to_be_in_viewport(ratio=0.9)
    press(page, "New tenant")
    fill(page, {"Name": "default", "Tokens a day": "1,000", "Hosts": "api.acme.invalid\nhttps://x"})
    press(page, "Create")
    expect_mistake(page, "Tokens a day", "whole number")
    fill(page, {"Tokens a day": "1000"})
    press(page, "Create")
    expect_mistake(page, "Name", "defined in the configuration")
    fill(page, {"Name": "acme"})
    press(page, "Create")
    expect_mistake(page, "Hosts", "https://x")
    assert fits_the_screen(page) and accessibility_faults(page) == []
    fill(page, {"Hosts": "api.acme.invalid"})
    press(page, "Create")

    press(page, "Edit")
    typed = {
        "Spending a day ($)": "0.5",
        "Spending a month ($)": "400",
        "Each sender's spending a day ($)": "0",
        "Each sender's messages a minute": "20",
        "Messages a minute": "60",
        "Tokens a day": "",
        "Erase idle sessions after": "30",
    }
    fill(page, typed | {"extra": True, "Models": True})
    daemon.http.put("/v1/tenants/acme", json={"max_running_turns": 3}).raise_for_status()
    press(page, "Save")
    expect_mistake(page, "Erase idle sessions after", "unit")
    fill(page, {"Erase idle sessions after": "30d"})
    press(page, "Save")
    press(page.get_by_role("dialog"), "Save and erase")
    expect(page.get_by_role("region", name="Limits")).to_contain_text("$400.00")
    assert daemon.http.get("/v1/tenants/acme").json() == {
        "id": "acme",
        "agents": ["default", "extra"],
        "max_running_turns": 3,
        "messages_per_minute": 60,
        "tokens_per_day": None,
        "spend_per_day": 0.5,
        "spend_per_month": 400,
        "sender_spend_per_day": 0,
        "sender_messages_per_minute": 20,
        "retention": 30 * 86400,
        "may_define": ["models"],
        "hosts": ["api.acme.invalid"],
        "keys": [],
        "configured": False,
        "erasing": False,
    }

    press(page, "Make a key")
    client = daemon.client(key := page.get_by_label("The new key").input_value())
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_focused()
    assert fits_the_screen(page) and accessibility_faults(page) == []
    press(page, "Done")
    expect(page.get_by_label("The new key")).to_have_count(0)
    assert key not in page.content() + page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    press(page, "Edit")
    page.get_by_label("Messages a minute", exact=True).press("Control+a")
    page.keyboard.press("Control+v")
    expect(page.get_by_label("Messages a minute", exact=True)).to_have_value(key)
    press(page, "Cancel")
    client.put("/v1/sessions/theirs", json={}).raise_for_status()
    row(page, "k_").get_by_role("button").click()
    press(page.get_by_role("dialog"), "Revoke")
    expect(row(page, "k_")).to_have_count(0)
    assert client.get("/v1/me").status_code == 401

    with page.expect_download() as saved:
        press(page, "Export")
    lines = list(map(json.loads, Path(saved.value.path()).read_text().splitlines()))
    assert (lines[0]["tenant"], lines[1]["id"], lines[-1]["type"]) == ("acme", "theirs", "end")
    page.route("**/v1/export", lambda route: route.fulfill(body=json.dumps(lines[0])))
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Export")
    expect(page.get_by_role("alert")).to_contain_text("is not whole")
    press(page, "Dismiss")

    press(page, "Erase")
    press(page.get_by_role("dialog"), "Cancel")
    assert not daemon.http.get("/v1/tenants/acme").json()["erasing"]
    press(page, "Erase")
    press(page.get_by_role("dialog"), "Erase")
    expect(page.get_by_text("1 tenant", exact=True)).to_be_visible()
