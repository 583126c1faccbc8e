"""The examples in docs/ run as they are written."""

import json
import runpy
import socket
import subprocess
import tomllib

import pytest

from tests.support.daemon import run_command, wait_until
from tests.support.examples import PROGRAMS, commands_in, save_files, start_example
from tests.support.platforms.discord import Discord
from tests.support.platforms.slack import Slack
from tests.support.platforms.telegram import Telegram


def test_tools(daemons, model):
    daemon = start_example("tools.md", daemons(), model, fresh=True)
    daemon.session().send("Where is my order?", sender="ada")
    model.next().use(("lookup_order", {"order_id": "17"}), ("units__to_celsius", {"fahrenheit": 212}))
    assert model.next().texts("tool") == ["shipped", "100.0"]


def test_engines(daemons, model, tmp_path, request):
    daemon = daemons()
    save_files("engines.md", tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [PROGRAMS / "uvicorn", "shop:app", "--fd", str(listener.fileno())]
        env = daemon.env | {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
        agent = subprocess.Popen(command, cwd=tmp_path, env=env, pass_fds=[listener.fileno()])
        request.addfinalizer(lambda: (agent.kill(), agent.wait()))
        port = str(listener.getsockname()[1])
    session = start_example("engines.md", daemon, model, replacing={"8000": port}).session()
    session.send("Refund 17.")
    model.next().use("refund", order="17")
    session.wait_for("approval.requested")
    session.request("POST", "/commands", text="/approve").raise_for_status()
    call = model.next()
    call.answer(call.texts("tool")[0])
    assert session.ending()["text"] == "Order 17 is refunded."


def test_backend(daemons, model, tmp_path):
    daemon = daemons()
    daemon.env["SHOP_KEY"] = "shop-key"
    start_example("backend.md", daemon, model)
    backend = runpy.run_path(tmp_path / "backend.py")["Backend"](daemon.url, "shop-key", tmp_path / "cursor")
    model.autopilot = lambda call: call.answer(call.texts("system")[0].split()[-1])
    answers = backend.answers()
    for user, language in (("ada", "French"), ("bo", "Dutch")):
        backend.user_signed_in(user, language)
        backend.user_typed(user, "m1", "Hello.")
        assert next(answers) == (user, f"{language}.")
    assert next(backend.answers()) == ("bo", "Dutch.")
    assert daemon.session("user:ada", "shop-key").get()["owner"] == "ada"


def test_interception(daemons, model):
    session = start_example("interception.md", daemons(), model).session()
    model.autopilot = lambda call: call.answer(call.texts("user")[-1])
    masked, leaked = session.ask("Use 1234567812345678."), session.ask("PRIVATE KEY")
    assert (masked["text"], masked["scores"], leaked["status"]) == (
        "Use [card].",
        {"word_count": 2},
        "terminated",
    )


def test_completion_checker(daemons, model):
    model.always_answer('{"unsupported": [], "missing": []}')
    assert start_example("completion-checker.md", daemons(), model).session().ask("Hello.")["can_complete"]
    assert [call.body["model"] for call in model.calls] == ["my-model", "my-other-model"]


def test_completion_gate(daemons, model):
    model.always_answer("I ran the tests.")
    ended = start_example("completion-gate.md", daemons(), model).session().ask("Run the tests.")
    assert ended["text"] == "The task is incomplete: the tests were not run."


@pytest.mark.parametrize(
    ("page", "field", "values"),
    [
        ("routing.md", "model", ["small", "big", "big"]),
        ("posture.md", "reasoning_effort", ["low", "low", "high"]),
    ],
)
def test_failures_bring_more_strength(daemons, model, page, field, values):
    start_example(page, daemons(), model).session().send("go")
    for _ in range(2):
        model.next().use("shell", command="echo out of memory; exit 1")
    model.next()
    assert [call.body[field] for call in model.calls] == values


def test_replay(tmp_path):
    results = {
        "cat app.py": "rows = list(read())",
        "python app.py": "Exit code 137\nout of memory",
        "sed -i s/list/iter/ app.py": "",
        "echo 1 > limit.txt": "",
        "pytest -q": "3 passed",
    }
    messages = [{"role": "user", "content": "Why does it crash?"}]
    for command, output in results.items():
        call = {"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": command, "content": output}
        result["is_error"] = output.startswith("Exit code")
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    (recording := tmp_path / "conversation.json").write_text(json.dumps({"messages": messages}))
    [(_, stated)] = commands_in("replay.md")
    assert run_command(tmp_path, "replay", recording).stdout == stated


def test_scheduled_agents(daemons, model):
    daemon = daemons()
    daemon.env |= {"WEBHOOK_URL": f"{model.url}/in", "WEBHOOK_SECRET": "whsec_c2VjcmV0"}
    start_example("scheduled-agents.md", daemon, model).http.post("/v1/jobs/digest/runs")
    model.next().answer("Three orders.")
    assert model.next().body["data"]["text"] == "Three orders."


@pytest.mark.parametrize("kind", [Telegram, Slack, Discord])
def test_setting_up_a_platform(daemons, model, kind):
    with kind() as platform:
        daemon, settings = daemons(), platform.settings
        daemon.env |= dict.fromkeys(("TELEGRAM_TOKEN", "SLACK_BOT_TOKEN", "DISCORD_TOKEN"), settings["token"])
        daemon.env["SLACK_APP_TOKEN"] = settings.get("app_token", "")
        start_example(f"{settings['type']}.md", daemon, model, f'api_url = "{settings["api_url"]}"')
        wait_until(lambda: platform.connected)
        platform.say(chat := platform.direct(platform.alice), platform.alice, "Hello")
        assert "turnkeeper channels approve" in wait_until(lambda: platform.shown(chat))[0].text


def test_in_front_of_a_coding_agent(daemons, model):
    daemon = start_example("coding-agents.md", daemons(), model)
    commands = iter(["make", "cat ~/.ssh/id_ed25519"])
    model.autopilot = lambda call: call.use("Bash", command=next(commands))
    body = {
        "model": "default",
        "tools": [{"function": {"name": "Bash"}}],
        "messages": [{"role": "user", "content": "Go."}],
    }
    reply = daemon.http.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]
    result = {
        "role": "tool",
        "tool_call_id": reply["tool_calls"][0]["id"],
        "content": "Exit code 137\nout of memory",
    }
    body["messages"] += [reply, result]
    assert daemon.http.post("/v1/chat/completions", json=body).json()["turnkeeper"]["status"] == "terminated"
    assert [call.body["model"] for call in model.calls] == ["small", "big"]

    def settings(client):
        return run_command(daemon.folder, "connect", client, env={"TURNKEEPER_URL": daemon.url}).stdout

    assert tomllib.loads(settings("codex"))["model_providers"]["turnkeeper"]["base_url"] == f"{daemon.url}/v1"
    assert json.loads(settings("opencode"))["model"] == "turnkeeper/default"
    assert f"export ANTHROPIC_BASE_URL={daemon.url}\n" in settings("claude-code")
