"""A client that sends its whole history each time has one session, and a task is one turn."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.daemon import wait_until

BASH = {"type": "function", "function": {"name": "Bash", "parameters": {"type": "object"}}}
GUARD = """
from gateway.plugins import Terminate, on_tool_call

@on_tool_call
def guard(call):
    return Terminate("forbidden")
"""


def user(text):
    return {"role": "user", "content": text}


def result(reply, output="done"):
    return [{"role": "tool", "tool_call_id": call["id"], "content": output} for call in reply["tool_calls"]]


def play(call):
    """Calls a tool when told to work, until it has done so twice. Otherwise it answers."""
    if "work" in call.texts("user")[0] and len(call.texts("tool")) < 2:
        call.use("Bash", command="ls")
    else:
        call.answer("ok")


class Client:
    def __init__(self, daemon, **headers):
        self.daemon, self.headers = daemon, headers

    def post(self, *messages, **fields):
        body = {"model": "default", "messages": messages, "tools": [BASH]} | fields
        return self.daemon.http.post("/v1/chat/completions", json=body, headers=self.headers)

    def ask(self, *messages, **fields):
        self.body = self.post(*messages, **fields).raise_for_status().json()
        self.session = self.daemon.session(self.body["turnkeeper"]["session"])
        return self.body["choices"][0]["message"]


@pytest.fixture
def client(daemon, model):
    model.autopilot = play
    return Client(daemon)


def sessions(daemon):
    return len(daemon.http.get("/v1/sessions").json()["sessions"])


def test_a_task_is_one_turn_through_two_nodes_and_a_crash(start, model, redis):
    nodes = [start({"store.url": redis.url}, name) for name in "ab"]
    model.autopilot, (one, other) = play, map(Client, nodes)
    history = [{"role": "system", "content": "Be a coder."}, user("work")]
    history += [reply := one.ask(*history), *result(reply)]
    one.session.send("Use tabs.", "steer")
    nodes[0].kill()
    history[1] = user([{"type": "text", "text": "work", "cache_control": {"type": "ephemeral"}}])
    history += [reply := other.ask(*history), *result(reply)]
    assert other.body["usage"]["prompt_tokens"] == 40
    history += [other.ask(*history), user("Thanks.")]
    assert other.ask(*history)["content"] == "ok" and sessions(nodes[1]) == 1
    assert len(other.session.events("turn.started")) == 2 and not other.session.events("history.imported")
    assert model.calls[-1].texts("user") == ["work", "Use tabs.", "Thanks."]
    assert model.calls[-1].texts("system") == ["Be a coder."]
    for earlier, later in zip(model.calls, model.calls[1:], strict=False):
        assert later.body["messages"][: len(earlier.body["messages"])] == earlier.body["messages"]


def test_two_runs_with_the_same_words_share_no_session(client, daemon):
    for tools in ([BASH], None):
        replies = [client.ask(user("hello"), tools=tools) for _ in range(2)]
        for reply, text in zip(replies, "ab", strict=True):
            client.ask(user("hello"), reply, user(text), tools=tools)
            assert [event["text"] for event in client.session.events("message.applied")] == ["hello", text]
    assert sessions(daemon) == 4


def test_another_tenant_cannot_go_on_with_a_turn(start, model):
    daemon, model.autopilot = start({"tenants.acme.keys": ["acme-key"]}), play
    owner, other = Client(daemon), Client(daemon, authorization="Bearer acme-key")
    reply = owner.ask(user("work"))
    other.ask(user("work"), reply, *result(reply, "forged"))
    assert other.session.path != owner.session.path and len(owner.session.get()["calls"]) == 1


def test_a_changed_history_is_taken_as_it_comes(client, model):
    client.ask(user("hello"))
    client.ask(user("hello"), {"role": "assistant", "content": "Edited."}, user("more"))
    assert model.calls[-1].texts("assistant") == ["Edited."]

    history = [user("work")]
    history += [reply := client.ask(*history), *result(reply, "long output")]
    task = client.session
    task.send("Use tabs.", "steer")
    history += [reply := client.ask(*history), *result(reply)]
    history[2]["content"] = "[cleared]"
    client.ask(*history, user("Hurry."))
    assert client.session.path == task.path and model.calls[-1].texts("tool") == ["[cleared]", "done"]
    assert model.calls[-1].texts("user") == ["work", "Use tabs.", "Hurry."]


def test_a_side_request_does_not_derail_the_task(client, model):
    reply = client.ask(user("work"))
    task = client.session
    client.ask(user("Give this a title."), tools=None)
    client.ask(user("work"), user("What are you doing?"))
    client.ask(user("work"), reply, *result(reply))
    assert client.session.path == task.path and model.calls[-1].texts("user") == ["work"]


def test_a_repeat_of_results_calls_the_model_once_unless_that_failed(client, model):
    history = [user("work"), reply := client.ask(user("work")), *result(reply)]
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: client.ask(*history), range(2)))
    assert replies[0] == replies[1] == client.ask(*history) and len(model.calls) == 2
    history += [replies[0], *result(replies[0])]
    model.autopilot = lambda call: call.refuse(401)
    assert client.post(*history).status_code == 502
    model.autopilot = play
    assert client.ask(*history)["content"] == "ok" and sessions(client.daemon) == 1


def test_results_for_a_stopped_turn_get_its_ending(client, model):
    reply = client.ask(user("work"))
    client.session.stop()
    client.session.ending()
    assert "tool_calls" not in client.ask(user("work"), reply, *result(reply))
    assert client.body["turnkeeper"]["exit_reason"] == "interrupted_by_user" and len(model.calls) == 1


def test_a_termination_is_repeated(start, model, tmp_path):
    (tmp_path / "rules.py").write_text(GUARD)
    client, model.autopilot = Client(start({"agents.default.hooks": ["rules:guard"]})), play
    for _ in range(2):
        assert "tool_calls" not in client.ask(user("work"))
        assert client.body["turnkeeper"]["status"] == "terminated"
        assert "forbidden" in client.body["choices"][0]["message"]["content"]
    frames = [
        json.loads(frame[6:]) for frame in client.post(user("work"), stream=True).text.split("\n\n")[:-2]
    ]
    assert "forbidden" in "".join(frame["choices"][0]["delta"].get("content", "") for frame in frames)
    assert len(model.calls) == 1


def test_a_client_that_never_comes_back_is_named_and_its_late_results_are_taken(start, model):
    client, model.autopilot = Client(start({"agents.default.tool_timeout": 0.05})), play
    reply = client.ask(user("work"))
    assert client.session.ending()["source"] == "caller_gone" and len(model.calls) == 1
    client.ask(user("work"), reply, *result(reply, "late"))
    assert model.calls[-1].texts("tool") == ["late"]


def test_a_client_that_hangs_up_in_mid_answer_is_named(daemon, model):
    body = {"model": "default", "messages": [user("go")], "tools": [BASH], "stream": True}
    with daemon.http.stream("POST", "/v1/chat/completions", json=body) as response:
        call = model.next()
    call.wait_until_abandoned()
    session = daemon.session(response.headers["x-turnkeeper-session"])
    assert wait_until(session.ending)["source"] == "caller_gone"


def test_a_named_session_takes_results_once(daemon, model):
    client, model.autopilot = Client(daemon, **{"x-session-id": "s"}), play
    reply = client.ask(user("work"))
    again = client.ask(*result(reply))
    assert client.ask(reply, *result(reply)) == again and len(model.calls) == 2
    assert client.post(*result({"tool_calls": [{"id": "other"}]})).status_code == 409
    assert client.ask(*result(again))["content"] == "ok" and len(daemon.session().events("turn.started")) == 1


def test_results_that_do_not_fit_the_calls_are_refused(client, model):
    model.autopilot = lambda call: call.use(("Bash", {}), ("Bash", {}))
    reply = client.ask(user("work"))
    half = reply | {"tool_calls": reply["tool_calls"][:1]}
    for messages, cause in (
        ([reply, *result(half)], "needs one result"),
        ([half, *result(half)], "needs a result"),
        ([half, *result(reply)], "without its call"),
    ):
        refusal = client.post(user("work"), *messages)
        assert refusal.status_code == 400 and cause in json.dumps(refusal.json())
        assert refusal.json()["error"]["type"] == "invalid_request_error"
    assert len(client.session.get()["calls"]) == 2


def test_opencodes_session_header_names_its_own_conversation(daemon, model):
    model.autopilot = play
    client = Client(daemon, **{"x-session-id": "ses_1", "user-agent": "opencode/1.0 ai-sdk/provider-utils"})
    client.ask(user("Give this a title."), tools=None)
    reply = client.ask(user("work"))
    assert model.calls[-1].texts("user") == ["work"]
    assert client.ask(user("work")) == reply and len(model.calls) == 2
    client.ask(user("A summary."), user("Go on."))
    assert model.calls[-1].texts("user") == ["A summary.", "Go on."]


def test_a_steer_stays_in_a_history_that_the_client_has_changed(client, model):
    history = [user("work")]
    history += [reply := client.ask(*history), *result(reply)]
    client.session.send("Use tabs.", "steer")
    history += [reply := client.ask(*history), *result(reply)]
    history += [client.ask(*history), user("More.")]
    model.autopilot = lambda call: call.use("Bash", command="ls")
    history += [reply := client.ask(*history), *result(reply)]
    task, model.autopilot = client.session, play

    def prompt_for(*messages):
        client.ask(*messages)
        return model.calls[-1].texts("user")

    history[2]["content"] = "[cleared]"
    assert prompt_for(*history) == ["work", "Use tabs.", "More."] and client.session.path == task.path
    assert model.calls[-1].body["messages"][3]["content"] == "Use tabs."
    assert prompt_for(*history[:5], user("Summarise.")) == ["work", "Use tabs.", "Summarise."]
    assert prompt_for(user("Summary."), *history[3:5]) == ["Summary.", "Use tabs."]
    assert prompt_for(user("work"), user("Anew.")) == ["work", "Anew."]
