"""An unchanged Claude Code, if `TURNKEEPER_TEST_CLAUDE_CODE` names the program."""

import os
import subprocess
from itertools import pairwise

import pytest

from tests.support.daemon import KEY

PROGRAM = os.environ.get("TURNKEEPER_TEST_CLAUDE_CODE")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="TURNKEEPER_TEST_CLAUDE_CODE is not set")

# Whatever else it would call meets a closed port.
OFFLINE = {
    "HTTP_PROXY": "http://127.0.0.1:9",
    "HTTPS_PROXY": "http://127.0.0.1:9",
    "NO_PROXY": "127.0.0.1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
}


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def claude(work):
    """Starts it. The function that this gives waits for what it prints."""
    started = []

    def start(url, *arguments, **env):
        env |= OFFLINE | {"PATH": os.environ["PATH"], "HOME": str(work.parent)}
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_MODEL": "default"}
        command = [PROGRAM, "-p", *arguments, "--allowedTools", "Bash,Edit,Read,Agent"]
        process = subprocess.Popen(
            command, cwd=work, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        return lambda: process.communicate(timeout=60)[0].strip()

    yield start
    for process in started:
        process.kill()
        process.wait()


def sessions(daemon):
    return [daemon.session(one["id"]) for one in daemon.http.get("/v1/sessions").json()["sessions"]]


def assert_each_prompt_extends_the_last(calls):
    for earlier, later in pairwise(call.body for call in calls):
        assert later["tools"] == earlier["tools"]
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


def test_a_task_is_one_turn_and_goes_on_after_continue(daemon, model, claude, work):
    printed, file = claude(daemon.url, "Make the file."), work / "made.txt"
    model.next().use(("Bash", {"command": "echo old > made.txt"}), ("Bash", {"command": "exit 3"}))
    call = model.next()
    (session,) = sessions(daemon)
    session.send("Use tabs.", "steer")
    call.use("Read", file_path=str(file))
    model.next().use("Edit", file_path=str(file), old_string="old", new_string="new")
    for step in range(12):  # Long enough for its reminders to appear.
        model.next().use("Bash", command=f"echo {step}")
    model.next().answer("All done.")
    assert printed() == "All done." and file.read_text() == "new\n"
    assert len(session.events("turn.started")) == 1
    assert [event["status"] for event in session.events("tool.finished")][:4] == ["ok", "error", "ok", "ok"]

    model.always_answer("Welcome.")
    assert claude(daemon.url, "Thanks.", "--continue")() == "Welcome."
    assert len(sessions(daemon)) == 1 and not session.events("history.replaced")
    assert "Use tabs." in model.calls[-1].texts("user")
    assert_each_prompt_extends_the_last(model.calls)


def test_a_stop_from_outside_ends_it(daemon, model, claude):
    printed = claude(daemon.url, "Work.")
    model.next().use("Bash", command="true")
    model.next()
    sessions(daemon)[0].stop()
    assert "Stopped by the user" in printed() and len(model.calls) == 2


def test_a_subagent_has_a_session_of_its_own(daemon, model, claude):
    printed = claude(daemon.url, "Delegate.", CLAUDE_CODE_DISABLE_BACKGROUND_TASKS="1")
    job = ("Agent", {"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"})
    model.next().use(job, job)
    for call, finding in zip([model.next(), model.next()], ("Found one.", "Found two."), strict=True):
        call.answer(finding)
    (call := model.next()).answer("All done.")
    assert printed() == "All done." and len(sessions(daemon)) == 3
    assert all(finding in "".join(call.texts("tool")) for finding in ("Found one.", "Found two."))
    assert_each_prompt_extends_the_last([model.calls[0], call])


def test_an_overflow_makes_it_compact(daemon, model, claude):
    def play(call):
        if len(model.calls) < 4:
            call.use("Bash", command="true")
        elif "<summary>" in call.texts("user")[-1]:
            call.answer("<summary>Three commands ran.</summary>")
        elif b"Three commands ran." in call.raw:
            call.answer("All done.")
        else:
            call.refuse(400, {"code": "context_length_exceeded", "message": "no"})

    model.autopilot = play
    assert claude(daemon.url, "Work.")() == "All done."


def test_a_crash_between_two_requests_loses_nothing(daemon, model, claude, work):
    daemon.configure({"server.listen": daemon.url.removeprefix("http://")})
    os.mkfifo(work / "pipe")
    printed = claude(daemon.url, "Work.")
    model.next().use("Bash", command="cat pipe")
    with (work / "pipe").open("w") as pipe:
        daemon.kill()
        pipe.write("survived")
    daemon.start()
    (call := model.next()).answer("All done.")
    assert printed() == "All done." and call.texts("tool") == ["survived"]
    (session,) = sessions(daemon)
    assert len(session.events("turn.started")) == 1 and len(model.calls) == 2
