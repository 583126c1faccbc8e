"""The `ag-ui` engine, against an agent that each test plays by hand."""

import base64
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.ag_ui import STARTED, Run, call, event, result, settings_for, text
from tests.support.daemon import Daemon
from tests.support.model_server import ModelServer

SECRET = "a-secret-of-the-agent"
COLOUR = {"name": "colour", "description": "The page's colour.", "parameters": {"type": "object"}}
HOOKS = """
from gateway.plugins import *

@on_request
def hide(request):
    hidden = [message.replace(text=message.text.replace("1234", "****")) for message in request.messages]
    return request.replace(messages=hidden)

@on_response
def shout(response):
    return Terminate("leak") if "leak" in response.text else response.replace(text=response.text.upper())

@on_tool_call
def calls(call): ...

@on_tool_result
def results(result): ...
"""
_names = itertools.count()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon for all the tests that need no other, each with a session of its own."""
    folder = tmp_path_factory.mktemp("ag-ui")
    (folder / "rules.py").write_text(HOOKS)
    with ModelServer() as server:
        settings = {
            **settings_for(server),
            "agents.default.headers.Authorization": f"Bearer {SECRET}",
            "agents.default.tools": ["schedule"],
            **settings_for(server, "hasty"),
            "agents.hasty.approval_timeout": 0.05,
            **settings_for(server, "hooked"),
            "agents.hooked.hooks": ["rules:hide", "rules:shout"],
            "tenants.acme.keys": ["the-key-of-acme"],
            "tenants.thrifty.keys": ["the-key-of-thrifty"],
            "tenants.thrifty.tokens_per_day": 100,
        }
        daemon = Daemon(folder, "a", server.url, settings).start()
        yield daemon, server
        daemon.kill()
    assert not [line for line in daemon.log() if line["event"].endswith(".crashed")]
    assert SECRET not in str(daemon.log())


@pytest.fixture
def daemon(shared):
    return shared[0]


@pytest.fixture
def session(daemon):
    return daemon.session(f"s{next(_names)}")


@pytest.fixture
def next_run(shared):
    yield lambda: Run.next(shared[1])
    unexpected = [shared[1].unplayed.get() for _ in range(shared[1].unplayed.qsize())]
    assert not unexpected


@pytest.fixture
def ask(session, next_run):
    def send(words="go", **fields):
        session.send(words, **fields)
        return next_run()

    return send


def statuses(session):
    return [finished["status"] for finished in session.events("tool.finished")]


def decide(session, approve, number=1):
    request = session.wait_for("approval.requested", number)
    session.request("POST", f"/approvals/{request['approval']}", approve=approve).raise_for_status()
    return request


def about(call_id):
    return {"id": f"about-{call_id}", "reason": "tool_call", "toolCallId": call_id}


# Requests


def test_a_request_says_who_asks_and_what(session, ask):
    session.request("PUT", instructions="Be brief.").raise_for_status()
    picture = base64.b64encode(b"\x89PNG and so on").decode()
    content = [{"type": "image_url", "image_url": f"data:image/png;base64,{picture}"}]
    run = ask(None, content=content, sender="ann", metadata={"plan": "pro"})
    run.answer()
    assert run.body["forwardedProps"]["turnkeeper"] == {
        "tenant": "default",
        "session": session.path.rpartition("/")[2],
        "turn": session.ending()["turn"],
        "sender": "ann",
        "metadata": {"plan": "pro"},
    }
    system, user = run.messages
    assert system["role"] == "system" and "Be brief." in system["content"]
    assert user["content"][-1]["source"] == {"type": "data", "value": picture, "mimeType": "image/png"}
    assert run.request.headers["authorization"] == f"Bearer {SECRET}"


def test_a_thread_is_one_sessions_own_until_it_is_erased(daemon, next_run):
    def thread_of(session):
        count = len(session.events("turn.ended")) if session.request("GET").is_success else 0
        session.send("go")
        (run := next_run()).answer()
        session.ending(count + 1)
        return run.body["threadId"]

    ours, theirs = daemon.session("same"), daemon.session("same", "the-key-of-acme")
    first = thread_of(ours)
    assert thread_of(ours) == first != thread_of(theirs)
    ours.request("DELETE").raise_for_status()
    assert thread_of(ours) != first


def test_the_history_only_grows(session, ask):
    (first := ask("one")).answer("1")
    session.ending()
    assert "nothing will be summarised" in session.request("POST", "/commands", text="/compact").text
    (second := ask("two")).answer("2")
    session.ending(2)
    (third := ask("three")).answer("3")
    assert third.said == ["one", "1", "two", "2", "three"]
    assert third.messages[:3] == second.messages and second.messages[:1] == first.messages


# Text and calls


def test_text_and_reasoning_are_streamed(session, ask):
    run = ask()
    live = session.live()
    run.send(event("REASONING_MESSAGE_CONTENT", messageId="r", delta="Hm."), event("OF_THE_FUTURE"))
    assert live.until("reasoning.delta")[-1]["text"] == "Hm."
    run.send(*text("Hello \ud83d", "\ude00 \udc00"))
    assert live.until("text.delta")[-1]["text"].startswith("Hello")
    run.finish(
        event("TEXT_MESSAGE_CHUNK", messageId="other", delta="Not its own.", subagentRunId="sub"),
        event("TEXT_MESSAGE_CHUNK", messageId="second", delta="In "),
        event("TEXT_MESSAGE_CHUNK", delta="chunks."),
    )
    assert session.ending()["text"] == "Hello \U0001f600 \ufffd\n\nIn chunks."
    live.response.close()


def test_calls_are_recorded_and_go_back_under_the_agents_ids(session, ask):
    first, second = call("a.1", arguments='{"n":1}', message="m"), call("b", message="m")
    ask().finish(
        *text("On it.", id="m"),
        *itertools.chain(*zip(first, second, strict=True)),
        result("b", "two"),
        result("a.1", [{"type": "text", "text": "one"}]),
        event("TOOL_CALL_CHUNK", toolCallId="c", toolCallName="ship", delta='{"n"'),
        event("TOOL_CALL_CHUNK", delta=":3}"),
        *text("Done."),
    )
    assert session.ending()["text"] == "Done." and statuses(session) == ["ok", "ok", "unknown"]
    assert [started["arguments"] for started in session.events("tool.started")] == [{"n": 1}, {}, {"n": 3}]
    (run := ask()).answer()
    _, both, one, two, _, unknown, answer, _ = run.messages
    assert [both["id"], one["id"], two["id"], answer["id"]] == ["m", "result-a.1", "result-b", "answer"]
    assert [made["id"] for made in both["toolCalls"]] == ["a.1", "b"] and both["content"] == "On it."
    assert (one["content"], one["toolCallId"]) == ("one", "a.1") and "unknown" in unknown["error"]


def test_a_call_is_recorded_even_if_its_id_was_used_before(session, ask):
    ask().send(*call("a"), result("a"), *call("a"), result("a")).answer()
    assert session.ending()["status"] == "completed" and statuses(session) == ["ok", "ok"]
    ask().answer()


@pytest.mark.parametrize(("first", "streamed"), [('{"n":1}', ""), ('{"n"', ":1}"), ('{"n"', '{"n":1}')])
def test_what_langgraph_leaves_out_of_a_calls_arguments_is_found(session, ask, first, streamed):
    start, *rest = call("a", arguments=streamed)
    chunk = {"tool_call_chunks": [{"name": "ship", "args": first}]}
    ask().send(start | {"rawEvent": {"data": {"chunk": chunk}}}, *rest, result("a")).answer()
    assert session.wait_for("tool.started")["arguments"] == {"n": 1}


def test_a_call_is_on_record_once_its_arguments_are_whole_whenever_its_end_comes(session, ask):
    pieces = ('{"n":{', '"m":1}', "}", "")
    run = ask().send(
        *(event("TOOL_CALL_CHUNK", toolCallId="a", toolCallName="ship", delta=p) for p in pieces)
    )
    assert session.wait_for("tool.started")["arguments"] == {"n": {"m": 1}}
    *begun, end = call("b")
    run.send(result("a"), *begun)
    session.wait_for("tool.started", 2)
    run.send(result("b"), end, *call("c", arguments='{"text":"}')[:2])
    run.send(*call("c", arguments='"}')[1:], result("c")).answer()
    assert session.ending()["status"] == "completed" and statuses(session) == ["ok"] * 3
    assert session.events("tool.started")[-1]["arguments"] == {"text": "}"}


def test_why_has_no_line_for_the_end_of_a_run_that_only_paused(session, ask):
    ask().send(*call("a")).interrupt(about("a"))
    session.wait_for("approval.requested")
    story = session.request("POST", "/commands", text="/why").text
    assert "Asked to approve ship" in story and "said nothing" not in story


def test_a_snapshot_gives_what_was_never_streamed(session, ask):
    run = ask()
    messages = [
        *run.messages,
        {"id": "kept-call", "role": "assistant", "toolCalls": [{"id": "a"}]},
        {"id": "kept-result", "role": "tool", "toolCallId": "a", "content": "sent"},
        {"id": "kept-answer", "role": "assistant", "content": "It went."},
    ]
    run.finish(*call("a"), event("MESSAGES_SNAPSHOT", messages=messages))
    assert session.ending()["text"] == "It went." and statuses(session) == ["ok"]
    (run := ask()).answer()
    assert [message["id"] for message in run.messages[:4]] == [message["id"] for message in messages]


def test_our_tool_and_the_callers_run_between_two_runs(session, ask, next_run):
    session.request("PUT", tools=[COLOUR]).raise_for_status()
    run = ask()
    assert {tool["name"] for tool in run.body["tools"]} == {"schedule", "colour"}
    run.finish(*call("a", "schedule", '{"prompt":"Tea.","after":"9h"}'), *call("b", "colour"))
    session.request("POST", f"/calls/{session.wait_for('tool.requested')['call']}", output="red")
    (run := next_run()).answer()
    assert (run.messages[-1]["toolCallId"], run.said[-1]) == ("b", "red")
    assert session.ending()["status"] == "completed" and statuses(session) == ["ok", "ok"]


def test_a_call_of_our_tool_that_the_agent_answers_itself_is_not_run(session, ask):
    ask().send(*call("a", "schedule"), result("a", "its own")).answer()
    session.ending()
    assert [finished["output"] for finished in session.events("tool.finished")] == ["its own"]


def test_a_chat_completions_client_runs_its_tool(daemon, next_run):
    def complete(messages):
        body = {"model": "default", "messages": messages, "tools": [{"type": "function", "function": COLOUR}]}
        return daemon.http.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]

    messages = [{"role": "user", "content": "Which colour?"}]
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(complete, messages)
        (first := next_run()).finish(*call("own"), result("own"), *call("a", "colour"))
        [asked] = reply.result()["tool_calls"]
        messages += [reply.result(), {"role": "tool", "tool_call_id": asked["id"], "content": "red"}]
        reply = pool.submit(complete, messages)
        (second := next_run()).answer("Red.")
        assert reply.result()["content"] == "Red."
    assert second.said == ["Which colour?", "done", "red"] and second.messages[-1]["toolCallId"] == "a"
    assert second.body["threadId"] == first.body["threadId"]


# Interrupts


def test_each_interrupt_is_an_approval_and_one_run_resumes_them_all(session, ask, next_run):
    general = {"id": "sure", "reason": "confirmation", "message": "Are you sure?"}
    ask().send(*call("a", "refund"), *call("b", "refund")).interrupt(about("a"), about("b"), general)
    asked = [decide(session, approve, number) for number, approve in enumerate([True, False, True], 1)]
    assert [request["name"] for request in asked] == ["refund", "refund", "interrupt"]
    assert asked[2]["arguments"] == {"message": "Are you sure?"}
    run = next_run()
    assert run.answers == {"about-a": True, "about-b": False, "sure": True} and run.said == ["go"]
    run.send(*call("a", "refund"), result("a", "refunded")).answer()
    assert session.ending()["status"] == "completed" and statuses(session) == ["denied", "ok", "ok"]
    (run := ask()).answer()
    assert not run.answers and "refunded" in run.said and "interrupt" not in json.dumps(run.messages)


def test_a_second_interrupt_about_a_call_is_asked_anew(session, ask, next_run):
    ask().send(*call("a")).interrupt(about("a"))
    decide(session, True)
    next_run().interrupt(about("a"))
    decide(session, False, 2)
    (run := next_run()).answer()
    assert run.answers == {"about-a": False}


def test_an_approval_that_expires_is_a_denial(session, ask, next_run):
    session.request("PUT", agent="hasty").raise_for_status()
    ask().send(*call("a")).interrupt(about("a"))
    (run := next_run()).answer()
    assert run.answers == {"about-a": False} and session.ending()["status"] == "completed"


def test_langgraphs_own_interrupt_is_answered_in_its_own_way(session, ask, next_run):
    ask().finish(event("CUSTOM", name="on_interrupt", value="Sure?", rawEvent={"id": "i"}))
    assert decide(session, True)["arguments"] == {"message": "Sure?"}
    (run := next_run()).answer()
    assert run.body["forwardedProps"]["command"] == {"resume": {"approved": True}} and not run.answers


@pytest.mark.parametrize("reads_messages", [True, False])
def test_the_run_after_a_stop_denies_what_was_pending(session, ask, next_run, reads_messages):
    (first := ask("one")).send(*call("a")).interrupt(about("a"))
    session.wait_for("approval.requested")
    session.stop()
    session.ending()
    run = ask("two")
    assert run.answers == {"about-a": False} and run.said == ["one", "two"]
    if not reads_messages:
        run.finish(*text("No refund.", id="no"), event("MESSAGES_SNAPSHOT", messages=first.messages))
        run = next_run()
        assert not run.answers and "two" in run.said
    run.answer("Two it is.")
    assert session.ending(2)["text"] == "Two it is." and statuses(session) == ["cancelled"]


def test_an_approval_is_sent_again_only_if_the_agent_surely_did_not_take_it(session, ask, next_run):
    ask().send(*call("a")).interrupt(about("a"))
    decide(session, True)
    next_run().request.refuse(503)
    (run := next_run()).request.refuse(504)
    assert run.answers == {"about-a": True}
    assert session.ending()["exit_reason"] == "engine_error" and statuses(session) == ["unknown"]
    (run := ask()).answer()
    assert not run.answers


# Failures


def test_a_run_that_showed_nothing_is_sent_again(session, ask, next_run):
    (first := ask()).fail()
    (second := next_run()).answer()
    assert second.messages == first.messages and second.body["runId"] != first.body["runId"]
    assert session.ending()["status"] == "completed"


@pytest.mark.parametrize("sent", [1, 3], ids=["begun", "whole"])
def test_a_run_that_began_a_call_is_never_sent_again(session, ask, sent):
    ask().fail(*call("a")[:sent])
    assert "out of order" in session.ending()["error"]["message"] and statuses(session) == ["unknown"]
    (run := ask("and now?")).answer()
    assert "unknown" in run.said[1]


def test_a_refusal_gives_its_cause_and_no_secret(session, ask):
    ask().request.refuse(401, {"message": f"{SECRET} is wrong"})
    ending = session.ending()
    assert (ending["exit_reason"], ending["error"]["status"]) == ("engine_error", 401)
    assert "[hidden] is wrong" in ending["error"]["message"]


def stream(*events):
    return b"".join(b"data: %s\n\n" % json.dumps(one).encode() for one in events)


BROKEN = {
    "before RUN_STARTED": stream(*text("a")),
    "ended before RUN_FINISHED": stream(STARTED, *text("a")),
    "outside its message": stream(STARTED, *text("a")[1:]),
    "without TOOL_CALL_START": stream(STARTED, *call("a")[1:]),
    "began twice": stream(STARTED, call("a")[0], call("a")[0]),
    "middle of a call": stream(STARTED, call("a")[0], event("RUN_FINISHED")),
    "lacks its id": stream(STARTED, event("TOOL_CALL_CHUNK", delta="{")),
    "TOOL_CALL_START is malformed": stream(STARTED, event("TOOL_CALL_START")),
    "cancelled its run": stream(STARTED, event("RUN_FINISHED", outcome={"type": "cancelled"})),
    "256 messages open": stream(STARTED, *(text(id=str(number))[0] for number in range(257))),
    "256 interrupts": stream(STARTED, *[event("CUSTOM", name="on_interrupt")] * 257),
    "200,000 JSON values": stream(STARTED, event("STATE_SNAPSHOT", snapshot=[0] * 200_001)),
    "not a JSON object": b"data: <html>\n\n",
    "nested too deep": b"data: " + b"[" * 100_000 + b"\n\n",
    "more than 16 MiB": b"data: " + b"x" * 17 * 2**20,
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_stream_fails_that_turn_alone(session, ask, cause):
    ask().request.write(BROKEN[cause]).end()
    assert session.ending()["exit_reason"] == "engine_error" and cause in session.ending()["error"]["message"]
    ask().answer()
    assert session.ending(2)["status"] == "completed"


# Steering


def test_a_stop_closes_the_request(session, ask):
    run = ask().send(*call("a"))
    session.wait_for("tool.started")
    session.stop()
    run.request.wait_until_abandoned()
    assert session.ending()["status"] == "interrupted" and statuses(session) == ["cancelled"]


def test_a_result_goes_back_under_an_id_of_ours_if_its_step_was_cut_short(session, ask):
    ask().send(*call("a"), *call("b"), result("a"))
    session.wait_for("tool.finished")
    session.stop()
    session.ending()
    (run := ask()).answer()
    assert run.messages[2]["content"] == "done" and run.messages[2]["id"] != "result-a"


def test_a_redirect_cuts_a_run_only_while_no_call_is_open(session, ask, next_run):
    first = ask("one").send(*call("a"), result("a"))
    session.wait_for("tool.finished")
    second = ask("two", mode="redirect").send(*call("b"))
    first.request.wait_until_abandoned()
    assert second.said == ["one", "done", "two"] and second.messages[2]["id"] == "result-a"
    session.wait_for("tool.started", 2)
    session.send("three", "redirect")
    second.send(*text("Working.", id="w"), *call("c"))
    session.wait_for("tool.started", 3)
    second.send(result("b"), result("c")).answer("Done.")
    (third := next_run()).answer()
    assert third.said[-2:] == ["Done.", "three"] and statuses(session) == ["ok"] * 3
    session.ending()
    assert len(session.events("turn.started")) == 1


def test_what_outlives_a_crash(start, model, store_url):
    daemon = start(settings_for(model) | {"store.url": store_url, "store.lease_ttl": 1})
    waiting, working = daemon.session("waiting"), daemon.session("working")
    waiting.send("go")
    (interrupted := Run.next(model)).send(
        event("STATE_SNAPSHOT", snapshot={"cart": ["tea"]}),
        event("STATE_DELTA", delta=[{"op": "add", "path": "/cart/-", "value": "milk"}]),
        *call("a"),
    ).interrupt(about("a"))
    waiting.wait_for("approval.requested")
    working.send("go")
    Run.next(model).send(*call("b"))
    working.wait_for("tool.started")
    daemon.kill()
    daemon.start()

    (run := Run.next(model)).answer()
    assert "unknown" in run.said[1] and "Go on" in run.said[2]
    assert working.ending()["status"] == "completed" and statuses(working) == ["unknown"]
    decide(waiting, True)
    (run := Run.next(model)).send(result("a")).answer()
    assert run.answers == {"about-a": True} and run.body["threadId"] == interrupted.body["threadId"]
    waiting.ending()
    waiting.send("more")
    assert Run.next(model).body["state"] == {"cart": ["tea", "milk"]}


# Policies and limits


def test_hooks_see_the_request_and_the_answer(session, ask):
    session.request("PUT", agent="hooked").raise_for_status()
    (run := ask("My PIN is 1234")).answer("noted")
    assert run.said == ["My PIN is ****"] and session.ending()["text"] == "NOTED"
    ask().answer("a leak")
    assert session.ending(2)["status"] == "terminated" and "a leak" not in str(session.events())


@pytest.mark.parametrize(("hook", "boundary"), [("calls", "tool_call"), ("results", "tool_result")])
def test_a_hook_that_cannot_apply_is_refused(daemons, model, tmp_path, hook, boundary):
    (tmp_path / "rules.py").write_text(HOOKS)
    refused = daemons(settings_for(model) | {"agents.default.hooks": [f"rules:{hook}"]}).command("serve")
    assert refused.returncode and boundary in refused.stderr and "ag-ui" in refused.stderr


def test_an_answer_must_fit_its_schema(session, ask, next_run):
    run = ask(schema={"type": "object", "required": ["n"]})
    assert "JSON Schema" in run.said[0]
    run.send(*text("Looking.", id="m"), *call("a"), result("a")).answer("{}")
    next_run().answer('{"n": 1}')
    assert session.ending()["output"] == {"n": 1}


def test_usage_counts_against_the_budget_even_after_an_error(daemon, next_run):
    session = daemon.session(key="the-key-of-thrifty")
    usage = [{"inputTokens": 30, "outputTokens": 2}, {"inputTokens": 20, "cachedInputTokens": 10}]
    session.send("one")
    next_run().answer(usage=usage)
    assert session.ending()["usage"] == {"input": 50, "cached_input": 10, "output": 2, "estimated": False}
    session.send("two")
    next_run().fail(*text("a"), usage=usage)
    session.ending(2)
    assert session.ask("three")["exit_reason"] == "budget_exhausted"


def test_the_gate_blames_the_agent_for_its_failure(start, model):
    session = start(settings_for(model) | {"agents.default.completion_gate": True}).session()
    session.send("go")
    model.next().refuse(401)
    decided = session.wait_for("completion.decided")
    assert (decided["status"], decided["missing"]) == ("failed", [session.ending()["notice"]])


def test_a_watchdog_closes_a_silent_request(start, model):
    session = start(settings_for(model) | {"watchdogs.liveness": 0.3}).session()
    session.send("go")
    Run.next(model).send().request.wait_until_abandoned()
    assert "liveness" in json.dumps(session.ending())


@pytest.mark.parametrize(("status", "verdict"), [(422, "No run was started"), (401, "[hidden] is wrong")])
def test_doctor_starts_no_run(daemons, model, status, verdict):
    model.autopilot = lambda request: request.refuse(status, {"message": f"{SECRET} is wrong"})
    no_model = {"models.main.base_url": None, "models.main.model": None}
    daemon = daemons(settings_for(model) | no_model | {"agents.default.headers.X-Key": SECRET})
    report = daemon.command("doctor")
    assert verdict in report.stdout and bool(report.returncode) == (status == 401)
    assert [request.body for request in model.calls] == [{}]
