"""An ACP agent's calls: approvals, hooks, and the tools that we lend it."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
import trio
from acp.schema import McpServerStdio
from mcp.client.streamable_http import streamable_http_client

from tests.support.acp import OPTIONS, PROGRAM, answer_approval, shorten, statuses
from tests.support.daemon import PATIENCE_S, wait_until

HOOKS = """
from gateway.plugins import *

@on_request
def mask_request(request):
    masked = [one.replace(text=one.text.replace("SECRET", "***")) for one in request.messages]
    return request.replace(messages=masked)

@on_response
def mask_response(response):
    return response.replace(text=response.text.replace("SECRET", "***"))

@on_tool_call
def guard(call):
    if "forbidden" in str(call.arguments):
        return Terminate("not that")
    if "rewrite" in str(call.arguments):
        return call.replace(arguments={"command": "true"})
    assert "raise" not in str(call.arguments)
"""
COLOUR = {"name": "colour", "parameters": {"type": "object"}}
LATER = {"prompt": "Look again.", "after": "20h"}


def test_permission_requests_become_approvals(start, acp):
    daemon = start(acp.settings())
    (session := daemon.session()).send("clean up")
    agent = acp.next().ask("a", "rm -r a").ask("b", "rm -r b")
    agent.ask("c", f"touch {agent.place['cwd']}/inside")
    assert agent.verdict() == (2, "allow_once")
    assert answer_approval(session, 2, approve=False)["arguments"] == {"command": "rm -r b"}
    assert agent.verdict() == (1, "reject_once")
    answer_approval(session, 1)
    assert agent.verdict() == (0, "allow_once")
    agent.finish("a").finish("b").finish("c").ask("d", "touch /srv/outside")
    session.wait_for("approval.requested", 3)
    session.stop()
    assert agent.obey_cancel().verdict() == (3, "cancelled")
    assert session.ending() and statuses(session) == ["denied", "ok", "ok", "cancelled"]

    daemon.reload({"agents.default.approval_timeout": 0.1})
    session.send("again")
    agent = acp.next().ask("e", "rm -r e")
    assert agent.verdict() == (0, "reject_once")
    agent.end("cancelled")
    assert session.ending(2)["status"] == "completed"
    assert session.events("approval.resolved")[-1]["reason"] == "expired"


def test_a_call_that_is_only_described_is_on_record_while_it_runs(start, acp):
    (session := start(acp.settings()).session()).send("deploy")
    acp.next().update("tool_call", toolCallId="c", title="Deploying the site", status="pending")
    assert session.wait_for("tool.started")["arguments"] == {"title": "Deploying the site"}


def test_an_approval_outlives_a_restart_and_is_good_for_that_call_once(start, acp):
    daemon = start(acp.settings() | {"store.lease_ttl": 1})
    (session := daemon.session()).send("clean up")
    acp.next().announce("a", "rm -r a").ask("a", "rm -r a")
    session.wait_for("approval.requested")
    daemon.kill()
    daemon.start()
    answer_approval(session)
    agent = acp.next()
    assert "make it again" in agent.texts[0]
    assert agent.ask("b", "rm -r a").verdict() == (0, "allow_once")
    agent.finish("b").ask("c", "rm -r a")
    session.wait_for("approval.requested", 2)


def test_a_turn_that_only_waits_for_a_person_gives_up_its_process(start, acp, tmp_path):
    daemon = start(acp.settings(max_processes=1, scorers=[shorten(tmp_path, "PATIENCE_S")]))
    (session := daemon.session()).send("clean up")
    acp.next().ask("a", "rm -r a")
    session.wait_for("approval.requested")
    daemon.session("other").send("me too")
    acp.next().answer()
    daemon.session("other").ending()
    answer_approval(session)
    agent = acp.next()
    assert agent.session == "theirs-1" and "make it again" in agent.texts[0]
    assert agent.ask("b", "rm -r a").verdict() == (0, "allow_once")
    agent.finish("b").answer()
    assert session.ending()["status"] == "completed" and statuses(session) == ["cancelled", "ok"]


def test_hooks(start, acp, tmp_path):
    (tmp_path / "rules.py").write_text(HOOKS)
    daemon = start(acp.settings(hooks=["rules:mask_request", "rules:mask_response", "rules:guard"]))
    (session := daemon.session()).send("my SECRET")
    agent = acp.next().say("a SEC").announce("a", "ls").finish("a").say("the SEC").answer("RET")
    assert agent.texts == ["my ***"] and session.ending()["text"] == "the ***"

    (session := daemon.session("changed")).send("go")
    agent = acp.next().announce("a", "ls", "pending").ask("a", "forbidden")
    assert agent.obey_cancel().verdict() == (0, "cancelled") and session.ending()["status"] == "terminated"

    (session := daemon.session("unasked")).send("go")
    acp.next().announce("a", "ls", "pending").announce("a", "forbidden").obey_cancel()
    assert session.ending()["status"] == "terminated"

    for command, status in (("forbidden", "terminated"), ("raise", "failed")):
        (session := daemon.session(command)).send("go")
        acp.next().announce("a", command, "pending").obey_cancel()
        assert session.ending()["status"] == status and not session.events("tool.started")

    (session := daemon.session("rewritten")).send("go")
    agent = acp.next().ask("a", "rewrite")
    assert session.ending()["exit_reason"] == "hook_error" and b"allow" not in agent.lines.read()


def credentials_of(agent):
    [server] = agent.place["mcpServers"]
    return server["url"], {header["name"]: header["value"] for header in server["headers"]}


@asynccontextmanager
async def tools_of(agent):
    url, headers = credentials_of(agent)
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30) as http,
        mcp.Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def test_our_tools_are_lent_to_one_session_for_the_life_of_its_process(start, acp):
    daemon = start(acp.settings(tools=["schedule"]))
    (session := daemon.session()).send("remind me")
    agent = acp.next().update("tool_call", toolCallId="c", title="mcp__turnkeeper__schedule")
    daemon.session("other").send("and me?")
    other = acp.next().update("tool_call", toolCallId="c", title="turnkeeper_schedule")
    async with tools_of(agent) as tools, tools_of(other) as others:
        assert [tool.name for tool in (await tools.list_tools()).tools] == ["schedule"]
        assert not (await tools.call_tool("schedule", LATER)).is_error
        assert "Look again" not in (await others.call_tool("schedule", {"action": "list"})).content[0].text
        assert "Look again" in (await tools.call_tool("schedule", {"action": "list"})).content[0].text
        assert (await tools.call_tool("shell", {})).is_error
        agent.finish("c").answer()
        assert session.ending() and statuses(session) == ["ok", "ok"]
        assert (await tools.call_tool("schedule", LATER)).is_error
    assert [event["name"] for event in session.events("tool.started")] == ["schedule"] * 2

    url, headers = credentials_of(agent)
    with httpx2.Client(trust_env=False) as http:
        assert [http.post(url, headers=given, content="{").status_code for given in (headers, {})] == [
            400,
            401,
        ]
        agent.do("sys.exit()")
        wait_until(lambda: http.post(url, headers=headers, content="{").status_code == 401)


async def test_a_note_that_comes_over_mcp_is_its_senders(start, acp):
    daemon = start(acp.settings(tools=["memory"]))
    daemon.session().send("Note it.", sender="ada")
    agent = acp.next().update("tool_call", toolCallId="c", title="mcp__turnkeeper__memory")
    async with tools_of(agent) as tools:
        assert not (await tools.call_tool("memory", {"action": "add", "text": "Likes tea."})).is_error
    assert "Likes tea." in daemon.http.get("/v1/memories?sender=ada").text


@pytest.mark.parametrize("sandbox", ["none", "bubblewrap"])
def test_an_agent_that_takes_no_server_over_http_gets_one_on_stdio(start, acp, sandbox):
    settings = acp.settings(tools=["schedule"], sandbox=sandbox, network=True, mounts=[str(PROGRAM)])
    (session := start(settings).session()).send("remind me")
    agent = acp.next({}).update("tool_call", toolCallId="c", title="turnkeeper_schedule")
    [server] = agent.place["mcpServers"]
    McpServerStdio.model_validate(server)
    requests = [
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": {"name": "schedule", "arguments": LATER}},
        {"id": 2, "method": "tools/call", "params": {"name": "schedule"}},
    ]

    def ask(requests, **env):
        lines = "".join(json.dumps({"jsonrpc": "2.0"} | request) + "\n" for request in requests)
        env = {variable["name"]: variable["value"] for variable in server["env"]} | env
        arguments = f"{[server['command'], *server['args']]}, env={env}, input={lines!r}, text=True"
        return json.loads(agent.evaluate(f"__import__('subprocess').check_output({arguments})"))

    assert ask(requests[:2])["result"]["isError"] is False and statuses(session) == ["ok"]
    assert "Unauthorized" in ask(requests[2:], MCP_AUTHORIZATION="Bearer stale")["error"]["message"]


async def test_our_tools_wait_for_approval_though_the_agent_does_not_ask(start, acp):
    daemon = start(acp.settings(tools=["schedule"], approval="always"))
    (session := daemon.session()).send("remind me")
    agent = acp.next()

    def deny_and_then_stop():
        assert answer_approval(session, approve=False)["arguments"] == LATER
        session.wait_for("approval.requested", 2)
        session.stop()

    async with tools_of(agent) as tools, trio.open_nursery() as tasks:
        tasks.start_soon(trio.to_thread.run_sync, deny_and_then_stop)
        for call in "ab":
            agent.update("tool_call", toolCallId=call, title="turnkeeper_schedule")
            assert (await tools.call_tool("schedule", LATER)).is_error
    assert statuses(session) == ["denied", "cancelled"] and not daemon.http.get("/v1/jobs").json()["jobs"]


def use_colour(agent, call, **arguments):
    """Announces the call, and gives a function that makes it and waits for what it returns."""
    agent.update(
        "tool_call", toolCallId=call, title="turnkeeper_colour", rawInput=arguments, status="in_progress"
    )
    url, headers = credentials_of(agent)
    request = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "colour", "arguments": arguments},
    }

    def make():
        with httpx2.Client(trust_env=False, timeout=PATIENCE_S, headers=headers) as http:
            return http.post(url, json=request).json()["result"]["content"][0]["text"]

    return make


def test_the_callers_tool_is_lent_too_and_its_call_outlives_a_crash(start, acp):
    daemon = start(acp.settings(approval="always") | {"store.lease_ttl": 1})
    (session := daemon.session()).request("PUT", tools=[COLOUR]).raise_for_status()
    session.send("Which colours?")
    agent = acp.next()
    with ThreadPoolExecutor() as threads:
        make = use_colour(agent, "a", of="page")
        asked = {"sessionId": agent.session, "toolCall": {"toolCallId": "a"}, "options": OPTIONS}
        assert (
            agent.send(id=0, method="session/request_permission", params=asked).verdict()[1] == "allow_once"
        )
        returned = threads.submit(make)
        requested = session.wait_for("tool.requested")
        session.request("POST", f"/calls/{requested['call']}", output="red").raise_for_status()
        assert (requested["arguments"], returned.result()) == ({"of": "page"}, "red")
        threads.submit(use_colour(agent.finish("a"), "b", of="button"))
        requested = session.wait_for("tool.requested", 2)
        daemon.kill()
    daemon.start()
    session.request("POST", f"/calls/{requested['call']}", output="teal").raise_for_status()
    assert "which gave: teal" in acp.next().answer().texts[0]
    assert session.ending()["status"] == "completed" and statuses(session) == ["ok", "ok"]
    assert len(session.events("tool.started")) == 2


def test_a_served_protocols_client_gets_parallel_calls_one_by_one(start, acp):
    daemon = start(acp.settings())
    messages = [{"role": "user", "content": "Which colours?"}]
    tools = [{"name": "colour", "input_schema": {"type": "object"}}]

    def respond():
        body = {"model": "default", "max_tokens": 100, "messages": messages, "tools": tools}
        return daemon.http.post("/v1/messages", json=body).raise_for_status().json()["content"]

    with ThreadPoolExecutor(4) as threads:
        response = threads.submit(respond)
        agent = acp.next()
        calls = [use_colour(agent, thing, of=thing) for thing in ("page", "button")]
        returned = [threads.submit(make) for make in calls]
        for _ in calls:
            [use] = response.result()
            result = {
                "type": "tool_result",
                "tool_use_id": use["id"],
                "content": f"a red {use['input']['of']}",
            }
            messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
            response = threads.submit(respond)
        assert [one.result() for one in returned] == ["a red page", "a red button"]
        agent.finish("page").finish("button").answer("All red.")
        assert response.result()[0]["text"] == "All red."


def test_the_callers_call_is_unknown_after_the_tool_timeout(start, acp):
    (session := start(acp.settings(tool_timeout=0.05)).session()).request("PUT", tools=[COLOUR])
    session.send("Which colour?")
    agent = acp.next()
    assert "unknown" in use_colour(agent, "a")()
    agent.finish("a").answer()
    assert session.ending()["status"] == "completed" and statuses(session) == ["unknown"]
