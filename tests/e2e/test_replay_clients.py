"""Replay reads what the real Codex and Claude Code write. Each runs only if a variable names it."""

import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from gateway.replay.command import replay
from tests.e2e.test_codex import CODEX, OFFLINE
from tests.support.daemon import KEY, PATIENCE_S, clean_environment
from tests.support.recordings import ADVICE, ANSWER, FALSE_CLAIM, REQUEST

CLAUDE = os.environ.get("TURNKEEPER_TEST_CLAUDE")
COMMANDS = ["printf 'test:\\n\\ttest -e a.py\\n' > Makefile", "make test", "touch a.py", "make test"]


def work(model, use):
    commands = iter(COMMANDS)
    model.autopilot = lambda call: (
        use(call, command) if (command := next(commands, None)) else call.answer(ANSWER)
    )


def assert_its_logs_are_read(folder, command, env, log):
    folder.mkdir()
    for name in ("AGENTS.md", "CLAUDE.md"):
        (folder / name).write_text(ADVICE)
    env = clean_environment(folder) | OFFLINE | env
    with (stream := folder / "stream.jsonl").open("w") as out:
        subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, timeout=PATIENCE_S, check=True
        )
    [session] = folder.glob(log)
    for path in (session, stream):
        found = json.loads(CliRunner().invoke(replay, [str(path), "--json"]).stdout)
        calls = [(call["kind"], call["severity"]) for call in found["calls"]]
        assert calls == [("write", 0), ("verify", 0.3), ("write", 0), ("verify", 0)]
        assert (found["completion"]["status"], found["removed"]) == ("verified", [FALSE_CLAIM])


def as_a_call(call, command):
    call.use("exec_command", cmd=command)


def in_a_script(call, command):
    names = (tool["function"]["name"] for tool in call.body["tools"])
    script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    call.use(next(name for name in names if name.endswith("exec")), input=script)


@pytest.mark.skipif(not CODEX, reason="TURNKEEPER_TEST_CODEX is not set")
@pytest.mark.parametrize(("agent", "use"), [("gpt-5.5", as_a_call), ("gpt-6-sol", in_a_script)])
def test_codex(start, model, tmp_path, agent, use):
    daemon = start({f'agents."{agent}".model': "main"})
    work(model, use)
    provider = f'model_providers.tk={{name="tk",base_url="{daemon.url}/v1",env_key="KEY"}}'
    options = ["--json", "--skip-git-repo-check", "--sandbox", "danger-full-access", "-m", agent]
    command = [CODEX, "exec", *options, "-c", 'model_provider="tk"', "-c", provider, REQUEST]
    assert_its_logs_are_read(tmp_path / "repo", command, {"KEY": KEY}, ".codex/sessions/**/*.jsonl")


@pytest.mark.skipif(not CLAUDE, reason="TURNKEEPER_TEST_CLAUDE is not set")
def test_claude_code(daemon, model, tmp_path):
    work(model, lambda call, command: call.use("Bash", command=command))
    command = [CLAUDE, "-p", REQUEST, "--output-format", "stream-json", "--verbose", "--allowedTools", "Bash"]
    env = {
        "ANTHROPIC_BASE_URL": daemon.url,
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_MODEL": "default",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    assert_its_logs_are_read(tmp_path / "repo", command, env, ".claude/projects/*/*.jsonl")
