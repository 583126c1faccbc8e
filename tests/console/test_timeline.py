"""A turn's timeline, and a message's receipt."""

import re

from playwright.sync_api import expect

from tests.support.agents import scripted
from tests.support.console import accessibility_faults, fits_the_screen
from tests.support.console_chat import button, message, send

SHELL = {"agents.default.tools": ["shell"]}


def step(page, text):
    return page.locator(".steps > li", has_text=text)


def test_the_timeline_has_the_policies_decisions(page, visit, start, model):
    agent = {
        "routing.capable": "main",
        "routing.efficient": "small",
        "profile": "fast",
        "completion_gate": True,
        "completion_checker": "main",
    }
    small = {"models.small.base_url": model.url, "models.small.model": "small"}
    small |= {
        "models.small.price.input": 1000,
        "models.small.price.cached_input": 1000,
        "models.small.price.output": 0,
    }
    visit(start(SHELL | small | {f"agents.default.{key}": value for key, value in agent.items()}))
    send(page, "Run the tests.")
    for _ in range(2):
        model.next().use("shell", command="echo 'No space left on device'; exit 1")
    model.next().answer("I ran the tests. Goodbye.")
    model.next().answer('{"unsupported": [], "missing": ["a test run"]}')
    model.next().answer("Sorry.")
    model.next().answer('{"unsupported": [], "missing": []}')
    expect(page.locator(".steps .title")).to_contain_text(
        ["efficient tier", "shell · failed", "Switched to the capable tier", "Escalated", "Completion gate"]
    )
    expect(page.locator(".verdict")).to_contain_text("the tests were not run")
    expect(page.locator(".session-list .badge")).to_have_text("Incomplete")
    expect(step(page, "Model call 1")).to_contain_text(
        re.compile(r"took [\d.]+ m?s.*efficient tier.*\$0\.04")
    )
    expect(step(page, "Model call 3")).to_contain_text(re.compile("capable tier.*removed 1 sentence"))
    expect(step(page, "found 1 fault")).to_contain_text("Missing: a test run")
    expect(step(page, "found no fault")).to_be_visible()
    expect(page.locator(".verdict")).to_contain_text(re.compile("Actions.*Removed1 unbacked sentence"))
    assert not accessibility_faults(page)


def test_an_external_agents_overlapping_calls_and_interim_answer(page, visit, start, model):
    daemon = start(scripted.settings(model))
    visit(daemon)
    send(page, "Go.")
    scripted.play_a_steered_turn(model, daemon.session())
    answers = ["Trying slow.", "Trying quick.", "First answer.", "Second answer."]
    expect(page.locator(".answer")).to_have_text(answers)
    expect(page.locator(".tool")).to_contain_text(["slow result", "quick result"])
    expect(page.locator(".steps")).to_contain_text("Model call 3 · the turn went on")
    expect(step(page, "succeeded")).to_contain_text(
        [re.compile(f"{name}.*took") for name in ("slow", "quick")]
    )


def test_it_names_the_versions_of_a_tenants_agent_and_the_trace(page, visit, start, model, receiver):
    key = "the-key-of-the-tenant-acme"
    acme = {"keys": [key], "may_define": ["agents", "models"], "hosts": [model.url.split("/")[2]]}
    daemon = start({"telemetry.otlp": receiver.url} | {f"tenants.acme.{name}": acme[name] for name in acme})
    own = {"base_url": model.url, "model": "small"}
    for path, definition in ("models/own", own), ("agents/poet", {"model": "own"}):
        daemon.client(key).put(f"/v1/config/{path}", json=definition).raise_for_status()
    model.always_answer()
    (session := daemon.session(key=key)).ask("Rhyme.", agent="poet")
    visit(daemon, key=key)
    expect(page.locator(".verdict")).to_contain_text(session.wait_for("turn.started")["trace"])
    version = session.wait_for("turn.configured")["versions"]["models.own"]
    expect(step(page, "of its agent")).to_contain_text(f"models.own v{version}")


def test_on_a_phone_back_leaves_it_and_a_dropped_message_has_no_turn(page, visit, daemon, model):
    session = daemon.session()
    session.request("PUT", tools=[{"name": "colour"}]).raise_for_status()
    session.send("Hello.")
    model.next().answer()
    session.ending()
    session.send("Which colour?")
    model.next().use("colour")
    session.send("Never mind.", "queue", id="mistake")
    session.request("DELETE", "/messages/mistake").raise_for_status()
    page.set_viewport_size({"width": 390, "height": 800})
    visit(daemon)
    expect(page.locator(".tool")).to_contain_text("With the caller")

    page.get_by_role("link", name="mistake").click()
    expect(page.get_by_label("Receipt", exact=True)).to_contain_text("Dropped: it was withdrawn")
    expect(page.locator(".timeline")).to_have_count(0)
    page.go_back()
    page.get_by_role("link", name="Timeline", exact=True).click()
    expect(page.get_by_role("heading", name="Waiting for the caller to run colour")).to_be_visible()
    expect(page.locator(".steps")).not_to_contain_text("Dropped")
    assert fits_the_screen(page)
    button(page, "Stop").click()
    expect(step(page, "colour · cancelled")).to_contain_text("Run by the caller")
    button(page, "Earlier turn").click()
    expect(page.locator(".steps")).to_contain_text("Hello.")
    page.go_back()
    expect(message(page, "Which colour?")).to_be_visible()
