"""An unchanged Codex in front of the gateway. It runs only if `TURNKEEPER_TEST_CODEX` names it."""

import json
import os
import re
import socket
import subprocess
import threading
from contextlib import suppress

import pytest

from tests.e2e.test_recognition import sessions
from tests.support.daemon import KEY, PATIENCE_S, clean_environment, wait_until

CODEX = os.environ.get("TURNKEEPER_TEST_CODEX")
pytestmark = pytest.mark.skipif(not CODEX, reason="TURNKEEPER_TEST_CODEX is not set")

CLOSED_PORT = "http://127.0.0.1:9"
OFFLINE = {"HTTP_PROXY": CLOSED_PORT, "HTTPS_PROXY": CLOSED_PORT, "NO_PROXY": "127.0.0.1"}
PATCH = "*** Begin Patch\n*** Add File: patched.txt\n+hello\n*** End Patch\n"
FULL = {"prompt_tokens": 50_000, "completion_tokens": 7}


class Balancer:
    """Passes each new connection to the next node that is up."""

    def __init__(self, nodes):
        self.nodes, self.connections = nodes, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def drop_connections(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.drop_connections()
        for connection in (self.listener, *self.connections):
            connection.close()

    def _serve(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                up = [node for node in self.nodes if node.process.poll() is None]
                port = up[len(self.connections) // 2 % len(up)].url.rpartition(":")[2]
                node = socket.create_connection(("127.0.0.1", int(port)))
                self.connections += [client, node]
                for ends in ((client, node), (node, client)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def repo(tmp_path):
    (repo := tmp_path / "repo").mkdir()
    return repo


@pytest.fixture
def codex(repo):
    started = []

    def run(server, *arguments, agent="default"):
        provider = f'model_providers.tk={{name="tk",base_url="{server.url}/v1",env_key="KEY"}}'
        options = ["--skip-git-repo-check", "--sandbox", "danger-full-access", "-m", agent]
        command = [CODEX, "exec", *options, "-c", 'model_provider="tk"', "-c", provider, *arguments]
        env = clean_environment(repo) | OFFLINE | {"KEY": KEY}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, cwd=repo, env=env, text=True, **streams))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        print(*process.communicate())


def answer_of(process):
    answer, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0, errors
    return answer.strip()


def only_session(daemon):
    [listed] = daemon.http.get("/v1/sessions").json()["sessions"]
    return daemon.session(listed["id"])


def test_a_task_is_one_turn_and_is_resumed_in_its_session(start, model, codex, repo):
    # Codex offers `apply_patch` and its search for tools only to a model whose name it knows.
    daemon = start({'agents."gpt-5.5".model': "main"})
    task = codex(daemon, "Work.", agent="gpt-5.5")
    call = model.next().frames({"choices": [{"delta": {"reasoning_content": "Hm."}}]}).say("On it.")
    (session := only_session(daemon)).send("Use tabs.", "steer")
    call.use(("exec_command", {"cmd": "touch a"}), ("exec_command", {"cmd": "touch b"}))
    model.next().use("apply_patch", input=PATCH)
    model.next().use("deferred_tools__search", query="get goal")
    model.next().use("goals__get_goal")
    model.next().answer("Done.")
    assert answer_of(task) == "Done." and all((repo / name).exists() for name in ("a", "b", "patched.txt"))
    assert "goal" in json.loads(model.calls[-1].texts("tool")[-1]) and len(session.events("turn.ended")) == 1

    task = codex(daemon, "resume", "--last", "More.", agent="gpt-5.5")
    model.next().answer("More done.")
    assert answer_of(task) == "More done." and sessions(daemon) == 1
    assert model.calls[-1].texts("user")[-3:] == ["Work.", "Use tabs.", "More."]
    assert not session.events("history.replaced")
    for earlier, later in zip(model.calls, model.calls[1:], strict=False):
        assert later.body["messages"][: len(earlier.body["messages"])] == earlier.body["messages"]


def test_a_task_outlives_a_broken_stream_and_a_crash(start, model, codex, redis, repo):
    nodes = [start({"store.url": redis.url}, name) for name in "ab"]
    balancer = Balancer(nodes)
    task = codex(balancer, "Work.")
    call = model.next().say("On ")
    balancer.drop_connections()
    wait_until(lambda: len(balancer.connections) > 2)
    call.say("it.").use("exec_command", cmd="echo once >> log")
    model.next().use("exec_command", cmd="touch waiting; until [ -e go ]; do sleep 0.05; done")
    wait_until((repo / "waiting").exists)
    nodes[0].kill()
    (repo / "go").touch()
    model.next().answer("Done.")
    assert answer_of(task) == "Done." and (repo / "log").read_text() == "once\n" and len(model.calls) == 3
    balancer.close()
    session = only_session(nodes[1])
    assert len(session.events("turn.started")) == 1 and not session.events("history.replaced")


def test_a_stop_ends_it_and_says_why(daemon, model, codex):
    task = codex(daemon, "Work.")
    model.next()
    only_session(daemon).stop()
    assert "Stopped by the user" in answer_of(task) and len(model.calls) == 1


def test_its_own_compaction(daemon, model, codex):
    task = codex(daemon, "-c", "model_auto_compact_token_limit=40000", "Work.")
    calls = [{"index": 0, "id": "c", "function": {"name": "exec_command", "arguments": '{"cmd": "ls"}'}}]
    model.next().frames({"choices": [{"delta": {"tool_calls": calls}}]}).answer("", FULL)
    model.next().answer("The summary.")
    call = model.next()
    assert "The summary." in call.texts("user")[-1] and not call.texts("tool")
    call.use("exec_command", cmd="ls")
    model.next().answer("Done.")
    assert answer_of(task) == "Done." and sessions(daemon) == 2


def test_a_subagent_has_its_own_session(daemon, model, codex):
    def play(call):
        results = call.texts("tool")
        if "Work." not in call.texts("user"):
            call.answer("The part is done.")
        elif not results:
            call.use("multi_agent_v1__spawn_agent", message="Do a part.")
        elif len(results) == 1:
            call.use("multi_agent_v1__wait_agent", targets=re.findall(r"[0-9a-f-]{36}", results[0]))
        else:
            call.answer(results[1])

    model.autopilot = play
    assert "The part is done." in answer_of(codex(daemon, "Work.")) and sessions(daemon) == 2
