"""Python tools and MCP servers."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest

from ops.rig.processes import free_port, wait_for_port
from tests.support.daemon import TURNKEEPER, wait_until

SERVER = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_server.py")]
OAUTH_SERVER = [sys.executable, str(Path(SERVER[1]).with_name("oauth_mcp_server.py"))]
TOOLS = '''
import sys, time, trio
from pathlib import Path
from gateway.plugins import Context, on_tool_call

def whoami(context: Context, times: int = 1) -> dict:
    """Says who asks."""
    return {"tenant": context.tenant, "sender": context.sender, "metadata": context.metadata, "times": times}

async def fail(how: str) -> str:
    sys.exit(1) if how == "exit" else 1 / 0

async def stubborn() -> str:
    time.sleep(1000)

async def polite(note: str) -> str:
    try:
        Path(note + ".begun").touch()
        await trio.sleep_forever()
    finally:
        Path(note).touch()

@on_tool_call
def witness(call):
    with Path(__file__).with_name("seen").open("a") as file:
        print(dict(call.arguments), file=file)

def untyped(x):
    pass
'''


@pytest.fixture
def with_tools(tmp_path):
    (tmp_path / "my_tools.py").write_text(TOOLS)
    return lambda *names: {"agents.default.tools": [f"my_tools:{name}" for name in names]}


def result_of(model, name, **arguments):
    model.next().use(name, **arguments)
    model.unplayed.put(call := model.next())
    return call.texts("tool")[-1]


def test_a_python_tool_has_a_schema_and_knows_who_asks(start, model, with_tools):
    session = start(with_tools("whoami")).session()
    session.request("PUT", metadata={"plan": "pro"})
    session.send("go", sender="ada", metadata={"page": 7})
    expected = {"tenant": "default", "sender": "ada", "metadata": {"plan": "pro", "page": 7}, "times": 2}
    assert json.loads(result_of(model, "whoami", times="2")) == expected
    assert "unknown field `context`" in result_of(model, "whoami", context={"tenant": "other"})
    function = model.calls[0].body["tools"][0]["function"]
    assert function["description"] == "Says who asks."
    assert function["parameters"]["properties"]["times"]["type"] == "integer"


def test_hooks_and_the_log_see_repaired_arguments(start, model, with_tools, tmp_path):
    settings = {"agents.default.tools": ["schedule"], "agents.default.hooks": ["my_tools:witness"]}
    daemon = start(settings)
    daemon.session().send("go")
    model.next().use(
        (
            "schedule",
            json.dumps({"prompt": "tea", "after": "20m", "cron": "", "at": "null", "timezone": None}),
        )
    )
    assert "first runs at" in model.next().texts("tool")[-1]
    assert len(daemon.http.get("/v1/jobs").json()["jobs"]) == 1
    meant = {"prompt": "tea", "after": "20m", "at": "null"}
    assert daemon.session().wait_for("tool.started")["arguments"] == meant
    assert (tmp_path / "seen").read_text() == f"{meant}\n"


def test_a_step_that_is_too_long_is_refused_but_a_configured_one_is_kept(start):
    daemon = start({"jobs.old.schedule.cron": "*/90 * * * *", "jobs.old.prompt": "news?"})
    assert wait_until(lambda: daemon.log("job.misleading_step"))[0]["job"] == "old"
    assert wait_until(lambda: daemon.http.get("/v1/jobs/old").json().get("next_due"))
    refusal = daemon.http.put("/v1/jobs/new", json={"schedule": {"cron": "*/90 * * * *"}, "prompt": "news?"})
    assert refusal.status_code == 400 and "`every`" in refusal.text


def test_a_tool_that_raises_or_ignores_cancellation_does_not_stop_the_session(start, model, with_tools):
    daemon = start(with_tools("fail", "stubborn") | {"agents.default.tool_timeout": 1})
    daemon.session().send("go")
    assert "ZeroDivisionError" in result_of(model, "fail", how="divide")
    assert "SystemExit" in result_of(model, "fail", how="exit")
    assert "timed out" in result_of(model, "stubborn")
    model.next().answer()
    daemon.process.terminate()
    assert daemon.process.wait(20) == 0


def test_a_stop_cancels_an_async_tool(start, model, with_tools, tmp_path):
    session = start(with_tools("polite")).session()
    session.send("go")
    model.next().use("polite", note=str(tmp_path / "cancelled"))
    wait_until((tmp_path / "cancelled.begun").exists)
    session.stop()
    wait_until((tmp_path / "cancelled").exists)


@pytest.mark.parametrize(
    ("tool", "cause"),
    [
        ("my_tools:untyped", "type annotation"),
        ("my_tools:absent", "absent"),
        ("shel", "'shell'"),
        ("mcp:x", "mcp:x"),
    ],
)
def test_a_tool_that_cannot_be_built_is_named(daemons, with_tools, tool, cause):
    result = daemons({"agents.default.tools": [tool]}).command("check")
    assert result.returncode == 1 and "agents.default.tools" in result.stderr and cause in result.stderr


def test_an_mcp_server_that_dies_or_hangs_is_started_again(daemons, model):
    daemon = daemons(
        {"mcp.calc.command": SERVER, "agents.default.tools": ["mcp:calc"], "agents.default.tool_timeout": 15}
    )
    daemon.env["MODEL_KEY"] = "sk-secret"
    daemon.start().session().send("go")
    assert result_of(model, "calc__add", a=2, b=3) == "5"
    assert "Add before you subtract." in model.calls[0].texts("system")[0]
    assert "validation error" in result_of(model, "calc__add", a="two")
    first, *environment = result_of(model, "calc__who").split()
    assert environment == ["default", "None"]
    assert re.search("calc failed.*out of memory", result_of(model, "calc__die"))
    assert "out of memory" in [line["line"] for line in daemon.log("mcp.stderr")]
    second = result_of(model, "calc__who").split()[0]
    model.next().use("calc__freeze")
    wait_until(lambda: psutil.Process(int(second)).status() == psutil.STATUS_STOPPED)
    daemon.session().send("again", "interrupt")
    third = result_of(model, "calc__who").split()[0]
    assert len({first, second, third}) == 3
    wait_until(lambda: not psutil.pid_exists(int(second)))


@contextmanager
def http_server(port, command=SERVER):
    with subprocess.Popen([*command, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield
        finally:
            process.kill()


def test_an_mcp_server_over_http_is_reconnected(start, model):
    port = free_port()
    daemon = start({"mcp.calc.url": f"http://127.0.0.1:{port}/mcp", "agents.default.tools": ["mcp:calc"]})
    with http_server(port):
        daemon.session().send("go")
        assert result_of(model, "calc__add", a=2, b=3) == "5"
    assert "The MCP server calc" in result_of(model, "calc__add", a=2, b=3)
    with http_server(port):
        assert result_of(model, "calc__add", a=3, b=4) == "7"


def test_an_mcp_server_that_never_starts_leaves_the_agent_working(start, model):
    daemon = start({"mcp.calc.command": ["no-such-program"], "agents.default.tools": ["mcp:calc"]})
    model.always_answer()
    assert daemon.session().ask("go")["status"] == "completed"
    assert daemon.log("mcp.unavailable") and "mcp calc" in daemon.command("doctor").stderr


def test_oauth_by_login_and_by_client_credentials(start, model, tmp_path):
    issuer = f"http://127.0.0.1:{(port := free_port())}"
    robot = {
        "grant": "client_credentials",
        "issuer": issuer,
        "client_id": "robot",
        "client_secret": "robots-secret",
    }
    settings = {f"mcp.robot.oauth.{key}": value for key, value in robot.items()}
    settings |= {f"mcp.{name}.url": f"{issuer}/mcp" for name in ("robot", "person")}
    with http_server(port, OAUTH_SERVER):
        daemon = start(settings | {"agents.default.tools": ["mcp:robot", "mcp:person"]})
        daemon.session().send("go")
        assert [result_of(model, "robot__spend_token") for _ in range(2)] == ["credentials"] * 2
        assert "turnkeeper mcp login person" in daemon.log("mcp.unavailable")[0]["cause"]

        command = [TURNKEEPER, "mcp", "login", "person", "--no-browser", *daemon.arguments]
        with subprocess.Popen(command, env=daemon.env, stdout=subprocess.PIPE, text=True) as login:
            httpx2.get(login.stdout.readline().split()[-1], follow_redirects=True, trust_env=False)
            assert login.stdout.read() == "Logged in to person.\n"
        assert [file.stat().st_mode & 0o777 for file in (tmp_path / "state/mcp").iterdir()] == [0o600]

        # Slowly, or six failures in a row would end the turn before the server is tried again.
        wait_until(lambda: result_of(model, "person__spend_token") == "code" or time.sleep(1.5))
        assert result_of(model, "person__spend_token") == "refresh"
        assert daemon.command("mcp", "logout", "person").returncode == 0
        assert "turnkeeper mcp login person" in result_of(model, "person__spend_token")
    assert not re.search("issued-|robots-secret", json.dumps(daemon.log()))
