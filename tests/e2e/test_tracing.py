"""A turn is one trace."""

import json
import signal
import sys
from datetime import datetime
from pathlib import Path

import pytest

from gateway.config.convert import ConfigError
from gateway.wiring import load_config
from tests.support.collector import Collector
from tests.support.daemon import KEY, wait_until

TRACE, CALLER = "0af7651916cd43dd8448eb211c8031aa", "b7ad6b71692033bb"
PARENT = f"00-{TRACE}-{CALLER}-01"
OTHER = f"00-{'12' * 16}-{'34' * 8}-01"
FILES = {"agents.default.tools": ["files"]}


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def traced(daemons, collector):
    def start(settings=None, name="a", **env):
        daemon = daemons({"telemetry.otlp": collector.url} | (settings or {}), name)
        daemon.env |= {"OTEL_BSP_SCHEDULE_DELAY": "20", **env}
        return daemon.start()

    return start


def send(daemon, traceparent=PARENT, session="s", headers=None, **body):
    headers = {"traceparent": traceparent, **(headers or {})}
    path = f"/v1/sessions/{session}/messages"
    daemon.http.post(path, json={"text": "Go.", **body}, headers=headers).raise_for_status()


def nanoseconds(event):
    return round(datetime.fromisoformat(event["at"]).timestamp() * 1000) * 10**6


def test_a_turn_has_its_calls_and_none_of_their_words(traced, collector, model):
    daemon = traced(FILES | {"telemetry.headers.x-key": "vendor", "models.main.retries": 1})
    send(daemon, text="PRIVATE question", headers={"tracestate": "vendor=1"})
    model.next().refuse(500, {"message": "PRIVATE error"}, {"retry-after": "0"})
    model.next().use(("write_file", {"path": "a", "content": "PRIVATE"}), ("read_file", {"path": "PRIVATE"}))
    model.next().refuse(400, {"message": "PRIVATE error"})
    model.autopilot = lambda call: call.refuse(400, {"message": "PRIVATE error"})
    root, failed, chat, *rest = collector.turn()
    started, ended = daemon.session().events("turn.started")[0], daemon.session().ending()

    assert (root.name, root.parent, root.sent.trace_state) == ("invoke_agent default", CALLER, "vendor=1")
    assert {span.trace for span in collector.spans} == {TRACE, started["trace"]}
    assert (root.start, root.end) == (nanoseconds(started), nanoseconds(ended))
    assert root.has_failed and root["error.type"] == "provider_error"
    assert root["gen_ai.usage.output_tokens"] == ended["usage"]["output"] > 0
    assert (failed.name, failed["error.type"], failed.end) == ("chat large", "provider_error", chat.start)
    assert not chat.has_failed and chat["gen_ai.response.finish_reasons"] == ["tool_call"]
    assert (chat["gen_ai.provider.name"], chat["server.address"]) == ("openai", "127.0.0.1")
    tools = {span.name: span.get("error.type") for span in rest[:2]}
    assert tools == {"execute_tool write_file": None, "execute_tool read_file": "error"}
    assert rest[2:] and all(span.name == "chat large" and span.has_failed for span in rest[2:])
    assert b"PRIVATE" not in b"".join(collector.bodies)
    assert collector.headers[0]["x-key"] == "vendor" and root.resource["service.name"] == "turnkeeper"
    assert TRACE in daemon.command("why", "s").stdout


def test_content_is_bounded_and_has_no_secret(traced, collector, model):
    secret = "sk-of-the-provider"
    daemon = traced(FILES | {"telemetry.content": True, "models.main.api_key": secret})
    send(daemon, text=f"I found {secret} and {KEY}.")
    model.next().use("write_file", path="a", content="words " * 10_000)
    model.next().answer("x " * 3995 + secret)
    root, first, tool, last = collector.turn()
    [asked] = json.loads(root["gen_ai.input.messages"])
    assert asked == {"role": "user", "parts": [{"type": "text", "content": "I found [hidden] and [hidden]."}]}
    assert json.loads(first["gen_ai.output.messages"])[0]["parts"][0]["name"] == "write_file"
    assert 7900 < len(tool["gen_ai.tool.call.arguments"]) < 8100
    [result] = json.loads(last["gen_ai.input.messages"])
    assert result["parts"][0]["response"] == tool["gen_ai.tool.call.result"]
    assert json.loads(root["gen_ai.output.messages"])[0]["parts"][0]["content"].endswith("x  [...]")
    assert b"sk-of" not in b"".join(collector.bodies)


def test_a_tenants_own_model_shows_with_its_cost_and_without_its_key(traced, collector, model):
    key, secret = "the-key-of-the-tenant-acme", "sk-of-the-tenant"
    allowed = {"keys": [key], "may_define": ["agents", "models"], "hosts": [model.url.split("/")[2]]}
    daemon = traced({"telemetry.content": True} | {f"tenants.acme.{name}": allowed[name] for name in allowed})
    own = {"base_url": model.url, "model": "small", "api_key": secret, "price": {"input": 1, "output": 2}}
    for path, definition in ("models/own", own), ("agents/poet", {"model": "own"}):
        daemon.client(key).put(f"/v1/config/{path}", json=definition).raise_for_status()
    model.always_answer(f"It is {secret}.")
    cost = daemon.session(key=key).ask("Which?", agent="poet")["usage"]["cost"]
    root, chat = collector.turn()
    assert (root["turnkeeper.tenant"], chat.name) == ("acme", "chat small")
    assert int(root["gen_ai.agent.version"]) == daemon.session(key=key).wait_for("turn.configured")["version"]
    assert root["turnkeeper.usage.cost"] == chat["turnkeeper.usage.cost"] == cost > 0
    assert "It is [hidden]." in chat["gen_ai.output.messages"] and secret.encode() not in b"".join(
        collector.bodies
    )


def test_one_trace_outlives_a_killed_node(traced, collector, model, redis):
    settings = FILES | {"store.url": redis.url, "store.lease_ttl": 1}
    send(first := traced(settings))
    model.next().use("write_file", path="a", content="x")
    model.next()
    second = traced(settings, "b")
    first.kill()
    model.next().answer()
    root, *children = collector.turn()
    assert [(span.name, span["turnkeeper.node"]) for span in children] == [
        ("chat large", "a"),
        ("execute_tool write_file", "a"),
        ("chat large", "b"),
    ]
    assert len(collector.spans) == 4 and {span.trace for span in collector.spans} == {TRACE}
    assert root.start == nanoseconds(second.session().events("turn.started")[0])
    assert (root.parent, root.events) == (CALLER, ["turn.resumed"])


def test_an_approval_and_a_callers_tool_wait_inside_their_spans(traced, collector, model):
    daemon = traced(FILES | {"agents.default.approval": "always"})
    session = daemon.session()
    session.request("PUT", tools=[{"name": "lookup", "parameters": {"type": "object"}}]).raise_for_status()
    send(daemon)
    model.next().use("write_file", path="a", content="x")
    asked = session.wait_for("approval.requested")
    daemon.kill()
    daemon.start()
    session.request("POST", f"/approvals/{asked['approval']}", approve=True).raise_for_status()
    model.next().use("lookup")
    call = session.wait_for("tool.requested")["call"]
    session.request("POST", f"/calls/{call}", output="Found.").raise_for_status()
    model.next().answer()
    root, _, approved, _, callers, _ = collector.turn()
    assert root.trace == TRACE and len(collector.spans) == 6
    assert (approved.start, approved.events) == (
        nanoseconds(asked),
        ["approval.requested", "approval.resolved"],
    )
    assert (callers.name, callers["turnkeeper.run_by"]) == ("execute_tool lookup", "caller")


def test_a_delegate_is_under_its_call(traced, collector, model):
    traced({"agents.default.tools": ["delegate"]}).session().send("Go.")
    model.next().use("delegate", task="Help.")
    model.next().answer()
    model.next().answer()
    root, _, call, _ = collector.turn()
    [child] = [span for span in collector.roots if span.id != root.id]
    assert (root.parent, child.parent, child.trace) == ("", call.id, root.trace)


def test_a_redirect_is_a_link_and_a_stop_says_who_raised_it(traced, collector, model):
    daemon = traced({"watchdogs.liveness": 1})
    send(daemon)
    model.next()
    send(daemon, OTHER, mode="redirect")
    model.next()
    daemon.session().stop()
    root, *calls = collector.turn()
    assert [f"00-{link.trace_id.hex()}-{link.span_id.hex()}-01" for link in root.sent.links] == [OTHER]
    assert (root["turnkeeper.interrupt.by"], root["turnkeeper.interrupt.source"]) == ("user", "user_stop")
    assert [call["gen_ai.response.finish_reasons"] for call in calls] == [["aborted"]] * 2
    assert not any(span.has_failed for span in collector.spans)
    send(daemon, session="silent")
    root, _ = collector.turn("silent")
    assert (root["turnkeeper.interrupt.by"], root["error.type"]) == ("system", "turn_liveness_watchdog")


def test_summaries_and_checks_are_calls(traced, collector, model):
    daemon = traced({"agents.default.completion_checker": "main"})
    model.always_answer('{"unsupported": [], "missing": []}')
    daemon.session().ask("Hello.")
    daemon.session().request("POST", "/commands", text="/compact").raise_for_status()
    daemon.session().ask("Again.")
    root = wait_until(lambda: collector.roots[1:])[0]
    calls = [
        (span.name, span.get("turnkeeper.purpose")) for span in collector.spans if span.parent == root.id
    ]
    assert calls == [("chat large", "summary"), ("chat large", None), ("chat large", "completion_check")]


def test_every_way_in_takes_the_context_and_a_bad_one_is_ignored(traced, collector, model):
    daemon = traced({"jobs.nightly.prompt": "Go."})
    model.always_answer()
    said = [{"role": "user", "content": "Hi."}]
    ways = [
        ("/v1/chat/completions", {"model": "default", "messages": said}),
        ("/v1/responses", {"model": "default", "input": "Hello."}),
        ("/v1/messages", {"model": "default", "max_tokens": 9, "messages": [said[0] | {"content": "Hey."}]}),
        ("/v1/ag-ui/default", {"threadId": "page", "runId": "r", "messages": [said[0] | {"id": "m"}]}),
        ("/v1/jobs/nightly/runs", {}),
        ("/v1/jobs/nightly/runs", {"input": "An event."}),
    ]
    token = daemon.http.post("/v1/tokens", json={"sender": "ada"}).json()["token"]
    for number, (path, body) in enumerate(ways, 1):
        client = daemon.client(token) if "ag-ui" in path else daemon.http
        client.post(
            path, json=body, headers={"traceparent": f"00-{number:032x}-{CALLER}-01"}
        ).raise_for_status()
        assert wait_until(lambda n=number: collector.roots[n - 1 :])[0].trace == f"{number:032x}", path

    send(daemon, PARENT.replace("-01", "-00"), "unsampled")
    assert "trace" not in daemon.session("unsampled").wait_for("turn.started")
    daemon.session("unsampled").ending()
    for number, bad in enumerate(["nonsense", f"00-{'0' * 32}-{CALLER}-01", PARENT + "-00", "x" * 5000]):
        send(daemon, bad, f"bad-{number}")
        root, _ = collector.turn(f"bad-{number}")
        assert root.parent == "" and root.trace != TRACE
    send(daemon, session="bad-state", headers={"tracestate": "no equals sign"})
    assert collector.turn("bad-state")[0].trace == TRACE
    assert "unsampled" not in [root["gen_ai.conversation.id"] for root in collector.roots]
    assert not daemon.log("tracing.trouble")


def test_the_usual_variables_do_and_each_worker_flushes_as_it_stops(traced, collector, model, redis):
    daemon = traced(
        {"telemetry.otlp": None, "store.url": redis.url, "server.workers": 2},
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.url,
        OTEL_EXPORTER_OTLP_HEADERS="x-key=vendor,a malformed SECRET",
        OTEL_SERVICE_NAME="assistants",
        OTEL_RESOURCE_ATTRIBUTES="region=north",
        OTEL_TRACES_SAMPLER="always_on",
        OTEL_BSP_SCHEDULE_DELAY="600000",
    )
    model.always_answer()
    for name in "wxyz":
        send(daemon, PARENT.replace("-01", "-00"), name)
        daemon.session(name).ending()
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(30) == 0
    assert len(collector.roots) == 4 and collector.headers[0]["x-key"] == "vendor"
    assert collector.roots[0].resource.items() >= {"service.name": "assistants", "region": "north"}.items()
    assert "SECRET" not in json.dumps(daemon.log())


def test_a_collector_that_refuses_or_hangs_holds_up_nothing(traced, collector, model):
    daemon = traced(OTEL_EXPORTER_OTLP_TIMEOUT="600")
    model.always_answer()
    collector.status = 401
    for count in range(3):
        daemon.session().ask("Hello.")
        wait_until(lambda n=count: collector.bodies[n:])
    collector.answering.clear()
    for _ in range(3):
        assert daemon.session().ask("Hello.")["status"] == "completed"
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.wait(20) == 0
    [complaint] = daemon.log("tracing.trouble")
    assert "401" in complaint["cause"]


def test_switched_off_it_loads_nothing(daemons, collector, model):
    daemon = daemons()
    daemon.env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_SDK_DISABLED": "true"}
    daemon.env |= {"PYTHONPROFILEIMPORTTIME": "1"}
    model.always_answer()
    send(daemon.start())
    assert "trace" not in daemon.session().wait_for("turn.started")
    imports = (daemon.folder / "a.log").read_text()
    assert "gateway.tracing.settings" in imports and "opentelemetry" not in imports


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ('otlp = "http://127.0.0.1:4318"', "telemetry.otlp: sending traces needs the extra 'otel'"),
        ('otlp = "http://127.0.0.1:4318/v1/traces"', "telemetry.otlp: must end before /v1/traces"),
        ('otlp = "127.0.0.1:4318"', "telemetry.otlp: must be an http"),
        ("contents = true", "telemetry.contents: unknown setting. Did you mean 'content'"),
    ],
)
def test_what_cannot_work_is_refused(written, problem, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.trace", None)
    least = 'models.m = { base_url = "http://127.0.0.1:1", model = "m" }\nagents.default.model = "m"'
    with pytest.raises(ConfigError, match=problem):
        load_config(Path("a.toml"), f"{least}\n[telemetry]\n{written}")
