"""The command line."""

import json
import re
import socket

from tests.support.daemon import run_command


def assert_refused(result, cause):
    assert result.returncode != 0 and cause in result.stderr and "Traceback" not in result.stderr, (
        result.stderr
    )


def test_with_no_configuration_the_demo_runs_and_says_so(daemons, tmp_path):
    daemon = daemons()
    daemon.arguments = ["--listen", "127.0.0.1:0"]
    daemon.start(fresh=True)
    assert "scripted demo model" in run_command(tmp_path, "send", "s", "hello", fresh=True).stdout
    assert "TURNKEEPER_MODEL" in daemon.log("daemon.demo_model")[0]["notice"]
    [key] = tmp_path.rglob("admin.key")
    assert key.stat().st_mode & 0o777 == 0o600 and key.read_text().strip() not in json.dumps(daemon.log())


def test_a_start_loads_only_what_it_needs(daemons, tmp_path):
    def imported(log):
        return set(re.findall(r"^import time:.* (\S+)$", log, re.MULTILINE))

    profiled = {"PYTHONPROFILEIMPORTTIME": "1"}
    for_help = imported(run_command(tmp_path, "--help", env=profiled).stderr)
    assert "click" in for_help and not for_help & {"trio", "structlog", "sqlite3", "prometheus_client"}
    daemon = daemons()
    daemon.env |= profiled
    daemon.start()
    to_serve = imported((daemon.folder / "a.log").read_text())
    unused = {"actors.policies.completion.gate", "cryptography", "genai_prices", "httpcore2", "jsonschema"}
    unused |= {"markdown_it", "mcp", "obstore", "prompt_toolkit", "pydantic", "redis", "regex", "yaml"}
    assert "trio" in to_serve and not to_serve & unused


def test_with_no_configuration_the_environment_names_the_model(daemons, model, tmp_path):
    daemon = daemons()
    daemon.arguments = ["--listen", "127.0.0.1:0"]
    daemon.env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "sk-1", "TURNKEEPER_MODEL": "tiny"}
    model.always_answer("hi")
    daemon.start()
    assert run_command(tmp_path, "chat", stdin="one\ntwo\n").stdout == "hi\nhi\n"
    assert (model.calls[0].body["model"], model.calls[0].headers["authorization"]) == ("tiny", "Bearer sk-1")


def test_send_sessions_stop_and_why(daemon, model):
    assert daemon.command("send", "s", "-", "--no-wait", "--id", "m1", stdin="first \x1b[2J").stdout == "m1\n"
    model.next().use("look")
    model.next()
    assert json.loads(daemon.command("sessions", "--json").stdout)["sessions"][0]["state"] == "running"
    assert daemon.command("stop", "s").returncode == 0
    stopped = daemon.session().ending()["turn"]
    model.always_answer("fine")
    assert daemon.command("send", "s", "second").stdout == "fine\n"
    assert "second" in daemon.command("why", "s").stdout
    story = daemon.command("why", "s", stopped).stdout
    assert all(words in story for words in ("first", "Running look", "Stopped by the user")), story
    assert "second" not in story and "\x1b" not in story
    assert_refused(daemon.command("send", "s", "first", "--id", "m1"), "user_stop")
    assert_refused(daemon.command("why", "nobody"), "no such session")
    assert_refused(daemon.command("sessions", env={"TURNKEEPER_KEY": "wrong"}), "no such key")
    daemon.kill()
    assert_refused(daemon.command("sessions"), "cannot reach the daemon")


def test_a_port_in_use_is_named(daemons):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        assert_refused(
            daemons({"server.listen": listen}).command("serve"), f"{listen}: Address already in use"
        )


def test_check_and_serve_name_a_mistyped_setting(daemons):
    assert daemons().command("check", fresh=True).returncode == 0
    for command in ("check", "serve"):
        assert_refused(daemons({"watchdogs.livenes": 5}).command(command), "Did you mean 'liveness'")


def test_doctor_tries_every_model(daemons, model):
    model.autopilot = lambda call: call.answer() if call.body["model"] == "large" else call.refuse(401)
    daemon = daemons({"models.bad.base_url": model.url, "models.bad.model": "x"})
    result = daemon.command("doctor", "--json", fresh=True)
    checks = {check["subject"]: check["ok"] for check in json.loads(result.stdout)["checks"]}
    assert checks == {"store": True, "objects": True, "model main": True, "model bad": False}
    assert_refused(result, "model bad")
