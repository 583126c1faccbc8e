"""Commands under redirects, stops and crashes."""

import os
import re

import psutil
import pytest

from tests.support.daemon import run_command, wait_until
from tests.support.programs import require_program

SHELL = {"agents.default.tools": ["shell", "files"], "agents.default.approval": "never"}


@pytest.fixture
def daemon(start):
    return start(SHELL | {"agents.default.workspace": "work"})


@pytest.fixture
def session(daemon):
    session = daemon.session()
    session.send("go")
    return session


@pytest.fixture
def home(daemon):
    (home := daemon.folder / "work/_sessions/default/s").mkdir(parents=True, exist_ok=True)
    os.mkfifo(home / "gate")
    return home


def run(model, command, **options):
    """The result that the model gets."""
    model.next().use("shell", command=command, **options)
    model.unplayed.put(call := model.next())
    return call.texts("tool")[-1]


def start_family(model, home, **options):
    """A command with a child that ignores SIGTERM, and one that makes its own group. Gives all three."""
    children = "(trap '' TERM; sleep 100) & a=$!; timeout 100 sleep 100 &"
    command = f"{children} echo begun; echo $$ $a $! > pids.new; mv pids.new pids; cat gate"
    model.next().use("shell", command=command, **options)
    wait_until((home / "pids").exists)
    pids = [int(pid) for pid in (home / "pids").read_text().split()]
    family = [process for process in psutil.process_iter() if process.pid in pids]
    assert len(family) == 3 or options["timeout"] < 100  # A short one may have passed already.
    return family


def wait_until_gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(alive, processes)))


def test_a_command_has_no_input_and_none_of_the_daemons_environment(daemons, model):
    daemon = daemons(SHELL | {"agents.default.env.GREETING": "hello"})
    daemon.env["MODEL_KEY"] = "sk-secret"
    daemon.start(fresh=True).session().send("go")
    output = run(model, "cat; env; echo oops >&2; exit 3")
    assert "GREETING=hello" in output and "sk-secret" not in output
    assert output.endswith("oops\n[The command exited with code 3.]")
    finished = daemon.session().wait_for("tool.finished")
    assert (finished["status"], finished["exit_code"]) == ("error", 3)


def test_bad_calls_get_clear_results(session, model):
    assert "command" in run(model, 5)
    assert "null byte" in run(model, "echo \0")
    assert "longer than" in run(model, "#" * 200_000)
    assert "binary" in run(model, "head -c 100000 /dev/zero")
    model.next().frames(
        {"choices": [{"delta": {"tool_calls": [{"function": {"name": "shell", "arguments": "{"}}]}}]}
    ).answer("")
    assert "must be a JSON object" in model.next().texts("tool")[-1]


def test_endless_output_keeps_both_ends_and_no_more(daemon, session, model):
    run(model, "true")
    before = psutil.Process(daemon.process.pid).memory_info().rss
    output = run(model, "echo first; yes | head -c 60000000; echo last")
    assert output.startswith("first") and output.endswith("last\n") and len(output) <= 64_000
    assert psutil.Process(daemon.process.pid).memory_info().rss - before < 20 * 2**20


@pytest.mark.parametrize("end", ["stop", "timeout", "kill -9", "exit", "erase"])
def test_the_whole_process_group_ends(daemon, session, model, home, end):
    family = start_family(model, home, timeout=2 if end == "timeout" else 100)
    {
        "stop": session.stop,
        "timeout": model.next,
        "kill -9": daemon.kill,
        "exit": lambda: (home / "gate").write_text(""),
        "erase": lambda: session.request("DELETE"),
    }[end]()
    wait_until_gone(family)
    assert home.exists() == (end != "erase")


def test_a_cancelled_call_names_the_source_and_a_crashed_one_is_not_run_again(daemon, session, model, home):
    start_family(model, home)
    session.send("again", "interrupt")
    (home / "pids").unlink()
    start_family(model, home)
    (home / "pids").unlink()
    daemon.kill()
    daemon.start()
    cancelled, unknown = model.next().texts("tool")
    assert "(user_message)" in cancelled and "outcome is unknown" in unknown and not (home / "pids").exists()


def test_a_redirect_sends_a_command_to_the_background_and_its_end_is_announced(session, model, home):
    start_family(model, home)
    session.send("What takes so long?")
    call = model.next()
    [process] = re.findall(r"p_\w+", call.texts("tool")[0])
    assert (
        "yielded_to_background" in call.texts("tool")[0] and call.texts("user")[-1] == "What takes so long?"
    )
    call.use(
        ("shell", {"command": "sleep 0.3; echo not yielded"}), ("process", {"action": "poll", "id": process})
    )
    call = model.next()
    assert call.texts("tool")[1:] == ["not yielded\n", f"begun\n[Process {process} is running.]"]
    call.answer()
    session.send("Meanwhile?", "queue")
    model.next().answer()
    session.ending(2)
    (home / "gate").write_text("finished")
    call = model.next()
    assert all(words in call.texts("user")[-1] for words in ("not from the user", "code 0", "finished"))
    assert session.events("message.applied")[-1]["origin"] == "process"
    call.use("process", action="log", id=process)
    assert model.next().texts("tool")[-1] == f"begun\nfinished\n[Process {process} exited with code 0.]"


def test_a_later_command_of_the_batch_does_not_hold_the_message_either(session, model, home):
    model.next().use(
        ("shell", {"command": "touch begun; cat gate"}), ("shell", {"command": "touch b; sleep 100"})
    )
    wait_until((home / "begun").exists)
    session.send("Hello?")
    assert ["yielded_to_background" in result for result in model.next().texts("tool")] == [True, True]


def test_a_stop_ends_its_turns_background_processes_without_waking_the_agent(session, model, home):
    family = start_family(model, home, background=True)
    model.next()
    session.stop()
    wait_until_gone(family)
    assert (
        session.wait_for("process.ended")["ending"] == "was killed (user_stop)" and not session.get()["busy"]
    )


def test_a_background_process_that_lost_its_node_has_an_unknown_outcome(daemon, session, model, home):
    family = start_family(model, home, background=True)
    model.next().answer()
    session.ending()
    daemon.kill()
    wait_until_gone(family)
    daemon.start()
    assert "unknown outcome" in model.next().texts("user")[-1]


def test_processes_are_bounded_and_can_be_listed_and_killed(session, model):
    model.next().use(*[("shell", {"command": "./x 2>&-; sleep 100", "background": True})] * 17)
    call = model.next()
    assert "16 processes are running" in call.texts("tool")[-1]
    call.use(
        ("process", {"action": "kill", "id": re.findall(r"p_\w+", call.texts("tool")[0])[0]}),
        ("process", {"action": "list"}),
    )
    killed, listed = model.next().texts("tool")[-2:]
    assert "was killed" in killed and len(listed.splitlines()) == 15


def test_reads_run_together_and_writes_in_order(session, model, home):
    model.next().use(
        ("shell", {"command": "cat gate"}),
        ("shell", {"command": "echo quick"}),
        ("write_file", {"path": "a", "content": "one"}),
        ("edit_file", {"path": "a", "old": "one", "new": "two"}),
        ("read_file", {"path": "a"}),
    )
    assert session.wait_for("tool.finished")["output"] == "quick\n" and not (home / "a").exists()
    (home / "gate").write_text("slow")
    results = model.next().texts("tool")
    assert (results[0], results[1], results[-1]) == ("slow", "quick\n", "two")


def test_the_sandbox_shows_only_the_system_and_the_workspace(start, model, tmp_path):
    require_program("bwrap", "bubblewrap")
    daemon = start(SHELL | {"agents.default.sandbox": "bubblewrap", "agents.default.workspace": "work"})
    daemon.session().send("go")
    assert run(model, "echo mine > a; cat a; ls ..") == "mine\ns\n"
    assert "No such file" in run(model, f"cat {daemon.config}")
    assert "Read-only" in run(model, "touch /usr/x")
    reach_the_model = f"echo > /dev/tcp/127.0.0.1/{model.server_port}"
    assert "refused" in run(model, reach_the_model)
    model.next().use("shell", command="setsid sleep 100 & touch begun; wait")
    wait_until((tmp_path / "work/_sessions/default/s/begun").exists)
    family = psutil.Process(daemon.process.pid).children(recursive=True)
    daemon.kill()
    wait_until_gone(family)
    daemon.configure({"agents.default.network": True})
    daemon.start()
    assert "refused" not in run(model, reach_the_model)


def test_a_missing_sandbox_stops_the_daemon_from_starting(daemons, tmp_path):
    config = daemons(SHELL | {"agents.default.sandbox": "bubblewrap"}).config
    result = run_command(tmp_path, "serve", "--config", config, env={"PATH": str(tmp_path)})
    assert result.returncode == 1 and "agents.default.sandbox: bwrap is not installed" in result.stderr
