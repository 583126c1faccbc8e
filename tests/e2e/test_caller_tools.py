"""Tools that the caller runs, through our own API."""

import pytest

COLOUR = {"name": "colour", "description": "The page's colour.", "parameters": {"type": "object"}}
MASK = """
from dataclasses import replace
from gateway.plugins import on_tool_result

@on_tool_result
def mask(result):
    return replace(result, output=result.output.replace("secret", "[masked]"))
"""


def answer(session, call, output, **fields):
    return session.request("POST", f"/calls/{call['call']}", output=output, **fields).status_code


def test_calls_wait_for_their_results_across_a_crash(start, model, store_url, tmp_path):
    (tmp_path / "rules.py").write_text(MASK)
    daemon = start(
        {"store.url": store_url, "agents.default.tools": ["files"], "agents.default.hooks": ["rules:mask"]}
    )
    session = daemon.session()
    session.request("PUT", tools=[COLOUR]).raise_for_status()
    session.send("go")
    model.next().use(("colour", {"of": "a"}), ("read_file", {"path": "none"}), ("colour", {"of": "b"}))
    session.wait_for("tool.requested", 2)
    assert len(session.events("tool.finished")) == 1
    session.send("and be quick", "redirect")
    daemon.kill()
    daemon.start()
    first, second = session.get()["calls"]
    assert (first["name"], first["arguments"], second["arguments"]) == ("colour", {"of": "a"}, {"of": "b"})
    assert [event["type"] for event in daemon.http.get("/v1/events").json()["events"]] == [
        "tool.requested"
    ] * 2
    assert [answer(session, second, output) for output in ("a secret", "a secret", "red")] == [202, 202, 409]
    assert answer(session, first, "no page", error=True) == 202
    resumed = model.next()
    assert (
        resumed.texts("tool")[::2] == ["no page", "a [masked]"]
        and resumed.texts("user")[-1] == "and be quick"
    )
    statuses = {event["call"]: event["status"] for event in session.events("tool.finished")}
    assert (statuses[first["call"]], statuses[second["call"]]) == ("error", "ok")
    assert [answer(session, second, "a secret"), answer(session, {"call": "other"}, "")] == [202, 404]
    assert "secret" not in str(session.events()) and session.get()["calls"] == []


@pytest.mark.parametrize("status", ["cancelled", "unknown"])
def test_a_closed_call_takes_no_result(start, model, status):
    session = start({"agents.default.tool_timeout": 0.05 if status == "unknown" else 600}).session()
    session.request("PUT", tools=[COLOUR])
    session.send("go")
    model.next().use("colour")
    call = session.wait_for("tool.requested")
    if status == "cancelled":
        session.stop()
    assert session.wait_for("tool.finished")["status"] == status
    assert answer(session, call, "late") == 409


def test_bad_declarations_change_nothing(start):
    session = start({"agents.default.tools": ["files"]}).session()
    session.request("PUT", tools=[COLOUR])
    deep = {}
    for _ in range(70):
        deep = {"items": deep}
    for tools, cause in (
        ([{"name": "read_file"}], "read_file"),
        ([COLOUR, COLOUR], "two tools"),
        ([{"name": "a b"}], "name"),
        ([{"name": "deep", "parameters": deep}], "deep"),
        ([{"name": "t", "parameters": {"properties": {"a": {"type": ["string", "text"]}}}}], "type 'text'"),
        ([{"name": "t", "parameters": {"anyOf": [{"$ref": "other.json"}]}}], "outside"),
        ([{"name": "t", "parameters": {"properties": ["a"]}}], "`properties`"),
    ):
        refusal = session.request("PUT", tools=tools)
        assert refusal.status_code == 400 and cause in refusal.json()["error"]["message"]
    assert [tool["name"] for tool in session.get()["tools"]] == ["colour"]
    careless = {"properties": {"type": {"type": "string", "required": True}, "$ref": {"properties": []}}}
    assert session.request("PUT", tools=[{"name": "t", "parameters": careless}]).status_code == 200
