"""An ACP agent that misbehaves fails its own turn, and no other."""

import json

import pytest
import trio

from tests.e2e.test_intercept import RULES
from tests.support.acp import statuses

SECRET = "sk-0123456789abcdefghijklmnop"
FAULTS = {
    "print('Welcome!', flush=True)": "Welcome!",
    f"print('- ' * 90 + '{SECRET}', flush=True)": "broke its protocol",
    "print('x' * 100_000_000, flush=True)": "a line of more than 16 MiB",
    'print(\'{"jsonrpc": "2.0", "method": "session/update"}\', flush=True)': "sessionId",
    'while True: print(\'{"jsonrpc": "2.0", "method": "ping", "id": 1}\')': "does not read",
    f"sys.exit('x' * 5000 + ' {SECRET} ' + 'y' * 970 + ' out of luck')": "out of luck",
    "print([0] * 200_001, flush=True)": "a line of more than 200,000 JSON values",
    "os.kill(os.getpid(), 9)": "signal 9",
}


def test_each_fault_fails_one_turn_and_the_next_has_the_context(start, acp):
    daemon = start(acp.settings(**{"env.KEY": SECRET}))
    session = daemon.session()
    for number, (fault, cause) in enumerate(FAULTS.items(), 1):
        session.send(f"message {number}")
        agent = acp.next({})
        assert agent.texts[-1] == f"message {number}"
        assert number == 1 or ("message 1" in agent.texts[0] and "outcome is unknown" in agent.texts[0])
        agent.announce("c", "deploy").do(fault)
        ending = session.ending(number)
        assert ending["exit_reason"] == "engine_error" and cause in ending["error"]["message"]
    session.send("and now?")
    acp.next({}).answer("Fine.")
    assert session.ending(len(FAULTS) + 1)["text"] == "Fine."
    assert statuses(session) == ["unknown"] * len(FAULTS)
    written = json.dumps([session.events(), daemon.log()])
    assert SECRET[:12] not in written and SECRET[-12:] not in written


def test_a_login_is_explained_and_an_error_is_retried_only_if_nothing_was_shown(start, acp):
    session = start(acp.settings()).session()
    session.send("one")
    acp.next().refuse(-32000, "Authentication required")
    assert "wants a login" in session.ending()["error"]["message"]

    session.send("two")
    agent = acp.next().refuse(-32603, "Overloaded")
    assert agent.prompted().texts == ["two"]
    agent.update("tool_call", toolCallId="c", title="bash").refuse(-32603, "Overloaded")
    assert "Overloaded" in session.ending(2)["error"]["message"] and statuses(session) == ["unknown"]
    session.send("three")
    assert agent.prompted().texts == ["three"]


def test_its_events_are_signs_of_life_and_its_usage_counts(start, acp):
    limits = {"watchdogs.liveness": 1, "tenants.acme.keys": ["acme-key"], "tenants.acme.tokens_per_day": 1000}
    session = start(acp.settings(sandbox="none") | limits).session(key="acme-key")
    session.send("think")
    agent = acp.next()
    for _ in range(5):
        agent.do("import time; time.sleep(0.25)").update("plan", entries=[])
    agent.answer(usage={"totalTokens": 50, "inputTokens": 10, "cachedReadTokens": 30, "outputTokens": 10})
    usage = session.ending()["usage"]
    assert (usage["input"], usage["cached_input"], usage["output"]) == (40, 30, 10)

    session.send("hang")
    agent.prompted().obey_cancel()
    assert "watchdog" in str(session.ending(2))
    session.send("spend")
    agent.prompted().update("usage_update", cumulativeUsage={"totalTokens": 990, "outputTokens": 9}).answer()
    assert session.ending(3)["usage"]["input"] == 981
    assert session.ask("more")["exit_reason"] == "budget_exhausted"


def test_a_missing_command_is_named_by_the_doctor_and_by_the_turn(daemons, acp):
    daemon = daemons(
        acp.settings(command=["no-such-agent"]) | {"models.main.base_url": None, "models.main.model": None}
    )
    assert daemon.command("check").returncode == 0
    report = daemon.command("doctor")
    assert report.returncode == 1 and "no-such-agent: not found" in report.stdout
    assert "no-such-agent: not found" in daemon.start().session().ask("hello")["error"]["message"]


async def test_the_doctor_opens_a_session_and_sends_no_prompt(daemons, acp):
    daemon = daemons(acp.settings() | {"models.main.base_url": None, "models.main.model": None})
    async with trio.open_nursery() as tasks:
        tasks.start_soon(trio.to_thread.run_sync, lambda: acp.accept().open())
        report = await trio.to_thread.run_sync(daemon.command, "doctor")
    assert report.returncode == 0 and "keeps its sessions" in report.stdout
    assert acp.started[0].lines.read() == b""


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"agents.default.model": "main"}, "model: the engine 'acp' cannot honour"),
        ({"agents.default.routing.capable": "main"}, "routing: the engine 'acp' cannot honour"),
        ({"agents.default.command": []}, "must be a program"),
        ({"agents.default.tools": ["shell"]}, "cannot honour 'shell'"),
        ({"agents.default.hooks": ["rules:result_guard"]}, "cannot honour @on_tool_result"),
        ({"agents.default.tools": ["schedule"], "agents.default.sandbox": "bubblewrap"}, "network = true"),
        ({"tenants.acme.keys": ["acme-key"]}, "no sandbox"),
    ],
)
def test_what_it_cannot_honour_is_refused(daemons, acp, tmp_path, settings, complaint):
    (tmp_path / "rules.py").write_text(RULES)
    report = daemons(acp.settings() | settings).command("check")
    assert report.returncode and complaint in report.stderr


def test_a_run_costs_what_the_agent_reports_or_else_its_price(start, acp):
    price = {"agents.default.price.input": 1000, "agents.default.price.output": 0}
    session, usage = start(acp.settings(sandbox="none") | price).session(), {"inputTokens": 10}
    session.send("one")
    agent = acp.next()
    agent.update("usage_update", cost={"amount": 0.1, "currency": "USD"}).answer(usage=usage)
    for count, cost in enumerate([{"amount": 0.3, "currency": "USD"}, {"amount": 9, "currency": "EUR"}], 1):
        session.ending(count)
        session.send("more")
        agent.prompted().update("usage_update", cost=cost).answer(usage=usage)
    assert [session.ending(count)["usage"]["cost"] for count in (1, 2, 3)] == [0.1, 0.2, 0.01]
