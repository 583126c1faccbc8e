import json

import pytest

from actors.tools.analysis.known_tools import profile_of
from actors.tools.analysis.outcomes import outcome_of

PATCH = "*** Begin Patch\r\n*** Update File: src/a.py\r\n@@\r\n-1\r\n+2\r\n*** End Patch"
RUNNING = "yielded_to_background"
CONTEXT = "\n[Current working directory: /w]\n[Python interpreter: /bin/python]"


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "paths"),
    [
        ("Bash", {"command": "cat a 2>/dev/null"}, "read", ("a",)),
        ("exec_command", '{"cmd": "echo 1 > a", "workdir": "src"}', "write", ("src/a",)),
        ("shell", {"command": ["bash", "-lc", "cd x && pytest"]}, "verify", ()),
        ("shell", {"command": ["echo", ">", "a"]}, "other", ()),
        ("shell", {"command": ["apply_patch", PATCH]}, "edit", ("src/a.py",)),
        ("bash", '["pytest", "-q"]', "verify", ()),
        ("execute_bash", {"command": "python3 - <<E\nopen('a', 'w').writelines(x)\nE"}, "write", ("a",)),
        ("execute_bash", {"command": "pytest", "is_input": "true"}, "other", ()),
        ("apply_patch", PATCH, "edit", ("src/a.py",)),
        ("apply_patch", json.dumps({"input": PATCH}), "edit", ("src/a.py",)),
        ("Write", {"file_path": "a"}, "write", ("a",)),
        ("Edit", {"file_path": "a"}, "edit", ("a",)),
        ("edit", {"filePath": "a", "oldString": "1", "newString": "2"}, "edit", ("a",)),
        ("patch", {"mode": "replace", "path": "a"}, "edit", ("a",)),
        ("patch", {"mode": "patch", "patch": PATCH}, "edit", ("src/a.py",)),
        ("patch", {"path": "/orders/17", "body": "{}"}, "other", ()),
        ("str_replace_editor", {"command": "view", "path": "a"}, "read", ("a",)),
        ("str_replace_editor", {"command": "create", "path": "a"}, "write", ("a",)),
        ("file_editor", {"command": "insert", "path": "a"}, "edit", ("a",)),
        ("update_plan", {}, "plan", ()),
        ("lookup", {"command": "pytest"}, "other", ()),
        ("Bash", '{"command": "pyte', "other", ()),
        ("Bash", {"command": 7}, "other", ()),
        ("Bash", "[" * 5000, "other", ()),
    ],
    ids=lambda value: str(value)[:20],
)
def test_facts(name, arguments, kind, paths):
    fact = profile_of(name, arguments)
    assert (fact.kind, fact.paths) == (kind, paths)


def outcome(form, name, output, failed=None):
    return outcome_of(name, profile_of(name, {"command": "./run"}), output, failed, form)[0]


@pytest.mark.parametrize(
    ("name", "output", "status", "exit_code"),
    [
        (
            "exec_command",
            "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:",
            "error",
            2,
        ),
        ("exec_command", "Process exited with code 0\r\nOutput:\r\nProcess exited with code 1", "ok", 0),
        ("exec_command", "Process running with session ID 7\nOutput:\nExit code: 1", RUNNING, None),
        (
            "exec_command",
            "Command: sh -c 'a\nb'\nChunk ID: 1\nProcess exited with code 4\nOutput:",
            "error",
            4,
        ),
        ("write_stdin", "Wall time: 1 seconds\nProcess exited with code 3\nOutput:", "error", 3),
        ("shell", "Exit code: 0\nWall time: 1 seconds\nOutput:\n[The command exited with code 1.]", "ok", 0),
        ("shell", json.dumps({"output": "Exit code: 0", "metadata": {"exit_code": 124}}), "error", 124),
        ("shell", "exec command rejected by user", "denied", None),
        ("shell", "Wall time: 2.0 seconds\naborted by user", "cancelled", None),
        ("shell", "3 passed", "ok", None),
        ("apply_patch", "apply_patch verification failed: no such lines", "error", None),
        ("apply_patch", "Success. Updated the following files:\nM a", "ok", None),
    ],
)
def test_codex(name, output, status, exit_code):
    assert outcome("responses", name, output) == (status, exit_code)


@pytest.mark.parametrize(
    ("name", "output", "failed", "status", "exit_code"),
    [
        ("Bash", "Exit code 2\nExit code 0", True, "error", 2),
        ("Bash", "Exit code 2\nof an old run", False, "ok", 0),
        ("Bash", "log:\nExit code 2\n[Command finished with exit code 1]", None, "ok", 0),
        ("Bash", "Process exited with code 0", True, "error", None),
        ("Bash", "Command timed out after 2m", True, "error", None),
        ("Bash", "Command running in background with ID: b1", False, RUNNING, None),
        (
            "Bash",
            "Command did not complete within its 9s timeout and was moved to the background",
            None,
            RUNNING,
            None,
        ),
        ("Edit", "The user doesn't want to proceed with this tool use.", True, "denied", None),
        ("Edit", "<tool_use_error>No match</tool_use_error>", None, "error", None),
        ("Read", "Exit code 1", None, "ok", None),
    ],
)
def test_claude_code(name, output, failed, status, exit_code):
    assert outcome("anthropic", name, output, failed) == (status, exit_code)


@pytest.mark.parametrize(
    ("name", "output", "status", "exit_code"),
    [
        ("execute_bash", f"Exit code: 0\n{CONTEXT}\n[Command finished with exit code 1]", "error", 1),
        (
            "terminal",
            f"[Command finished with exit code 1]\n[The command completed with exit code 0.]{CONTEXT}",
            "ok",
            0,
        ),
        ("execute_bash", f"x\n[The command timed out after 9.0 seconds. Wait.]{CONTEXT}", RUNNING, None),
        ("execute_bash", "[The command has no new output after 30 seconds. Wait.]", RUNNING, None),
        ("execute_bash", "x\n[Command finished with exit code -1]", RUNNING, None),
        (
            "terminal",
            '[Your command "a" is NOT executed. The previous command is still running]',
            "cancelled",
            None,
        ),
        ("execute_bash", "No.\n[Last action has been rejected by the user]", "denied", None),
        ("str_replace_editor", "ERROR:\nNo replacement was performed", "error", None),
    ],
)
def test_openhands(name, output, status, exit_code):
    assert outcome("openai", name, output) == (status, exit_code)


@pytest.mark.parametrize(
    ("name", "output", "status", "exit_code"),
    [
        ("shell", "Exit code: 1\nout of memory", "ok", 0),
        ("shell", "[The command exited with code 0, and had no output.]", "ok", 0),
        ("shell", "Exit code: 0\n[The command exited with code 137.]", "error", 137),
        ("shell", "[The command timed out after 0.5 s, and was killed.]", "error", None),
        ("shell", "x\n[yielded_to_background. It goes on as process p.]", RUNNING, None),
        ("shell", "The user denied this call, so it did not run.", "denied", None),
        ("shell", "Cancelled. The user stopped it. It did not run.", "cancelled", None),
        ("shell", "The outcome is unknown: the node died.", "unknown", None),
        ("process", "x\n[Process p exited with code 1.]", "error", 1),
        ("read_file", "a.py: No such file or directory.", "error", None),
        ("read_file", "x\n[The command exited with code 1.]", "ok", None),
        ("edit_file", "`old` occurs 0 times in a, and must occur exactly once.", "error", None),
        ("write_file", "../a is not a file inside the workspace.", "error", None),
    ],
)
def test_our_own(name, output, status, exit_code):
    assert outcome("turnkeeper", name, output) == (status, exit_code)


@pytest.mark.parametrize(
    ("output", "status", "exit_code"),
    [
        ("boom\n[exit code: 3]", "error", 3),
        ("yesterday it had exit code 3", "ok", None),
        ("Traceback (most recent call last):", "error", None),
    ],
)
def test_an_unknown_agent(output, status, exit_code):
    assert outcome("openai", "bash", output) == (status, exit_code)
