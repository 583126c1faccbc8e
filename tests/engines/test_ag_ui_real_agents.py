"""Real LangGraph and Pydantic AI agents behind the gateway, seen from their model.

`TURNKEEPER_TEST_LANGGRAPH` names a Python that has ag-ui-langgraph, langchain, langchain-openai and uvicorn.
`TURNKEEPER_TEST_PYDANTIC_AI` names one that has pydantic-ai-slim[ag-ui,openai] and uvicorn.
"""

import base64
import json
import os
import re
import secrets
import subprocess
from pathlib import Path

import pytest

from ops.rig.processes import free_port, wait_for_port
from tests.support.daemon import clean_environment, wait_until
from tests.support.model_server import PATIENCE_S, ModelServer
from tests.support.platforms.telegram import Telegram

AGENTS = Path(__file__).parents[1] / "support" / "agents"
PNG = base64.b64encode(b"\x89PNG and so on").decode()


class Shop:
    """The agent's process, and its model."""

    def __init__(self, name, folder, model, port):
        self.name, self.model, self._effects = name, model, folder / "effects.txt"
        self.settings = {
            "agents.default.model": None,
            "agents.default.engine": "ag-ui",
            "agents.default.url": f"http://127.0.0.1:{port}/agent",
        }
        self._effects.write_text("")

    def effects(self):
        return sorted(self._effects.read_text().splitlines())

    def asked(self):
        return Reply(self.model.unplayed.get(timeout=PATIENCE_S))


class Reply:
    def __init__(self, call):
        self.call, self.messages, self._id = call, call.body["messages"], secrets.token_hex(8)
        waiting = []
        for message in self.messages:
            if message["role"] == "tool":
                assert message["tool_call_id"] in waiting, f"a result out of place in {self.messages}"
                waiting.remove(message["tool_call_id"])
            else:
                assert not waiting, f"a call without its result in {self.messages}"
                waiting = [call["id"] for call in message.get("tool_calls", [])]
        assert not waiting

    @property
    def said(self):
        """Without the line that names a chat's sender."""
        contents = (str(message["content"]) for message in self.messages if message.get("content"))
        return [re.sub(r"^\[From .*\n", "", content) for content in contents]

    def say(self, text):
        return self._send({"role": "assistant", "content": text})

    def answer(self, text):
        self.say(text)._end("stop")

    def use(self, *calls, is_whole=False):
        for index, (name, arguments) in enumerate(calls):
            call = {"index": index, "id": f"call_{secrets.token_hex(4)}", "type": "function"}
            rest = {"arguments": json.dumps(arguments)}
            function = {"name": name} | (rest if is_whole else {})
            self._send({"role": "assistant", "tool_calls": [call | {"function": function}]})
            if not is_whole:
                self._send({"tool_calls": [{"index": index, "function": rest}]})
        self._end("tool_calls")

    def _send(self, delta, finish=None, **fields):
        chunk = {"id": self._id, "object": "chat.completion.chunk", "created": 1, "model": "m"}
        self.call.frames(
            chunk | fields | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        )
        return self

    def _end(self, finish):
        self._send({}, finish, usage={"prompt_tokens": 40, "completion_tokens": 7, "total_tokens": 47})
        self.call.write(b"data: [DONE]\n\n").end()


@pytest.fixture(scope="module", params=["langgraph", "langgraph outcomes", "pydantic_ai"])
def served(request, tmp_path_factory):
    name, *options = request.param.split()
    if not (python := os.environ.get(variable := f"TURNKEEPER_TEST_{name.upper()}")):
        pytest.skip(f"{variable} is not set")
    folder, port = tmp_path_factory.mktemp(name), free_port()
    with ModelServer() as model:
        command = [python, AGENTS / f"{name}_agent.py", model.url, str(port), *options]
        with subprocess.Popen(command, cwd=folder, env=clean_environment(folder)) as process:
            try:
                wait_for_port(port, process)
                yield request.param, folder, model, port
            finally:
                process.kill()


@pytest.fixture
def shop(served):
    shop = Shop(*served)
    while not shop.model.unplayed.empty():
        shop.model.unplayed.get()
    return shop


def decide(session, number, approve):
    approval = session.wait_for("approval.requested", number)["approval"]
    session.request("POST", f"/approvals/{approval}", approve=approve).raise_for_status()


def order(name, number, **others):
    return name, {"order": number, **others}


def test_turns_with_parallel_calls_and_an_image(shop, start):
    session = start(shop.settings).session()
    session.send("one")
    shop.asked().say("On it.").use(order("ship", "1"), order("ship", "2"))
    shop.asked().answer("Both went.")
    assert session.ending()["text"] == "Both went."
    session.send(None, content=[{"type": "image_url", "image_url": f"data:image/png;base64,{PNG}"}])
    shop.asked().answer("A picture.")
    session.ending(2)
    session.send("three")
    *before, picture, answer, last = shop.asked().said
    assert before == ["one", "On it.", "shipped 1", "shipped 2", "Both went."]
    assert PNG in str(picture) and (answer, last) == ("A picture.", "three")
    assert shop.effects() == ["ship 1", "ship 2"]


def test_a_call_that_its_model_sends_in_one_chunk(shop, start):
    session = start(shop.settings).session()
    session.send("one")
    shop.asked().use(order("ship", "1"), is_whole=True)
    shop.asked().answer("It went.")
    assert session.wait_for("tool.started")["arguments"] == {"order": "1"}


def test_an_approval_over_a_crash_and_a_denial(shop, start):
    daemon = start(shop.settings)
    session = daemon.session()
    session.send("one")
    shop.asked().use(order("refund", "1"), order("ship", "2"))
    session.wait_for("approval.requested")
    daemon.kill()
    daemon.start()
    decide(session, 1, approve=True)
    shop.asked().use(order("refund", "3"))
    decide(session, 2, approve=False)
    shop.asked().answer("One of two.")
    assert session.ending()["text"] == "One of two."
    session.send("two")
    *before, denial, answer, last = shop.asked().said
    assert sorted(before) == ["one", "refunded 1", "shipped 2"] and "denied" in denial
    assert (answer, last) == ("One of two.", "two") and shop.effects() == ["refund 1", "ship 2"]


def test_two_interrupts_at_once(shop, start):
    session = start(shop.settings).session()
    session.send("one")
    shop.asked().use(order("refund", "1"), order("refund", "2"))
    decide(session, 1, approve=False)
    decide(session, 2, approve=True)
    shop.asked().answer("One of two.")
    assert session.ending()["text"] == "One of two." and shop.effects() == ["refund 2"]


def test_a_message_after_a_stop_with_an_interrupt_pending(shop, start):
    session = start(shop.settings).session()
    session.send("one")
    shop.asked().use(order("refund", "1"))
    session.wait_for("approval.requested")
    session.stop()
    session.ending()
    session.send("two")
    between = []
    if "two" not in (reply := shop.asked()).said:  # LangGraph first ends the run that was interrupted.
        reply.answer("No refund.")
        reply, between = shop.asked(), ["No refund."]
    assert reply.said[2:] == [*between, "two"] and "denied" in reply.said[1]
    reply.answer("Two it is.")
    assert session.ending(2)["text"] == "Two it is."
    session.send("three")
    assert shop.asked().said[2:] == [*between, "two", "Two it is.", "three"]
    assert shop.effects() == [] and len(session.events("approval.requested")) == 1


def test_a_stop_between_the_results_of_parallel_calls(shop, start):
    session = start(shop.settings).session()
    session.send("one")
    shop.asked().use(order("ship", "1"), order("ship", "2", seconds=60))
    session.wait_for("tool.finished")
    session.stop()
    session.ending()
    session.send("two")
    _, shipped, cancelled, last = shop.asked().said
    assert (shipped, last) == ("shipped 1", "two") and "Cancelled" in cancelled
    assert shop.effects() == ["ship 1", "ship 2"]


def test_a_tool_of_the_caller(shop, start):
    if shop.name != "pydantic_ai":
        pytest.skip("this graph does not bind the tools that it is sent")
    session = start(shop.settings).session()
    session.request("PUT", tools=[{"name": "colour", "parameters": {"type": "object"}}])
    session.send("one")
    shop.asked().use(("colour", {}), order("ship", "1"), order("refund", "2"))
    decide(session, 1, approve=True)
    session.request("POST", f"/calls/{session.wait_for('tool.requested')['call']}", output="red")
    assert sorted(shop.asked().said) == ["one", "red", "refunded 2", "shipped 1"]
    assert shop.effects() == ["refund 2", "ship 1"]


def test_a_chat_with_a_redirect_a_stop_and_a_crash(shop, start):
    with Telegram() as telegram:
        channel = telegram.settings | {"allow": [telegram.alice.id]}
        daemon = start(shop.settings | {f"channels.chat.{key}": value for key, value in channel.items()})
        chat = telegram.direct(telegram.alice)

        def say(text):
            telegram.say(chat, telegram.alice, text)

        def sees(words):
            wait_until(lambda: any(words in message.text for message in telegram.shown(chat)))

        say("one")
        shop.asked().use(order("ship", "1"))
        shop.asked().say("It has gone, and ")
        sees("It has gone")
        say("two")
        reply = shop.asked()
        assert reply.said == ["one", "shipped 1", "It has gone, and ", "two"]
        reply.use(order("ship", "2", seconds=60))
        wait_until(lambda: "ship 2" in shop.effects())
        daemon.kill()
        daemon.start()
        reply = shop.asked()
        assert len(reply.said) == 6 and "unknown" in reply.said[4] and "Go on" in reply.said[5]
        reply.use(order("ship", "3", seconds=60))
        wait_until(lambda: "ship 3" in shop.effects())
        say("/stop")
        sees("topped")
        say("three")
        reply = shop.asked()
        assert len(reply.said) == 8 and "Cancelled" in reply.said[6] and reply.said[7] == "three"
        reply.answer("All is well")
        sees("All is well")
    assert shop.effects() == ["ship 1", "ship 2", "ship 3"]


def test_a_job_with_a_redirect_a_crash_and_a_stop(shop, start, webhook, receiver):
    daemon = start(shop.settings | webhook)
    job = {"schedule": {"every": "100d"}, "prompt": "report", "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/j", json=job).raise_for_status()
    name = daemon.http.post("/v1/jobs/j/runs").json()["session"]
    shop.asked()
    daemon.session(name).send("briefly", "redirect")
    reply = shop.asked()
    assert reply.said[-1] == "briefly"
    reply.use(order("ship", "1", seconds=60))
    wait_until(lambda: daemon.session(name).events("tool.started") and shop.effects())
    daemon.kill()
    daemon.start()
    shop.asked().use(order("refund", "2"))
    shop.asked().answer("Nobody approved.")
    delivery = receiver.next()
    assert b"Nobody approved." in delivery.raw
    delivery.refuse(200)
    story = daemon.command("why", name).stdout
    assert "ship" in story and "unknown" in story and shop.effects() == ["ship 1"]

    stopped = daemon.session(daemon.http.post("/v1/jobs/j/runs").json()["session"])
    shop.asked()
    stopped.stop()
    assert stopped.ending()["status"] == "interrupted"
