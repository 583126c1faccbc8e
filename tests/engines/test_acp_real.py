"""Unchanged ACP agents, on a scripted model. Each runs only if its variable names the program."""

import json
import os
from pathlib import Path

import psutil
import pytest

from tests.e2e.test_claude_code import OFFLINE
from tests.e2e.test_cron import run_now, runs, verified
from tests.support.acp import answer_approval, statuses
from tests.support.daemon import KEY, wait_until
from tests.support.platforms.telegram import Telegram

PROGRAMS = {"opencode": "TURNKEEPER_TEST_OPENCODE", "claude": "TURNKEEPER_TEST_CLAUDE_AGENT_ACP"}


class Real:
    def __init__(self, kind, program, model, start):
        self.model, self.program, self._calls = model, program, 0
        if kind == "opencode":
            options = {"baseURL": model.url, "apiKey": "x"}
            provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
            config = {"provider": {"local": provider}, "model": "local/m", "permission": {"bash": "ask"}}
            env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
            command, self.shell, self.lent = [program, "acp"], "bash", "turnkeeper_"
        else:
            # A second gateway turns its Anthropic requests into those that the scripted model speaks.
            url = start({"server.state_dir": "translator"}, "translator").url
            env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_MODEL": "default"}
            command, self.shell, self.lent = [program], "Bash", "mcp__turnkeeper__"
        agent = {"model": None, "engine": "acp", "command": command, "tools": ["schedule"]}
        agent |= {"approval": "always", "workspace": "work", "workspace_scope": "tenant"}
        agent |= {f"env.{name}": value for name, value in (env | OFFLINE).items()}
        self.settings = {f"agents.default.{key}": value for key, value in agent.items()}
        self.settings |= {"models.main.base_url": None, "models.main.model": None}
        model.autopilot = lambda call: (
            model.unplayed.put(call) if call.body.get("tools") else call.answer("Title")
        )

    def next(self):
        return self.model.unplayed.get(timeout=90)

    def use(self, name, **arguments):
        self._calls += 1
        function = {"name": name, "arguments": json.dumps(arguments)}
        calls = [{"index": 0, "id": f"call_{self._calls}", "function": function}]
        self.next().frames({"choices": [{"delta": {"tool_calls": calls}}]}).answer("")

    def run(self, command):
        self.use(self.shell, command=command, description="A step")


@pytest.fixture(params=PROGRAMS)
def real(request, model, start):
    if not (program := os.environ.get(PROGRAMS[request.param])):
        pytest.skip(f"{PROGRAMS[request.param]} is not set")
    return Real(request.param, program, model, start)


def programs_in(folder):
    found = (process.info for process in psutil.process_iter(["cwd", "name"]))
    return [process["name"] for process in found if process["cwd"] == str(folder)]


@pytest.mark.timeout(300)
def test_a_chat_through_a_redirect_a_stop_and_a_crash(real, start, tmp_path):
    work = tmp_path / "work" / "default"
    with Telegram() as platform:
        channel = platform.settings | {"allow": [platform.alice.id]}
        daemon = start(real.settings | {f"channels.chat.{key}": value for key, value in channel.items()})
        chat = platform.direct(platform.alice)

        def sees(words):
            wait_until(lambda: any(words in message.text for message in platform.shown(chat)))

        platform.say(chat, platform.alice, "Paint it red.")
        real.next().say("Red it ")
        session = daemon.session(daemon.http.get("/v1/sessions").json()["sessions"][0]["id"])
        platform.say(chat, platform.alice, "No, blue.")
        real.run("echo blue >> log")
        request = answer_approval(session, 1)
        assert (request["name"], request["arguments"]["command"]) == (real.shell, "echo blue >> log")
        real.use(real.lent + "schedule", prompt="Is it dry?", after="20h")
        assert answer_approval(session, 2)["name"] == "schedule"
        (call := real.next()).answer("It is blue.")
        assert b"Paint it red." in call.raw and b"No, blue." in call.raw
        sees("It is blue.")
        assert session.ending()["usage"]["cached_input"] >= 32
        assert "echo blue" in str(session.get("/transcript"))
        assert len(daemon.http.get("/v1/jobs").json()["jobs"]) == 1

        platform.say(chat, platform.alice, "Wait.")
        real.run("touch waiting; sleep 100")
        answer_approval(session, 3)
        wait_until(lambda: "sleep" in programs_in(work))
        platform.say(chat, platform.alice, "/stop")
        assert session.ending(2)["exit_reason"] == "interrupted_by_user"
        wait_until(lambda: "sleep" not in programs_in(work))

        platform.say(chat, platform.alice, "Varnish it.")
        real.run("echo varnish >> log; sleep 100")
        answer_approval(session, 4)
        wait_until(lambda: "varnish" in (work / "log").read_text())
        daemon.kill()
        wait_until(lambda: not programs_in(work))
        daemon.start()
        (call := real.next()).answer("It is varnished.")
        assert b"unknown" in call.raw and any("It is blue." in str(text) for text in call.texts("assistant"))
        sees("It is varnished.")
        assert (work / "log").read_text() == "blue\nvarnish\n"

        platform.say(chat, platform.alice, "Clean up.")
        real.run("rm log")
        real.model.always_answer("As you wish.")
        answer_approval(session, 5, approve=False)
        assert session.ending(4)["status"] == "completed" and (work / "log").exists()
        assert statuses(session) == ["ok", "ok", "cancelled", "unknown", "denied"]
        story = daemon.command("why", session.path.rpartition("/")[2], session.ending(3)["turn"]).stdout
        assert "echo varnish" in story and "unknown" in story


@pytest.mark.timeout(300)
def test_a_tool_of_the_caller(real, start):
    session = start(real.settings).session()
    session.request("PUT", tools=[{"name": "colour", "parameters": {"type": "object"}}]).raise_for_status()
    session.send("Which colour?")
    real.use(real.lent + "colour", of="page")
    requested = session.wait_for("tool.requested")
    session.request("POST", f"/calls/{requested['call']}", output="vermilion").raise_for_status()
    (call := real.next()).answer("Red.")
    assert b"vermilion" in call.raw and requested["arguments"] == {"of": "page"}
    assert session.ending()["text"] == "Red." and statuses(session) == ["ok"]


@pytest.mark.timeout(300)
def test_a_job_through_a_redirect_a_crash_and_a_stop(real, start, webhook, receiver, tmp_path):
    daemon = start(real.settings | webhook | {"agents.default.approval": "never"})
    work, session = tmp_path / "work" / "default", daemon.session(run_now(daemon)["session"])
    real.next().say("At length, ")
    session.send("Briefly.", "redirect")
    real.run("echo once >> log")
    real.next()
    daemon.kill()
    daemon.start()
    (call := real.next()).answer("All is well.")
    assert b"echo once" in call.raw and b"Briefly." in call.raw
    assert verified(receiver.next())["text"] == "All is well."
    assert (work / "log").read_text() == "once\n"

    wait_until(lambda: runs(daemon)[0]["status"] == "completed")
    stopped = daemon.session(daemon.http.post("/v1/jobs/j/runs").json()["session"])
    real.run("sleep 100")
    wait_until(lambda: "sleep" in programs_in(work))
    stopped.stop()
    assert stopped.ending()["source"] == "user_stop"
    wait_until(lambda: "sleep" not in programs_in(work))


@pytest.mark.timeout(300)
def test_in_the_sandbox_an_approval_outlives_a_crash(real, daemons, tmp_path):
    program = Path(real.program).resolve()
    packages = next((folder for folder in program.parents if folder.name == "node_modules"), program)
    command = [str(program), *real.settings["agents.default.command"][1:]]
    sandbox = {"sandbox": "bubblewrap", "network": True, "mounts": [str(packages)], "command": command}
    daemon = daemons(real.settings | {f"agents.default.{key}": value for key, value in sandbox.items()})
    assert "keeps its sessions" in (report := daemon.command("doctor").stdout), report
    (session := daemon.start().session()).send("Look around.")
    real.run(look := f"ls {tmp_path} >> seen")
    session.wait_for("approval.requested")
    daemon.kill()
    wait_until(lambda: not programs_in(tmp_path / "work" / "default"))
    daemon.start()
    answer_approval(session)
    real.run(look)
    real.next().answer("Done.")
    assert session.ending()["text"] == "Done." and statuses(session) == ["cancelled", "ok"]
    assert (tmp_path / "work" / "default" / "seen").read_text() == "work\n"
