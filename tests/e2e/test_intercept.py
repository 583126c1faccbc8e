"""Hooks and scorers, through real turns."""

import json

import pytest

from tests.support.daemon import wait_until

RULES = """
import time
from gateway.plugins import *

def verdict(text):
    if "SECRET" in text:
        return Terminate("leak", score=-1)

@on_request
def request_guard(request):
    return verdict(request.text)

@on_response
async def response_guard(response):
    return verdict(response.text)

@on_tool_call
def call_guard(call):
    return verdict(str(call.arguments))

@on_tool_result
def result_guard(result):
    return verdict(result.output)

@on_request
@on_response
@on_tool_call
@on_tool_result
def mask(seen):
    hide = lambda text: text.replace("SECRET", "***")
    match seen:
        case Request():
            return seen.replace(messages=[one.replace(text=hide(one.text)) for one in seen.messages])
        case Response():
            return seen.replace(text=hide(seen.text))
        case ToolCall():
            seen.arguments["command"] = hide(seen.arguments["command"])
        case ToolResult():
            return seen.replace(output=hide(seen.output))

@on_response
def broken(response):
    how = response.context.metadata["how"]
    time.sleep(100 * (how == "hang"))
    return int(response.text) if how == "raise" else 42 if how == "type" else response.replace(text=7)

@on_request
def unpair(request):
    return request.replace(messages=request.messages[1:])

def length(turn):
    return len(turn.text) + 100 * len(turn.calls)

def failing(turn):
    return 1 / 0
"""
PRINT_IT = "printf 'SEC%s' RET"


@pytest.fixture
def hooked(start, tmp_path):
    (tmp_path / "rules.py").write_text(RULES)

    def hooked(*hooks, **more):
        settings = {"tools": ["shell", "delegate"], "scorers": ["rules:length", "rules:failing"]}
        settings |= {"hooks": [f"rules:{hook}" for hook in hooks], **more}
        return start(
            {f"agents.default.{key}": value for key, value in settings.items()} | {"store.lease_ttl": 10}
        )

    return hooked


@pytest.mark.parametrize(
    ("hook", "play"),
    [
        (
            "response_guard",
            lambda call: (
                call.frames({"choices": [{"delta": {"reasoning": "SECRET"}}]}).say("SEC").answer("RET")
            ),
        ),
        ("call_guard", lambda call: call.use("shell", command="echo SECRET")),
        ("result_guard", lambda call: call.use("shell", command=PRINT_IT)),
    ],
)
def test_what_is_intercepted_reaches_nobody_and_the_scores_are_frozen(hooked, model, hook, play):
    daemon = hooked(hook, completion_gate=True)
    session = daemon.session()
    live = session.live()
    session.send("go")
    play(model.next())
    *seen, ended = live.until("turn.ended")
    assert (ended["status"], ended["exit_reason"], ended["scores"]) == (
        "terminated",
        "leak",
        {f"intercept/{hook}": -1},
    )
    assert not session.events("completion.decided") and len(model.calls) == 1
    assert session.request("POST", f"/turns/{ended['turn']}/scores", name="x", value=1).status_code == 409
    assert "skipped: intercept terminated" in daemon.command("rescore", "s").stdout
    session.send("next")
    assert "SECRET" not in json.dumps([seen, session.events(), model.next().body, daemon.log()])


def test_terminated_input_stays_in_the_events_but_in_no_prompt(hooked, model):
    session = hooked("request_guard").session()
    session.send("kept")
    call = model.next()
    session.send("a SECRET steer", "steer")
    call.use("shell", command="echo result")
    assert session.ending()["status"] == "terminated"
    session.send("next")
    call = model.next()
    assert (call.texts("user"), call.texts("tool")) == (["kept", "next"], ["[Withheld by a rule.]"])
    session.send("an innocent steer", "steer")
    call.use("shell", command=PRINT_IT)
    assert session.ending(2)["status"] == "terminated"
    session.send("last")
    assert b"SECRET" not in model.next().raw and "SECRET steer" in json.dumps(session.events())


def test_later_hooks_see_earlier_rewrites(hooked, model):
    session = hooked("mask", "request_guard", "response_guard", "call_guard", "result_guard").session()
    session.send("my SECRET")
    model.next().say("A SECRET.").use("shell", command=f"echo 'SECRET'; {PRINT_IT}")
    call = model.next()
    assert [message["content"] for message in call.body["messages"]] == ["my ***", "A ***.", "***\n***"]
    call.use("shell", command=PRINT_IT, background=True)
    model.next().answer()
    assert b"SECRET" not in model.next().raw and "SECRET" not in json.dumps(session.events()[2:])


def test_a_bad_hook_fails_the_turn_and_lets_nothing_through(hooked, model):
    daemon = hooked("broken")
    session = daemon.session()
    model.always_answer("SECRET")
    for how, cause in [
        ("raise", "ValueError"),
        ("type", "int"),
        ("text", "bad replacement"),
        ("hang", "within 1 s"),
    ]:
        if how == "hang":
            daemon.reload({"agents.default.hook_timeout": 1})
        ended = session.ask("go", metadata={"how": how})
        assert ended["exit_reason"] == "hook_error" and cause in ended["notice"]
    assert "SECRET" not in json.dumps(session.events())


def test_a_rewrite_cannot_part_a_call_from_its_result(hooked):
    assert "may not add, remove" in hooked("unpair").session().ask("go")["notice"]


def test_scorers_feedback_and_rescore(hooked, model):
    daemon = hooked()
    daemon.session().send("go")
    model.next().use("shell", command="true")
    model.next().answer("four")
    path = f"/turns/{daemon.session().ending()['turn']}"
    daemon.session().request("POST", f"{path}/scores", name="length", value=0)
    daemon.session().request("POST", f"{path}/scores", name="thumbs", value=1)
    assert (daemon.session().ending()["scores"], daemon.session().get(path)["scores"]["length"]) == (
        {"length": 104},
        0,
    )
    assert json.loads(daemon.command("rescore", "--json").stdout)["turns"][0]["scores"] == {
        "length": 104,
        "thumbs": 1,
    }


def test_a_parents_scoring_leaves_a_terminated_delegate_alone(hooked, model):
    daemon = hooked("response_guard")
    daemon.session().send("go")
    model.next().use("delegate", task="t")
    model.next().answer("SECRET")
    model.next().answer()
    assert daemon.session().ending()["scores"] == {"length": 102}
    child, _ = json.loads(daemon.command("rescore", "--json").stdout)["turns"]
    assert (child["status"], child["scores"]) == ("skipped", {"intercept/response_guard": -1})


@pytest.mark.parametrize("stream", [False, True])
def test_an_openai_caller_gets_a_clean_ending(hooked, model, stream):
    model.always_answer("SECRET")
    body = {"model": "default", "stream": stream, "messages": [{"role": "user", "content": "go"}]}
    response = hooked("response_guard").http.post("/v1/chat/completions", json=body)
    assert response.status_code == 200 and "terminated" in response.text and "SECRET" not in response.text
    assert response.text.count("[DONE]") == stream


def test_a_takeover_after_a_termination_changes_nothing(hooked, model):
    daemon = hooked("response_guard")
    model.always_answer("SECRET")
    before = daemon.session().ask("go")
    daemon.kill()
    daemon.start()
    assert wait_until(daemon.session().events)[-1]["seq"] == before["seq"] and len(model.calls) == 1


@pytest.mark.parametrize(
    ("hook", "cause"),
    [("rules:absent", "absent"), ("rules:length", "@on_request"), ("rules", "module:function")],
)
def test_a_hook_that_cannot_be_used_is_named(daemons, tmp_path, hook, cause):
    (tmp_path / "rules.py").write_text(RULES)
    refusal = daemons({"agents.default.hooks": [hook]}).command("check").stderr
    assert "agents.default.hooks" in refusal and cause in refusal
