"""The command line."""

import json
import os
import pty
import select
import socket
import subprocess

import pytest

from tests.support.daemon import TURNKEEPER, run_command, wait_until


def assert_refused(result, cause):
    assert result.returncode != 0 and cause in result.stderr and "Traceback" not in result.stderr, (
        result.stderr
    )


def test_with_no_configuration_the_demo_runs_and_says_so(daemons, tmp_path):
    daemon = daemons()
    daemon.arguments = ["--listen", "127.0.0.1:0"]
    daemon.start()
    assert "scripted demo model" in run_command(tmp_path, "send", "s", "hello").stdout
    assert "TURNKEEPER_MODEL" in daemon.log("daemon.demo_model")[0]["notice"]
    [key] = tmp_path.rglob("admin.key")
    assert key.stat().st_mode & 0o777 == 0o600 and key.read_text().strip() not in json.dumps(daemon.log())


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
    assert daemons().command("check").returncode == 0
    for command in ("check", "serve"):
        assert_refused(daemons({"watchdogs.livenes": 5}).command(command), "Did you mean 'liveness'")


def test_doctor_tries_every_model(daemons, model):
    model.autopilot = lambda call: call.answer() if call.body["model"] == "large" else call.refuse(401)
    result = daemons({"models.bad.base_url": model.url, "models.bad.model": "x"}).command("doctor", "--json")
    checks = {check["subject"]: check["ok"] for check in json.loads(result.stdout)["checks"]}
    assert checks == {"store": True, "model main": True, "model bad": False}
    assert_refused(result, "model bad")


class Terminal:
    def __init__(self, daemon, *options):
        self._screen, keyboard = pty.openpty()
        env = daemon.env | {"TERM": "xterm", "COLUMNS": "100", "PROMPT_TOOLKIT_NO_CPR": "1"}
        command = [TURNKEEPER, "chat", "s", *options]
        self.process = subprocess.Popen(command, stdin=keyboard, stdout=keyboard, stderr=keyboard, env=env)
        os.close(keyboard)
        self._shown = b""

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, text):
        def shown():
            while select.select([self._screen], [], [], 0)[0]:
                self._shown += os.read(self._screen, 65536)
            return text.encode() in self._shown

        wait_until(shown)
        self._shown = self._shown.partition(text.encode())[2]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)


@pytest.fixture
def terminal(daemon):
    terminal = Terminal(daemon, "--config", daemon.config)
    terminal.expect(">")
    yield terminal
    terminal.close()


def test_chat_streams_markdown_and_takes_corrections_and_ctrl_c(daemon, model, terminal):
    terminal.type("hello\r")
    model.next().say("A **bold** start")
    terminal.expect("start")
    terminal.type("no, shorter\r")
    second = model.next()
    terminal.expect("\x1b[1mbold")
    terminal.expect("redirected the turn")
    terminal.type("\x03")
    second.wait_until_abandoned()
    terminal.expect("Stopped by the user")
    terminal.type("\x04")
    assert terminal.process.wait(20) == 0


def test_chat_outlives_its_daemon_and_sends_what_was_typed_meanwhile(daemon, model, terminal):
    daemon.configure({"server.listen": daemon.url.removeprefix("http://")})
    daemon.kill()
    terminal.expect("went away")
    terminal.type("anyone there?\r")
    daemon.start()
    model.next().answer("Back again.")
    terminal.expect("again.")
    assert [event["text"] for event in daemon.session().events("message.applied")] == ["anyone there?"]


def test_the_demo_shows_an_approval_and_a_command_that_yields(daemons):
    daemon = daemons()
    daemon.arguments = ["--listen", "127.0.0.1:0"]
    terminal = Terminal(daemon.start())
    try:
        for shown, typed in [
            (">", "build\r"),
            ("Answer /approve or /deny", "/approve\r"),
            ("Running shell", "are you there?\r"),
            ("yielded_to_background", ""),
        ]:
            terminal.expect(shown)
            terminal.type(typed)
    finally:
        terminal.close()
