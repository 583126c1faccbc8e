"""A tenant's own agents, models, MCP servers and channels, in Chromium."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.console import accessibility_faults, expect_mistake, fill, fits_the_screen, press, row
from tests.support.model_server import WEBHOOK_SECRET
from tests.support.platforms.telegram import Telegram

HOSTILE = "<img src=x onerror=alert(1)> " + "w" * 200


@pytest.fixture
def acme(start):
    """A daemon, whose tenant may define everything on the loopback."""
    daemon = start({"agents.default.tools": ["memory", "files"]})
    limits = {"may_define": ["agents", "models", "mcp", "channels"], "hosts": ["127.0.0.1:*"]}
    daemon.http.put("/v1/tenants/acme", json=limits).raise_for_status()
    daemon.http.headers["x-tenant"] = "acme"
    return daemon


def define(daemon, path, **settings):
    daemon.http.put(f"/v1/config/{path}", json=settings).raise_for_status()


def stored(daemon, path):
    found = daemon.http.get(f"/v1/config/{path}").raise_for_status().json()
    return {key: found[key] for key in found.keys() - {"name", "version", "updated_at", "problem", "failure"}}


def save(page, verb="Save"):
    press(page, verb)
    expect(page.get_by_role("heading", level=1)).to_have_text("Setup")


def test_a_customer_is_onboarded_in_the_browser_alone(page, visit, start, own):
    own.always_answer("Roses are red.")
    daemon = start({"models.main.price.input": 1, "models.main.price.output": 2})
    visit(daemon, "tenants")
    press(page, "New tenant")
    fill(page, {"Name": "acme", "Spending a month ($)": "400", "Hosts": urlsplit(own.url).netloc})
    press(page, "Create")
    page.get_by_label("This tenant").get_by_role("link", name="Setup").click()
    page.get_by_role("link", name="Allow it").click()
    press(page, "Edit")
    fill(page, {"Agents": True, "Models": True})
    press(page, "Save")
    press(page, "Make a key")
    key = page.get_by_label("The new key").input_value()
    press(page, "Sign out")
    expect(page.get_by_label("Key", exact=True)).to_be_visible()

    visit(daemon, "setup", key)
    expect(page.get_by_label("Channels")).to_contain_text(
        "may not define channels. The operator can allow it."
    )
    press(page, "New model")
    model = {"Name": "own", "The provider's name for it": "small", "API key": "sk-private"}
    fill(page, model | {"Base URL": "http://127.0.0.1:1/v1"})
    press(page, "Create")
    expect_mistake(page, "Base URL", "127.0.0.1:1 is not among the hosts")
    fill(page, {"Base URL": own.url})
    press(page, "Create")
    expect_mistake(page, "Input ($ for a million tokens)", "the tenant has spend_per_month")
    fill(page, {"Input ($ for a million tokens)": "3", "Output ($ for a million tokens)": "15"})
    save(page, "Create")
    press(page, "New agent")
    fill(page, {"Name": "poet", "Model": ["own"], "System prompt": "Answer in rhyme."})
    save(page, "Create")
    press(page, "Chat with poet")
    page.get_by_label("Message", exact=True).fill("Hello.")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_text("Roses are red.")
    assert own.calls[0].texts("system") == ["Answer in rhyme."]
    assert own.calls[0].headers["authorization"] == "Bearer sk-private"


def test_an_edit_keeps_secrets_and_other_settings_also_through_an_outage(page, visit, acme, own):
    rest = {"base_url": own.url, "options": {"stop": [HOSTILE]}, "retries": 1, "context_tokens": "9000"}
    rest["price"] = {"input": 1e-7, "output": 2, "cache_write": 3}
    define(acme, "models/own", model="small", api_key="sk-private", headers={"X-Org": "private"}, **rest)
    define(acme, "agents/poet", model="own")
    visit(acme, "setup/models.own?tenant=acme")
    fill(page, {"The provider's name for it": "large", "Headers": "X-Org: ********\nX-New: ********"})
    assert "private" not in page.evaluate("String([...document.forms[0]].map((field) => field.value))")
    press(page, "Save")
    expect_mistake(page, "Headers", "X-New: there is none to keep")
    assert accessibility_faults(page) == []
    fill(page, {"Headers": "X-Org: ********"})

    acme.kill()
    page.get_by_role("button", name="Save").click(trial=True)
    page.get_by_role("heading", level=1).scroll_into_view_if_needed()
    page.get_by_label("Base URL").press("Enter")
    expect(page.get_by_role("form").get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_role("form").get_by_role("alert")).to_have_text("The daemon does not answer.")
    acme.configure({"server.listen": urlsplit(acme.url).netloc})
    acme.start().http.headers["x-tenant"] = "acme"
    expect(page.get_by_text("Reconnecting…")).to_have_count(0)
    save(page)
    secrets = {"api_key": "********", "headers": {"X-Org": "********"}}
    assert stored(acme, "models/own") == {"model": "large"} | rest | secrets
    acme.session().ask("Hello.", agent="poet")
    assert [own.calls[0].headers[name] for name in ("authorization", "x-org")] == [
        "Bearer sk-private",
        "private",
    ]

    page.get_by_role("link", name="own", exact=True).click()
    for other, words in (
        ("{", "not JSON"),
        ('{"retrys": 1}', "Did you mean 'retries'?"),
        ('{"model": "x"}', "own"),
    ):
        fill(page, {"Other settings": other})
        press(page, "Save")
        expect_mistake(page, "Other settings", words)
    fill(page, {"Other settings": "", "Headers": "", "Remove the saved API key": True})
    save(page)
    assert stored(acme, "models/own").keys() == {"base_url", "model", "price"}

    press(page, "Delete own")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("alert")).to_contain_text("in use by agents.poet")
    press(page, "Delete poet")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_label("Agents")).to_contain_text("None yet.")


def test_no_editor_overwrites_another_unawares(page, visit, acme):
    define(acme, "agents/poet", extends="default", system="First.", clock=True)
    visit(acme, "setup/agents?tenant=acme")
    fill(page, {"Name": "poet", "Extends": ["default"], "System prompt": "Mine."})
    press(page, "Create")
    expect_mistake(page, "Name", "exists already")
    press(page, "Cancel")

    page.get_by_role("link", name="poet").click()
    other = '{"clock": true, "busy": "queue"}'
    fill(page, {"System prompt": "Mine.", "Inherit the tools": False, "Other settings": other})
    theirs = {"extends": "default", "system": HOSTILE, "max_steps": 5, "timezone": "Asia/Tokyo"}
    define(acme, "agents/poet", **theirs)
    press(page, "Save")
    expect(page.get_by_text("Nothing was saved, since someone else was first.")).to_be_visible()
    expect(page.get_by_label("Changed by someone else")).to_contain_text(HOSTILE)
    page.set_viewport_size({"width": 390, "height": 800})
    assert (
        stored(acme, "agents/poet") == theirs and fits_the_screen(page) and accessibility_faults(page) == []
    )
    press(page, "Merge with my changes")
    expect(page.get_by_label("Steps in a turn")).to_have_value("5")
    save(page)
    assert stored(acme, "agents/poet") == theirs | {"system": "Mine.", "tools": [], "busy": "queue"}

    page.get_by_role("link", name="poet").click()
    fill(page, {"files": True})
    define(acme, "agents/poet", model="main")
    press(page, "Discard my changes")
    expect(page.get_by_label("System prompt")).to_have_value("")
    fill(page, {"System prompt": "Again."})
    acme.http.delete("/v1/config/agents/poet").raise_for_status()
    press(page, "Keep my version")
    save(page)
    assert stored(acme, "agents/poet") == {"model": "main", "system": "Again."}


def test_servers_and_channels_have_their_own_fields_and_say_when_they_are_not_in_force(
    page, visit, acme, own
):
    visit(acme, "setup/mcp?tenant=acme")
    oauth = {"Issuer": own.url, "Client id": "me", "Scopes": "read write"}
    fill(page, {"Name": "tracker", "URL": own.url, "Sign in with OAuth client credentials": True} | oauth)
    press(page, "Create")
    expect_mistake(page, "Client secret", "needs one")
    fill(page, {"Client secret": "private"})
    save(page, "Create")
    before = acme.http.get("/v1/config/mcp/tracker").json()
    assert before["oauth"]["scopes"] == ["read", "write"]
    page.get_by_role("link", name="tracker").click()
    save(page)
    assert acme.http.get("/v1/config/mcp/tracker").json() == before
    press(page, "New agent")
    expect(page.get_by_role("group", name="Tools").locator("label")).to_have_text(
        ["files", "memory", "mcp:tracker"]
    )
    press(page, "Cancel")

    with Telegram() as telegram:
        press(page, "New channel")
        fill(page, {"Name": "bot", "Type": ["slack"], "App-level token": "xapp-1"})
        fill(page, {"Type": ["telegram"], "Bot token": telegram.settings["token"]})
        fill(page, {"API address": telegram.settings["api_url"], "Who needs no pairing": "12, 34"})
        save(page, "Create")
        assert stored(acme, "channels/bot")["allow"] == ["12", "34"]
        page.get_by_role("link", name="bot").click()
        fill(page, {"Type": ["webhook"], "URL": own.url, "Signing secret": WEBHOOK_SECRET})
        save(page)
        assert stored(acme, "channels/bot") == {"type": "webhook", "url": own.url, "secret": "********"}

    acme.http.put("/v1/tenants/acme", json={"may_define": ["mcp"], "hosts": []}).raise_for_status()
    expect(row(page, "tracker")).to_contain_text("is not among the hosts")
    expect(row(page, "bot")).to_contain_text("Not in force")
    page.set_viewport_size({"width": 390, "height": 800})
    assert fits_the_screen(page) and accessibility_faults(page) == []
