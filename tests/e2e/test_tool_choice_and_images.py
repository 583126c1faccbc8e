"""A caller's choice of tool, and the images that tools return."""

import sys
from pathlib import Path

GIF = "data:image/gif;base64,R0lGOA=="
LOOK = {"type": "function", "function": {"name": "look"}}


def complete(daemon, messages, **fields):
    body = {"model": "default", "messages": messages, "tools": [LOOK], **fields}
    return daemon.http.post("/v1/chat/completions", json=body).raise_for_status().json()["choices"][0]


def test_a_required_call_does_not_trap_the_turn_in_our_own_tools(start, model):
    daemon = start({"agents.default.tools": ["files"]})
    model.autopilot = lambda call: (
        call.use("read_file", path="none") if "tool_choice" in call.body else call.answer()
    )
    choice = complete(daemon, [{"role": "user", "content": "Go."}], tool_choice="required")
    assert choice["message"]["content"] == "ok" and len(model.calls) == 2


def test_a_callers_image_is_shown_or_else_left_out(start, model):
    daemon, messages = start(), [{"role": "user", "content": "Go."}]
    model.autopilot = lambda call: call.use("look")
    messages.append(complete(daemon, messages)["message"])
    content = [{"type": "text", "text": "A page."}, {"type": "image_url", "image_url": {"url": GIF}}]
    messages.append({"role": "tool", "tool_call_id": messages[1]["tool_calls"][0]["id"], "content": content})
    model.autopilot = lambda call: call.refuse(400) if GIF in str(call.body) else call.answer()
    assert complete(daemon, messages)["message"]["content"] == "ok"
    _, shown, without = model.calls
    assert GIF in str(shown.texts("user")) and "An image, left out" in without.texts("tool")[0]

    model.always_answer()
    complete(daemon, [{"role": "user", "content": "A history that we don't hold."}, *messages[1:]])
    assert GIF in str(model.calls[-1].texts("user"))


def test_an_mcp_tools_image_is_shown(start, model):
    command = [sys.executable, str(Path(__file__).parents[1] / "support" / "raw_mcp_server.py")]
    settings = {
        "mcp.raw.command": command,
        "agents.default.tools": ["mcp:raw"],
        "agents.default.approval": "never",
    }
    session = start(settings).session()
    session.send("Go.")
    model.next().use("raw__reply", content=[{"type": "image", "mimeType": "image/png", "data": "R0lGOA=="}])
    assert GIF in str(model.next().texts("user"))
    assert GIF in str(session.get("/transcript"))


def test_a_schema_that_comes_with_the_results_holds_and_is_asked_for_once(start, model):
    daemon, messages = start(), [{"role": "user", "content": "Go."}]
    model.autopilot = lambda call: call.use("look")
    as_json = {"response_format": {"type": "json_object"}}
    for fields in ({}, as_json):
        messages.append(reply := complete(daemon, messages, **fields)["message"])
        messages.append({"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "A page."})
    answers = iter(["No JSON.", '{"seen": true}'])
    model.autopilot = lambda call: call.answer(next(answers))
    assert complete(daemon, messages, **as_json)["message"]["content"] == '{"seen": true}'
    assert [str(call.texts("user")).count("JSON Schema") for call in model.calls] == [0, 1, 1, 2]
