"""The list of sessions: titles, owners, recency and filters, on both stores."""

import json

import pytest

from tests.support.daemon import wait_until


@pytest.fixture
def daemon(start, store_url, model):
    model.always_answer()
    agents = {"agents.default.tools": ["delegate"], "agents.other.model": "main"}
    return start({"store.url": store_url, "server.max_running_turns": 1} | agents)


def listed(daemon, **query):
    """Two at a time, so that every test turns pages."""
    names, after = [], ""
    while after is not None:
        page = (
            daemon.http.get("/v1/sessions", params={"limit": 2, "after": after, **query})
            .raise_for_status()
            .json()
        )
        names, after = names + [session["id"] for session in page["sessions"]], page["next"]
    return names


def test_recency_and_filters(daemon, model):
    for name, sender in zip("bcadeb", ("ada", "bob", "ada", "ada", None, "bob"), strict=True):
        daemon.session(name).ask("Hello", sender=sender, agent="other" if name in "cd" else None)
    assert listed(daemon, order="recent") == list("bedac")
    assert listed(daemon, order="recent", owner="ada") == list("bda")
    assert listed(daemon, owner="ada") == list("abd") and listed(daemon, owner="ad") == []
    assert listed(daemon, agent="other") == list("cd") and listed(daemon, agent="other", owner="bob") == ["c"]
    daemon.session("b").request("PUT", title="Élan vital")
    assert listed(daemon, search="hELL") == list("edac") and listed(daemon, search="éLAN") == ["b"]
    assert listed(daemon, search="a", owner="ada") == list("ba")
    found = json.loads(daemon.command("sessions", "--search", "VITAL", "--json").stdout)["sessions"]
    assert [session["id"] for session in found] == ["b"]

    model.autopilot = None
    daemon.session("c").send("Hold")
    held = model.next()
    daemon.session("a").send("Wait")
    assert listed(daemon, order="recent") == list("acbed")
    assert listed(daemon, state="running") == ["c"] and listed(daemon, state="waiting", order="recent") == [
        "a"
    ]
    assert listed(daemon, state="idle") == list("bde") and listed(daemon, state="busy") == list("ac")
    daemon.session("c").stop()
    held.wait_until_abandoned()
    assert listed(daemon, ending="interrupted") == ["c"]
    assert daemon.session("c").get()["last_ending"] == {
        "status": "interrupted",
        "exit_reason": "interrupted_during_api_call",
        "source": "user_stop",
        "incomplete": False,
    }


def test_kinds(daemon, model):
    model.autopilot = lambda call: (
        call.use("delegate", task="A part")
        if "Split" in call.texts("user")[-1] and not call.texts("tool")
        else call.answer()
    )
    daemon.session("job-hunt").ask("Split", sender="ada")
    daemon.http.post(
        "/v1/chat/completions", json={"model": "default", "messages": [{"role": "user", "content": "Hi"}]}
    )
    daemon.http.put("/v1/jobs/j", json={"schedule": {"every": "9d"}, "prompt": "Report"})
    daemon.http.post("/v1/jobs/j/runs").raise_for_status()
    wait_until(lambda: len(listed(daemon)) == 4)
    for kind, title in {"chat": "Split", "delegate": "A part", "completion": "Hi", "job": "Report"}.items():
        [found] = daemon.http.get("/v1/sessions", params={"kind": kind}).json()["sessions"]
        assert (found["kind"], found["title"], found["owner"]) == (
            kind,
            title,
            "ada" if kind == "chat" else None,
        )


def test_titles_and_owners(daemon):
    session = daemon.session()
    session.ask(" Plan\n a \x1b trip " + "é" * 200)
    session.ask("More", sender="eve")
    assert (session.get()["title"], session.get()["owner"]) == (("Plan a trip " + "é" * 200)[:80], None)
    session.request("PUT", title="Rome", owner="ada").raise_for_status()
    assert session.get()["title"] == "Rome" and listed(daemon, owner="ada") == ["s"]
    session.request("PUT", owner="bob")
    assert listed(daemon, owner="ada", order="recent") == [] and listed(daemon, owner="bob") == ["s"]
    session.request("DELETE")
    assert listed(daemon, owner="bob", order="recent") == listed(daemon, order="recent") == []

    session.request("PUT", title="Named first")
    session.ask("Hello", sender="ada")
    assert (session.get()["title"], session.get()["owner"]) == ("Named first", "ada")
    for bad in (
        {"order": "old"},
        {"order": "recent", "after": "s"},
        {"kind": "x"},
        {"search": "s", "order": "name"},
    ):
        assert daemon.http.get("/v1/sessions", params=bad).status_code == 400


def test_a_first_message_that_is_withdrawn_takes_its_title_along(daemon, model):
    model.autopilot = None
    daemon.session("holder").send("Hold the slot")
    model.next()
    (session := daemon.session()).send("My password", id="oops")
    assert session.get()["title"] == "My password"
    session.request("DELETE", "/messages/oops").raise_for_status()
    assert session.get()["title"] is None
    session.send("Hello")
    assert session.get()["title"] == "Hello"
